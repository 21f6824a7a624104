package helm

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
)

// Release is what a chart is rendered for.
type Release struct {
	Name, Namespace string
	// Values is YAML or JSON.
	Values []byte
	// Revision is more than 1 for an upgrade.
	Revision int
	// InstalledAs is the chart's version in a release that is being taken over.
	InstalledAs string
	// Previous is the result of the last render, if there was one.
	Previous []client.Object
	// Cluster answers `lookup` and .Capabilities, unless it is nil.
	Cluster *rest.Config
	// Ours reports whether an object there is to look like one of the release.
	Ours func(metav1.Object) bool
}

// Render is `helm template --include-crds`, with those hooks that can run at all. It runs in a
// child process, within limits on time and memory.
//
// A CRD or a kept object that the chart renders only for a new installation, by
// .Release.IsInstall or by `lookup`, is carried over from the last render.
func (c *Chart) Render(ctx context.Context, r Release) ([]client.Object, error) {
	j := job{Files: c.Files, Name: r.Name, Namespace: r.Namespace, Values: r.Values, Revision: r.Revision, InstalledAs: r.InstalledAs}
	cluster := asRelease(r)
	objs, err := renders.render(ctx, j, cluster)
	if err != nil {
		return nil, err
	}
	upgrade := r.Revision > 1
	for _, obj := range r.Previous {
		// No upgrade applies such a Secret, so the stored one must stay the one that the data was made with.
		if obj.GetObjectKind().GroupVersionKind().Kind == "Secret" && helmhooks.InstallOnly(obj) && (upgrade || objects.AskedToKeep(obj)) &&
			!slices.ContainsFunc(objs, func(now client.Object) bool { return same(obj)(now) && !helmhooks.InstallOnly(now) }) {
			objs = append(slices.DeleteFunc(objs, same(obj)), obj)
		}
	}
	// An upgrade may lack such an object, and a second install would give it a new password.
	doubtful := slices.DeleteFunc(slices.Clone(r.Previous), func(obj client.Object) bool {
		return has(objs, obj) && upgrade || !objects.AskedToKeep(obj) && (!upgrade || !isCRD(obj)) || isCRD(obj) && has(objs, obj)
	})
	if len(doubtful) == 0 {
		return objs, nil
	}
	asInstall, asUpgrade := objs, objs
	if upgrade {
		j.Revision, j.Blind = 1, true
		asInstall, err = renders.render(ctx, j, cluster)
	} else {
		j.Revision = 2
		asUpgrade, err = renders.render(ctx, j, cluster)
	}
	if err != nil {
		return objs, unlessRefusal(err)
	}
	for _, obj := range doubtful {
		if has(asInstall, obj) && !has(asUpgrade, obj) {
			objs = append(slices.DeleteFunc(slices.Clone(objs), same(obj)), obj)
		}
	}
	return objs, nil
}

func isCRD(obj client.Object) bool {
	return obj.GetObjectKind().GroupVersionKind().GroupKind() == objects.CRD("").GroupKind()
}

func has(objs []client.Object, obj client.Object) bool { return slices.ContainsFunc(objs, same(obj)) }

func same(a client.Object) func(client.Object) bool {
	return func(b client.Object) bool {
		return client.ObjectKeyFromObject(a) == client.ObjectKeyFromObject(b) &&
			a.GetObjectKind().GroupVersionKind().GroupKind() == b.GetObjectKind().GroupVersionKind().GroupKind()
	}
}
