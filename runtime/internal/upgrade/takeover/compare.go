package takeover

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// Comparison finds what the tenant had set in an installation, and would lose to the plan.
type Comparison struct {
	Clusters objects.Clusters
	Found    Installation
	Plan     plan.Plan
	// WithTheirValues is the plan as it would be with the releases' values. It is nil if that cannot be rendered.
	WithTheirValues []objects.Object
	// Adopted is set if a plan has been applied already, so that the old values have no effect left.
	Adopted bool
}

// NoteLosses adds to the findings of the upgrade's own check. It names fields, and quotes no values.
func (c Comparison) NoteLosses(ctx context.Context, found *impact.Findings) error {
	for _, e := range c.Found.AtStake {
		found.Note(impact.Loss{Harm: impact.Deleted, Detail: "its release may be more than this service; use the release's names in the plan"}, e.ID)
	}
	if c.Adopted || !c.Found.Running {
		return nil
	}
	for _, release := range c.Found.Releases {
		c.noteValues(release, found)
		if chart := chartFor(release, c.Plan.Charts); chart != nil && chart.ChartName == release.chart && isNewer(release.ChartVersion, chart.ChartVersion) {
			found.Note(impact.Loss{Harm: impact.Downgraded, Detail: "from " + release.ChartVersion + " to " + chart.ChartVersion}, release.id())
		}
	}
	for _, e := range c.Found.Foreign {
		if !e.HoldsKeys() && e.Wave != objects.WaveCustom && !pods.KeepsRunning(e) {
			continue
		}
		live := objects.Object{Entry: e, Content: kube.Untyped(e.GroupKind().WithVersion(e.Version))}
		if err := c.Clusters.ControlPlane.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: e.Name}, live.Content); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("reading %s: %w", e, err)
		}
		if !pods.KeepsRunning(e) {
			c.noteEdits(live, found)
		} else if err := c.noteWorkload(ctx, live, found); err != nil {
			return err
		}
	}
	return nil
}

func (r Release) id() objects.ID {
	return objects.ID{Kind: "Helm release", Namespace: r.Namespace, Name: r.Name}
}

func chartFor(release Release, charts []plan.RenderedChart) *plan.RenderedChart {
	if i := slices.IndexFunc(charts, func(c plan.RenderedChart) bool { return c.Release == release.NamespacedName }); i >= 0 {
		return &charts[i]
	}
	return nil
}

// otherValues returns the paths of the release's values that the plan does not give too.
func (r Release) otherValues(charts []plan.RenderedChart) []string {
	var theirs, ours map[string]any
	_ = json.Unmarshal(r.Values, &theirs) // With no values, there are no paths.
	if chart := chartFor(r, charts); chart != nil {
		_ = json.Unmarshal(chart.Values, &ours)
	}
	return changedIn(theirs, ours, "", true)
}

// HasOtherValues reports whether one of the charts was installed with values that the plan does not give it.
func (i Installation) HasOtherValues(charts []plan.RenderedChart) bool {
	return slices.ContainsFunc(i.Releases, func(r Release) bool { return chartFor(r, charts) != nil && len(r.otherValues(charts)) > 0 })
}

// noteValues notes the effect that the release's own values would no longer have. If the plan has the same chart, that effect
// is exact. Otherwise any field that differs from the release may come from those values.
func (c Comparison) noteValues(release Release, found *impact.Findings) {
	values := release.otherValues(c.Plan.Charts)
	if len(values) == 0 {
		return
	}
	exact, theirs := c.WithTheirValues != nil && chartFor(release, c.Plan.Charts) != nil, c.WithTheirValues
	if !exact {
		theirs = release.normalized
	}
	type difference struct {
		id    objects.ID
		paths []string
	}
	var all []difference
	for _, obj := range theirs {
		ours := find(c.Plan.Objects, obj.ID)
		switch {
		case obj.IsNamespace() || slices.Contains(c.Found.Left, obj.ID) || !exact && obj.IsCRD():
		case ours == nil && (exact || slices.ContainsFunc(c.Found.Foreign, func(e objects.Entry) bool { return e.ID == obj.ID })):
			all = append(all, difference{id: obj.ID})
		case ours != nil:
			paths := changedIn(obj.Content.Object, ours.Object, "", true)
			if exact {
				paths = append(paths, changedIn(ours.Object, obj.Content.Object, "", true)...)
			}
			if paths = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), bookkeeping.MatchString); len(paths) > 0 {
				all = append(all, difference{obj.ID, paths})
			}
		}
	}
	for _, obj := range c.Plan.Objects {
		if exact && !obj.IsNamespace() && find(theirs, obj.ID) == nil {
			all = append(all, difference{id: obj.ID})
		}
	}
	if len(all) > 0 {
		found.Note(impact.Loss{Harm: impact.Overwritten}, release.id(), values...)
	}
	for _, d := range all {
		found.Note(impact.Loss{Harm: impact.Overwritten}, d.id, d.paths...)
	}
}

