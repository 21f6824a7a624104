package provider

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
)

// connect gets access to the ControlPlane, with the credentials of this moment.
func (p *pass) connect(ctx context.Context) error {
	// No request may exist without a record; see readRecord.
	if err := p.saveRecord(ctx); err != nil {
		return err
	}
	credentials, err := p.tenant.Access(ctx)
	if err != nil {
		return err
	}
	if p.memory.connection == nil || p.memory.connection.credentials != credentials {
		if p.memory.connection, err = p.dial(credentials); err != nil {
			return fmt.Errorf("connecting to the ControlPlane: %w", err)
		}
	}
	// A new client has a new RESTMapper, which asks only when it is used.
	c, err := client.New(p.memory.connection.config, client.Options{Scheme: p.scheme, HTTPClient: p.memory.connection.http})
	if err != nil {
		return fmt.Errorf("connecting to the ControlPlane: %w", err)
	}
	p.cluster = &inventory.Cluster{Client: c, Location: api.LocationControlPlane, Owner: inventory.Owner{Group: p.group, Key: p.key}}
	return nil
}

func (p *pass) dial(credentials platform.Credentials) (*connection, error) {
	config, err := p.platform.RESTConfig(credentials)
	if err != nil {
		return nil, err
	}
	config.Timeout = p.requestTimeout
	c := &connection{credentials: credentials, config: config}
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	if c.guard, err = guard.New(config); err != nil {
		return nil, err
	}
	return c, nil
}

func (p *pass) guard() *guard.Guard { return p.memory.connection.guard }
