package provider

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/config"
	"github.com/spr/spr/runtime/internal/fleet"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/report"
)

// survey returns what sums up the passes, and connects it to the reconciler that shows the result.
func (r *reconciler) survey(configs *config.Reconciler) *fleet.Survey {
	survey := &fleet.Survey{
		Provider: r.name, Census: r.census, Platform: r.platform.Client, Records: r.records(), OwnCode: r.code != nil,
		Service: func(ctx context.Context, key types.NamespacedName) (api.Service, error) {
			service := r.newService()
			return service, kube.Get(ctx, r.onboarding, r.serviceKind, key, service)
		},
		Config: func(ctx context.Context) (api.Config, error) {
			current, err := r.configs.Read(ctx)
			return current.Object, err
		},
	}
	if r.plan != nil {
		survey.Try = r.preview().Try
	}
	survey.Announce = configs.Show(survey)
	report.Metrics(r.name).Begin()
	return survey
}

// count enters a pass in the census. halt and err are what came of reporting its outcome.
func (r *reconciler) count(service api.Service, memory *memory, began time.Time, outcome report.Outcome, halt *report.Halt, err error) {
	outcome.Halt = halt
	if err != nil {
		outcome.Halt = report.Explain(err, api.ReasonReconcileError)
	}
	if wait, over := r.census.Count(fleet.Pass{Service: service, Outcome: outcome, Began: began}, &memory.clock); over {
		report.Metrics(r.name).TimeToReady(wait.Cause, wait.Took)
	}
}
