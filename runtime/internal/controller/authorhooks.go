package controller

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/internal/teardown"
)

// HookFunc is one of the author's deletion hooks without its type parameters.
type HookFunc func(ctx context.Context, obj api.Service, cfg api.Config, tenant platform.Tenant, on platform.Clusters, attempt string) error

// hookRunner runs the author's hooks for one service object.
type hookRunner struct {
	hooks   map[teardown.Hook]HookFunc
	input   plan.AuthorInput
	tenant  platform.Tenant
	metrics status.Metrics
}

func (r hookRunner) Has(name teardown.Hook) bool { return r.hooks[name] != nil }

// Run returns a Stop unless the hook succeeds.
func (r hookRunner) Run(ctx context.Context, name teardown.Hook, rec *record.Record, on platform.Clusters) error {
	attempt := r.input.Service.GetUID()
	if rec != nil {
		attempt += rec.Teardown.Attempt
	}
	err := r.input.Call(ctx, plan.AuthorTimeout, func(ctx context.Context, obj api.Service, cfg api.Config) error {
		return r.hooks[name](ctx, obj, cfg, r.tenant, on, fmt.Sprintf("%.6x", sha256.Sum256([]byte(attempt))))
	})
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(plan.Wait)):
		return status.Waiting(status.HookPending, "The %s hook waits: %s", name, err)
	default:
		r.metrics.CountHookFailure(string(name))
		return status.Failing(status.HookPending, "The %s hook failed: %s", name, text.Cause(err))
	}
}
