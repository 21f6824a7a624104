package plan

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
)

// Rerelease runs plan as if a new release of the provider had changed everything that it installs, so that the
// conformance suite can upgrade a service that has one version. Each chart is rendered again as for new values, although
// it gets the same ones, and each object gets the annotation.
func (b *Builder) Rerelease(scheme *runtime.Scheme, annotation string, plan func() error) error {
	b.env = rereleaseEnv{b.env}
	if err := plan(); err != nil {
		return err
	}
	for i, desired := range b.desired {
		changed, err := objects.Convert(desired.Object, scheme) // This is a copy: the author may use the object again.
		if err != nil {
			return err
		}
		changed.SetAnnotations(labels.Merge(changed.GetAnnotations(), labels.Set{annotation: "true"}))
		b.desired[i].Object = changed
	}
	return nil
}

type rereleaseEnv struct{ Env }

func (e rereleaseEnv) chart(ctx context.Context, c Chart) ([]client.Object, error) {
	c.Inputs += " rereleased"
	return e.Env.chart(ctx, c)
}
