package conformance

import (
	"context"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/provider"
)

const (
	rereleasedAnnotation = "conformance.spr.example.com/rereleased"

	upgradeAdvice = "The service installs, but no tenant's could be upgraded. If a chart asks for a value, give it in helmValues, or in Values in Plan: " +
		"see `spr guide charts`. If it looks up something that only a running pod makes, create that in Options.Setup."
)

// rereleasable returns a provider that turns into its own next release once rereleased is set.
func rereleasable[S api.Service, C api.Config](p provider.Provider[S, C], rereleased *atomic.Bool) provider.Provider[S, C] {
	def, err := controller.Define(&p)
	if err != nil || p.Plan == nil {
		return p // Execute reports the error.
	}
	authors := p.Plan
	p.Plan = func(ctx context.Context, obj S, cfg C, target *provider.Plan) error {
		run := func() error { return authors(ctx, obj, cfg, target) }
		if !rereleased.Load() {
			return run()
		}
		return (*plan.Builder)(target).Rerelease(def.Scheme, rereleasedAnnotation, run)
	}
	return p
}

// expectUpgrade upgrades the service to the version that it has, which needs nothing from the author.
func (s *suite) expectUpgrade(ctx context.Context) {
	GinkgoHelper()
	passwords := s.generatedPasswords(ctx)
	before := s.lastApplied(ctx)
	s.stopProvider()
	s.rereleased.Store(true)
	s.startProvider(ctx)
	s.awaitReconcile(ctx)

	failures := failureWatch{suite: s, advice: upgradeAdvice}
	s.eventually(ctx, func(g Gomega) {
		status := s.status(ctx, g)
		if blocked := meta.FindStatusCondition(status.Conditions, api.ConditionUpgradeBlocked); blocked != nil && blocked.Reason != api.ReasonCheckFailed {
			StopTrying("Even an upgrade to the same version is blocked, with " + blocked.Reason + ": " + blocked.Message).Now()
		}
		ready := meta.FindStatusCondition(status.Conditions, api.ConditionReady)
		g.Expect(ready).NotTo(BeNil())
		failures.stopIfLasting(ctx, ready)
		g.Expect(s.reasonOf(ready)).To(Equal(api.ReasonReconcileSuccess), "the service says: %s", ready.Message)
		// A chart may have objects for an install only, or for an upgrade only.
		s.installed = withoutRetained(status.Resources)
	})
	Expect(s.lastApplied(ctx)).NotTo(Equal(before), "the provider has made no upgrade")
	Expect(s.lost(ctx, passwords)).To(BeEmpty(), "the upgrade has changed or removed these generated values, which locks a service out of its own data; "+
		"have the chart read them back with `lookup`, or make them with Plan.Once")
}
