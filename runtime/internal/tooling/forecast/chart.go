package forecast

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/helm"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
)

// Chart is what one version is rendered from.
type Chart struct {
	*helm.Chart
	// Source says where the provider gets the chart. If Source and Values are unchanged, the provider does not render again.
	Source     string
	Values     []byte
	SkipSchema bool
}

// Rendering says why the comparison of two charts may be incomplete.
type Rendering struct {
	// Random names the new version's objects, other than hooks, that differ from one render to the next.
	Random []string
	// NoUpgrade is the error from rendering the new version as an upgrade of the old. If it is set, an install was compared instead.
	NoUpgrade *helm.UpgradeError
}

// Charts compares from, rendered as an install, with to, rendered as its upgrade. It also
// returns the objects of from.
func (s Site) Charts(ctx context.Context, release string, from, to Chart) (Report, []client.Object, error) {
	var rendering Rendering
	// Each chart is rendered twice to find the random values. Alternating them ensures that a timestamp that differs
	// between the charts also differs between the two renders of each.
	var old, next [2][]client.Object
	for i := range 2 {
		var err error
		old[i], err = from.Render(ctx, helm.Release{Name: release, Namespace: s.Namespace, Values: from.Values, SkipSchema: from.SkipSchema})
		if err != nil {
			return Report{}, nil, fmt.Errorf("rendering the old chart: %w", err)
		}
		if from.Source == to.Source && slices.Equal(from.Values, to.Values) {
			return Report{}, old[i], nil
		}
		release := helm.Release{Name: release, Namespace: s.Namespace, Values: to.Values, SkipSchema: to.SkipSchema}
		if rendering.NoUpgrade == nil {
			next[i], err = to.RenderUpgrade(ctx, release, old[i])
		}
		if rendering.NoUpgrade != nil || errors.As(err, &rendering.NoUpgrade) {
			release.Previous = old[i]
			next[i], err = to.Render(ctx, release)
		}
		if err != nil {
			return Report{}, nil, fmt.Errorf("rendering the new chart: %w", err)
		}
	}
	after := maskRandom(next[0], next[1])
	for i, obj := range next[0] {
		// An object that was carried over from the previous render is the same pointer, and does not change.
		if after[i] != obj && !helmhooks.Is(obj) && !slices.Contains(old[0], obj) {
			rendering.Random = append(rendering.Random, obj.GetObjectKind().GroupVersionKind().Kind+" "+after[i].GetName())
		}
	}
	r, err := s.compare(maskRandom(old[0], old[1]), after, true)
	r.Chart = &rendering
	return r, old[0], err
}

// maskRandom returns objs, with a constant in place of each value that differs in again, a second render of the same chart.
func maskRandom(objs, again []client.Object) (fixed []client.Object) {
	renamed := map[string]int{}
	for i, obj := range objs {
		first := obj.(*unstructured.Unstructured)
		// Helm sorts by kind and file, so a random name does not move an object.
		if len(objs) != len(again) || equality.Semantic.DeepEqual(obj, again[i]) {
			fixed = append(fixed, obj)
			continue
		}
		masked := &unstructured.Unstructured{Object: mask(first.Object, again[i].(*unstructured.Unstructured).Object).(map[string]any)}
		if name := obj.GetName(); name != again[i].GetName() {
			stem := commonStem(name, again[i].GetName())
			renamed[first.GetKind()+stem]++
			masked.SetName(stem + strings.Repeat("*", renamed[first.GetKind()+stem]))
		}
		fixed = append(fixed, masked)
	}
	return fixed
}

// commonStem returns the dash-separated words that both names begin with.
func commonStem(a, b string) (stem string) {
	for word := range strings.SplitAfterSeq(a, "-") {
		if !strings.HasSuffix(word, "-") || !strings.HasPrefix(b, stem+word) {
			break
		}
		stem += word
	}
	return stem
}

// mask returns a, with a constant wherever b differs.
func mask(a, b any) any {
	if equality.Semantic.DeepEqual(a, b) {
		return a
	}
	switch a := a.(type) {
	case map[string]any:
		other, _ := b.(map[string]any)
		masked := map[string]any{}
		for key, value := range a {
			if again, ok := other[key]; ok {
				masked[key] = mask(value, again)
			}
		}
		return masked
	case []any:
		other, _ := b.([]any)
		masked := make([]any, min(len(a), len(other)))
		for i := range masked {
			masked[i] = mask(a[i], other[i])
		}
		return masked
	case string:
		return "anything" // It is valid base64 too.
	default:
		return nil
	}
}
