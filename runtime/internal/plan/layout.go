package plan

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// layout turns desired objects into the objects of each cluster. Planner and Preview share it.
type layout struct {
	owner objects.Owner
	// mapper is nil in a preview. remote is nil for a provider with no workload cluster.
	mapper meta.RESTMapper
	remote *pods.Remote
	extras pods.Extras
}

// arrangement is the objects of each cluster, hooks included.
type arrangement struct {
	pods.Placement
	remote *pods.Remote
	// lacking describes objects that pods need and the plan lacks, and undeclared what looks like an image. Only a preview sets them.
	lacking, undeclared []string
	// declared are the images that the author has declared, with the tags that the objects have.
	declared []string
	// desiredDigest is a digest of the desired objects if the plan has hooks from outside a chart, and "-" otherwise.
	desiredDigest string
}

func (l layout) arrange(desired collected, scheme *runtime.Scheme) (made arrangement, err error) {
	objs, err := objects.Resolve(desired.objects, scheme, l.mapper)
	if err != nil {
		return made, err
	}
	objs, made.desiredDigest = helmhooks.Schedule(objs), "-"
	if !slices.ContainsFunc(objs, func(obj objects.Object) bool { return !obj.Hook }) {
		return made, objects.InvalidError{Err: errors.New("it has no objects but hooks")}
	}
	if slices.ContainsFunc(objs, func(obj objects.Object) bool { return obj.Hook && obj.Schedule.Release == "" }) {
		made.desiredDigest = objects.Digest(objs...)
	}
	if l.mapper == nil {
		made.lacking, made.undeclared = pods.Lacking(objs), pods.UndeclaredImages(objs, desired.images)
	}
	if l.remote != nil {
		if made.Placement, err = l.remote.Relocate(objs); err != nil {
			return made, err
		}
		objs = made.Objects
	} else if slices.ContainsFunc(objs, func(obj objects.Object) bool { return obj.Relocate }) {
		return made, objects.InvalidError{Err: errors.New("it uses Workload, which needs Provider.Workload")}
	}
	objs = l.extras.Equip(objs)
	made.declared = pods.MirrorDeclared(objs, desired.images, l.extras.Mirrors)
	made.Objects, err = l.owner.Prepare(objs)
	return made, err
}

// readExtras reads the pull secrets, CA bundle and mirrors that the ProviderConfig sets for every pod.
func readExtras(ctx context.Context, env Env, provider string, config api.Config) (pods.Extras, error) {
	extras := pods.Extras{Prefix: provider, Mirrors: config.GetConfigSpec().ImageMirrors}
	for _, ref := range config.GetConfigSpec().ImagePullSecrets {
		if slices.ContainsFunc(extras.PullSecrets, func(s *corev1.Secret) bool { return s.Name == ref.Name }) {
			continue
		}
		secret, err := env.Secret(ctx, ref.Name)
		if err != nil {
			return extras, err
		}
		extras.PullSecrets = append(extras.PullSecrets, secret)
	}
	var err error
	extras.CABundle, err = env.CABundle(ctx)
	return extras, err
}
