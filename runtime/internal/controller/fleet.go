package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
)

// survey returns what sums up the passes, and connects it to the reconciler that shows the result.
func (r *Reconciler) survey(configs *providerconfig.Reconciler) *rollout.Survey {
	survey := &rollout.Survey{
		Provider: r.name, Census: r.census, Platform: r.platform.Client, Records: r.Records(), OwnCode: r.code != nil,
		Service: func(ctx context.Context, key types.NamespacedName) (api.Service, error) {
			service := r.NewService()
			return service, kube.Get(ctx, r.onboarding, r.ServiceKind, key, service)
		},
		Config: func(ctx context.Context) (api.Config, error) {
			current, err := r.configs.Read(ctx)
			return current.Object, err
		},
	}
	if r.Plan != nil {
		survey.Try = r.Preview().Try
	}
	survey.Announce = configs.Show(survey)
	status.Metrics(r.name).Begin()
	return survey
}

// count enters a pass in the census. halt and err are what came of reporting its outcome.
func (r *Reconciler) count(service api.Service, memory *memory, began time.Time, outcome status.Outcome, stop *status.Stop, err error) {
	outcome.Stop = stop
	if err != nil {
		outcome.Stop = status.Explain(err, status.ReconcileError)
	}
	if wait, over := r.census.Count(rollout.Reconciled{Service: service, Outcome: outcome, Began: began}, &memory.clock); over {
		status.Metrics(r.name).TimeToReady(wait.Cause, wait.Took)
	}
}
