package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/plan/serving"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// This file tells a plan about the workload cluster.

// remote returns nil for a provider with no workload cluster.
func (p Planner) remote(ctx context.Context, env *liveEnv) (*pods.Remote, error) {
	if !p.Workload {
		return nil, nil
	}
	on := env.on
	server, err := p.Tenant.PodEndpoint(ctx, on.ControlPlane.Credentials)
	if err != nil {
		return nil, err
	}
	identity, err := on.ControlPlane.Identity(ctx)
	var once sync.Once
	var certificate serving.Certificate
	var failure error
	return &pods.Remote{
		Namespace: on.Workload.Namespace, Server: server, Lacks: pods.Ask(ctx, on.Workload.Client), Isolation: isolationOf(p.Config.Object, p.Owner.Group, p.Tenant, identity),
		Gateway: sync.OnceValues(func() (*pods.Gateway, error) { return pods.FindGateway(ctx, on.Workload.Client) }),
		Certificate: func(domain string) (serving.Certificate, error) {
			once.Do(func() { certificate, failure = p.certificate(ctx, env, domain) })
			return certificate, failure
		},
	}, err
}

func isolationOf(cfg api.Config, group api.Group, tenant platform.Tenant, identity string) pods.Isolation {
	return pods.Isolation{WorkloadSpec: *cmp.Or(cfg.GetConfigSpec().Workload, &api.WorkloadSpec{}), Group: group, Tenant: tenant.WorkloadNamespace(), ControlPlane: identity}
}

// certificate returns the webhooks' certificate. A new or renewed one is stored before it is used, and reaches the
// clusters as an ordinary upgrade.
func (p Planner) certificate(ctx context.Context, env *liveEnv, domain string) (serving.Certificate, error) {
	stored, err := p.Stored.Applied(ctx, env.on.Workload, record.CertificatesName)
	if err != nil {
		return serving.Certificate{}, err
	}
	var set serving.Set
	if len(stored) > 0 {
		set.Secret = *kube.Typed[corev1.Secret](contents(stored)[0])
	}
	// Only a service that has all of the last renewal gets the next. The upgrade that the renewal causes must be its only one.
	state := env.rec.Upgrade
	settled := env.mode == making && state.State == record.UpgradeIdle && state.HoldID == "" && state.AppliedSource.Revision == p.Source.Revision
	if set.Covers(domain) && (!settled || p.Now.Sub(set.Issued()) < p.CertificatePeriod) {
		return set.Current(), nil
	}
	if env.mode == comparing || env.mode == reproducing {
		env.differs = true
		return serving.Certificate{}, ErrOtherInputs
	}
	if set, err = set.Renewed(domain, p.Now); err == nil && env.mode == making {
		err = p.Stored.Replace(ctx, env.on.Workload, []record.StoredResult{{Name: record.CertificatesName, Objects: []client.Object{&set.Secret}}})
	}
	return set.Current(), err
}

// Expose implements provider.Plan.Expose.
func (b *Builder) Expose(backend pods.Backend) (host string, port int32, _ error) {
	if b.remote == nil {
		return "", 0, errors.New("exposing a Service needs Provider.Workload")
	}
	gateway, err := b.remote.Gateway()
	if err != nil {
		return "", 0, status.Explain(err, status.ReconcileError)
	} else if gateway == nil {
		return "", 0, status.Failing(status.PlanFailed, "The Service %s cannot be exposed, because the workload cluster has no gateway. Ask the platform operator", backend.Service)
	}
	if !slices.Contains(b.remote.Exposed, backend) {
		b.remote.Exposed = append(b.remote.Exposed, backend)
	}
	return gateway.Host(b.remote.Namespace, backend), gateway.Port, nil
}
