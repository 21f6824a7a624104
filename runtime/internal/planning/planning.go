// Package planning runs an author's Plan, and turns its wishes into the objects
// of each cluster: for a pass, or for a preview with no cluster.
package planning

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/hooks"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/pods"
	"github.com/spr/spr/runtime/internal/references"
)

// Func is an author's Plan without its types.
type Func func(context.Context, api.Service, api.Config, Surroundings) ([]inventory.Wish, error)

// Surroundings is what a plan can see. The methods are behind those of provider.Plan.
type Surroundings interface {
	ControlPlaneConfig() *rest.Config
	Secret(ctx context.Context, name string) (*corev1.Secret, error)
	CABundle(ctx context.Context) (string, error)
	Tenant() references.Reader
	AppliedVersion() string
	Once(ctx context.Context, name, inputs string, build func() ([]client.Object, error)) ([]client.Object, error)
	Chart(context.Context, Chart) ([]client.Object, error)
	Warn(reason, message string)
}

// layout turns a plan into the objects of each cluster, for a pass and a preview alike.
type layout struct {
	owner inventory.Owner
	// mapper is nil in a preview, and remote for a provider with no workload cluster.
	mapper meta.RESTMapper
	remote *pods.Remote
	extras pods.Extras
}

// arrangement is the objects of each cluster, hooks included.
type arrangement struct {
	objs []inventory.Object
	// problems are what cannot work across clusters.
	problems []string
	// lacking is what pods need and nothing makes. Only a preview looks for it.
	lacking []string
	// wished is a digest of the objects as the plan gave them, if it has hooks that are no chart's.
	wished string
}

func (l layout) arrange(wishes []inventory.Wish, scheme *runtime.Scheme) (made arrangement, err error) {
	objs, err := inventory.Resolve(wishes, scheme, l.mapper)
	if err != nil {
		return made, err
	}
	objs, made.wished = hooks.Schedule(objs), "-"
	if !slices.ContainsFunc(objs, func(obj inventory.Object) bool { return !obj.Hook }) {
		return made, inventory.InvalidError{Err: errors.New("it has no objects but hooks")}
	}
	if slices.ContainsFunc(objs, func(obj inventory.Object) bool { return obj.Hook && obj.Schedule.Release == "" }) {
		made.wished = inventory.Digest(objs...)
	}
	if l.mapper == nil {
		made.lacking = pods.Lacking(objs)
	}
	if l.remote != nil {
		objs, made.problems = l.remote.Relocate(objs)
	} else if slices.ContainsFunc(objs, func(obj inventory.Object) bool { return obj.Relocate }) {
		return made, inventory.InvalidError{Err: errors.New("it uses Workload, which needs Provider.Workload")}
	}
	made.objs, err = l.owner.Prepare(l.extras.Equip(objs))
	return made, err
}

// readExtras reads what the config gives to every pod.
func readExtras(ctx context.Context, world Surroundings, provider string, config api.Config) (pods.Extras, error) {
	extras := pods.Extras{Prefix: provider, Mirrors: config.GetConfigSpec().ImageMirrors}
	for _, ref := range config.GetConfigSpec().ImagePullSecrets {
		if slices.ContainsFunc(extras.PullSecrets, func(s *corev1.Secret) bool { return s.Name == ref.Name }) {
			continue
		}
		secret, err := world.Secret(ctx, ref.Name)
		if err != nil {
			return extras, err
		}
		extras.PullSecrets = append(extras.PullSecrets, secret)
	}
	var err error
	extras.CABundle, err = world.CABundle(ctx)
	return extras, err
}
