package provider

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/platform"
)

// connect gets access to the tenant's clusters, with the credentials of this moment.
func (p *pass) connect(ctx context.Context) error {
	return runSteps(ctx, p.connectControlPlane, p.connectWorkload)
}

func (p *pass) connectControlPlane(ctx context.Context) (err error) {
	// No request may exist without a record; see readRecord.
	if err := p.saveRecord(ctx); err != nil {
		return err
	}
	p.clusters.ControlPlane, err = p.open(ctx, p.tenant.ControlPlane, &p.memory.controlPlane)
	return err
}

// connectWorkload also serves a provider that has stopped using a workload
// cluster, and has yet to remove what it had there.
func (p *pass) connectWorkload(ctx context.Context) (err error) {
	if p.clusters.Workload == nil && (p.workload || len(onWorkload(p.record.Entries)) > 0) {
		p.clusters.Workload, err = p.open(ctx, p.tenant.Workload, &p.memory.workload)
	}
	return err
}

func (p *pass) open(ctx context.Context, role platform.Role, known *connection) (client.Client, error) {
	credentials, err := p.tenant.Access(ctx, role)
	if err != nil {
		return nil, err
	}
	if known.config == nil || known.credentials != credentials {
		if *known, err = p.dial(credentials); err != nil {
			return nil, fmt.Errorf("connecting to the tenant's cluster: %w", err)
		}
	}
	fresh, err := apiutil.NewDynamicRESTMapper(known.config, known.http) // It asks only when it is used.
	if err != nil {
		return nil, err
	}
	return client.New(known.config, client.Options{Scheme: p.scheme, HTTPClient: known.http, Mapper: mapper{fresh, known.mappings}})
}

func (p *pass) dial(credentials platform.Credentials) (connection, error) {
	config, err := p.platform.RESTConfig(credentials)
	if err != nil {
		return connection{}, err
	}
	config = p.bounded(config)
	config.Wrap(p.tenants.queue.giveWayIfSlow(p.key))
	c := connection{credentials: credentials, config: config, mappings: &stableMappings{known: map[schema.GroupVersionKind]*meta.RESTMapping{}}}
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return connection{}, err
	}
	if c.guard, err = guard.New(config); err != nil {
		return connection{}, err
	}
	return c, nil
}

func (p *pass) guard() *guard.Guard { return p.memory.controlPlane.guard }