// bookkeeping matches the fields that say which tool and version made an object, and the checksums that restart its pods.
var bookkeeping = regexp.MustCompile(`^apiVersion$|^status\b|^metadata\.namespace$|\.labels\.(helm\.sh/chart|chart|heritage|app\.kubernetes\.io/(managed-by|version))$|\.annotations\.checksum`)

func find(objs []objects.Object, id objects.ID) *unstructured.Unstructured {
	if i := slices.IndexFunc(objs, func(obj objects.Object) bool { return obj.ID == id }); i >= 0 {
		return objs[i].Content
	}
	return nil
}

// changedIn returns the paths of the values in theirs that differ in ours. With orMissing, those that ours lacks count too.
func changedIn(theirs, ours any, path string, orMissing bool) (paths []string) {
	if !orMissing && (ours == nil || ours == "") {
		return nil
	}
	switch theirs := theirs.(type) {
	case map[string]any:
		others, _ := ours.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(theirs)) {
			paths = append(paths, changedIn(theirs[key], others[key], strings.TrimPrefix(path+"."+key, "."), orMissing)...)
		}
	case []any:
		others, _ := ours.([]any)
		for i, item := range theirs {
			var other any
			if i < len(others) {
				other = others[i]
			}
			paths = append(paths, changedIn(item, other, fmt.Sprintf("%s[%d]", path, i), orMissing)...)
		}
		if len(theirs) == 0 && len(others) > 0 {
			return []string{path}
		}
	default:
		// A number that was given with --set equals the same text.
		if theirs != nil && fmt.Sprint(theirs) != fmt.Sprint(ours) {
			return []string{path}
		}
	}
	return paths
}

// noteEdits notes the data that was put into an object after it was rendered, and that the plan would overwrite. With no
// release to compare with, every value of a Secret or of a custom resource may be the tenant's.
func (c Comparison) noteEdits(live objects.Object, found *impact.Findings) {
	planned := find(c.Plan.Objects, live.ID)
	if planned == nil {
		return
	}
	edits, _ := fields.WrittenByOthers(live.Content, objects.Installers(live.Content)...)
	if data, _ := live.Content.Object["data"].(map[string]any); live.HoldsKeys() && live.Kind == "Secret" {
		for _, release := range c.Found.Releases {
			if rendered := find(release.normalized, live.ID); rendered != nil {
				given, _ := rendered.Object["data"].(map[string]any)
				maps.DeleteFunc(data, func(key string, value any) bool { return value == given[key] })
			}
		}
		maps.DeleteFunc(data, func(_ string, value any) bool { return value == "" })
		edits = map[string]any{"data": data}
	}
	byHand := live.Wave == objects.WaveCustom && !objects.OriginOf(live.Content).Helm
	if byHand {
		edits, _ = fields.WrittenByOthers(live.Content)
	}
	if paths := changedIn(edits, planned.Object, "", byHand); len(paths) > 0 {
		found.Note(impact.Loss{Harm: impact.Overwritten}, live.ID, paths...)
	}
}

// noteWorkload notes the claims that no workload would mount any more, and an image that would be downgraded.
func (c Comparison) noteWorkload(ctx context.Context, live objects.Object, found *impact.Findings) error {
	for _, image := range pods.Images(live) {
		repository, tag := splitImage(image)
		if ours := find(c.Plan.Objects, live.ID); ours != nil && slices.ContainsFunc(pods.Images(objects.Object{Entry: live.Entry, Content: ours}), func(planned string) bool {
			plannedRepository, plannedTag := splitImage(planned)
			return path.Base(plannedRepository) == path.Base(repository) && isNewer(tag, plannedTag)
		}) {
			found.Note(impact.Loss{Harm: impact.Downgraded, Detail: "it runs " + image}, live.ID)
		}
	}
	if !pods.MountsAny(live) {
		return nil
	}
	names, err := c.Clusters.Claims(ctx, live.NamespaceID())
	for _, name := range names {
		if claim := objects.InControlPlane(schema.GroupKind{Kind: "PersistentVolumeClaim"}, live.Namespace, name); pods.Mounts(live, claim) && !impact.Mounted(claim, c.Plan.Objects) {
			found.Note(impact.Loss{Harm: impact.Unmounted}, claim)
		}
	}
	return err
}

func splitImage(image string) (repository, tag string) {
	image, _, _ = strings.Cut(image, "@")
	if i := strings.LastIndex(image, ":"); i > strings.LastIndex(image, "/") {
		return image[:i], image[i+1:]
	}
	return image, ""
}

// isNewer is false unless both are version numbers.
func isNewer(running, planned string) bool {
	a, errA := version.Parse(running)
	b, errB := version.Parse(planned)
	return errA == nil && errB == nil && a.GreaterThan(b)
}
