package plan

import (
	"context"
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/providerconfig"
)

// This file runs the plan for a made-up tenant, to learn which versions a config offers, and whether they work.

// errAccepted ends Try when the plan asks for a chart, which means that it has accepted the version.
var errAccepted = errors.New("the chart is not rendered in a trial")

// Try returns the error that the plan gives for a spec at the given version, or nil. It sends no request, and does not
// pull or render charts. spec may be nil.
func (p Preview) Try(ctx context.Context, config api.Config, spec json.RawMessage, version string) error {
	err := p.trial(ctx, config, spec, version, func(ctx context.Context, c Case) error {
		namespace := c.Service.GetNamespace()
		env := &previewEnv{Case: c, references: references.Reader{Kinds: p.TenantKinds, Namespace: namespace, Source: c.Tenant.Source(namespace), Lenient: true}}
		_, err := p.Plan.run(ctx, c.Service, c.Config, trialEnv{env}, p.remote(c.Config, platform.Tenant{}), p.Scheme)
		return err
	})
	if errors.Is(err, errAccepted) {
		return nil
	}
	return err
}

// Render is like Try, but pulls and renders charts with the operator's credentials, and validates the objects.
func (p Preview) Render(ctx context.Context, config providerconfig.Current, spec json.RawMessage, version string) error {
	return p.trial(ctx, config.Object, spec, version, func(ctx context.Context, c Case) error {
		c.operator = &config
		_, err := p.Run(ctx, c)
		return err
	})
}

func (p Preview) trial(ctx context.Context, config api.Config, spec json.RawMessage, version string, run func(context.Context, Case) error) error {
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
	return AuthorInput{Service: withVersion(service, version), Config: config}.Call(ctx, AuthorTimeout, func(ctx context.Context, obj api.Service, cfg api.Config) error {
		return run(ctx, Case{Service: obj, Config: cfg, trial: true, exact: true})
	})
}

// trialEnv is the Env of Try.
type trialEnv struct{ *previewEnv }

func (trialEnv) chart(context.Context, Chart) ([]client.Object, error) { return nil, errAccepted }
