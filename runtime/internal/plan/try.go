package plan

import (
	"context"
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/plan/references"
)

// errAccepted ends a plan that has got as far as its chart.
var errAccepted = errors.New("the chart is not rendered in a trial")

// Try returns the plan's error for a spec at another version, and nil if it takes that. It makes
// no request, and pulls and renders no chart. A nil spec is an empty one.
func (p Preview) Try(ctx context.Context, config api.Config, spec json.RawMessage, version string) error {
	empty, err := p.Scheme.New(p.ServiceKind)
	if err != nil {
		return err
	}
	service, err := withSpec(empty.(api.Service), spec)
	if err != nil {
		return err
	}
	service.SetNamespace(metav1.NamespaceDefault)
	service.SetName("trial")
	c := Case{Service: service, Config: config}.at(version)
	env := trialEnv{&previewEnv{Case: c, references: references.Reader{
		Kinds: p.TenantKinds, Namespace: service.GetNamespace(), Source: c.Tenant.Source(service.GetNamespace()), Lenient: true,
	}}}
	err = AuthorInput{Service: c.Service, Config: config}.Call(ctx, AuthorTimeout, func(ctx context.Context, obj api.Service, cfg api.Config) error {
		_, err := p.Plan.run(ctx, obj, cfg, env, p.Scheme)
		return err
	})
	if errors.Is(err, errAccepted) {
		return nil
	}
	return err
}

// trialEnv is the surroundings of a plan that is only asked whether it takes a version.
type trialEnv struct{ *previewEnv }

func (trialEnv) chart(context.Context, Chart) ([]client.Object, error) { return nil, errAccepted }
