package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/pods"
	"github.com/spr/spr/runtime/internal/text"
	"github.com/spr/spr/runtime/manifest"
)

func everything(inventory.Object) bool       { return true }
func exceptCustom(obj inventory.Object) bool { return obj.Wave != inventory.WaveCustom }

// install records the plan, applies the part of it that include accepts, prunes,
// and halts unless all of that is ready.
func (p *pass) install(ctx context.Context, include func(inventory.Object) bool) error {
	if p.adapter != nil {
		return p.createOrUpdate(ctx)
	}
	objs, err := p.desired(ctx)
	if err != nil {
		return err
	}
	if !p.record.Started && !p.record.Lost {
		if p.outcomes, err = p.clusters.Obstacles(ctx, objs); err != nil {
			return err
		}
		if len(p.outcomes) > 0 {
			return unready(p.outcomes)
		}
	}
	if err := p.announce(ctx, objs); err != nil {
		return err
	}

	objs = slices.DeleteFunc(objs, func(obj inventory.Object) bool { return !include(obj) })
	applied, err := p.clusters.Apply(ctx, p.record, objs)
	p.outcomes = slices.Concat(applied, p.outcomes)
	// The old objects go only once the new ones are all in place.
	if err == nil && !slices.ContainsFunc(applied, func(o inventory.Outcome) bool { return o.Unapplied }) {
		err = p.prune(ctx)
	}
	if err := errors.Join(err, p.saveRecord(ctx)); err != nil {
		return err
	}
	return unready(p.outcomes)
}

// desired runs the plan, and says what that means for each cluster.
func (p *pass) desired(ctx context.Context) ([]inventory.Object, error) {
	if p.config == nil {
		return nil, p.noConfig()
	}
	plan := &Plan{world: p}
	err := p.callAuthor(ctx, hookTimeout, func(ctx context.Context, obj api.Service, cfg api.Config) error {
		return p.plan(ctx, obj, cfg, plan)
	})
	var unknown *manifest.UnknownVersionError
	switch {
	case errors.As(err, &unknown):
		return nil, failing(api.ReasonUnknownVersion, "The %s", unknown).untilWoken()
	case errors.As(err, new(*halt)) || lostRace(err):
		return nil, err
	case err != nil:
		return nil, failing(api.ReasonPlanFailed, "The plan failed: %s", text.Cause(err))
	}

	layout := layout{owner: p.clusters.Owner, mapper: p.clusters.ControlPlane.RESTMapper()}
	if layout.extras, err = readExtras(ctx, p, p.name, p.config); err != nil {
		return nil, err
	}
	if p.workload {
		layout.remote = &pods.Remote{Namespace: p.tenant.WorkloadNamespace()}
		if layout.remote.Server, err = p.platform.PodEndpoint(ctx, p.memory.controlPlane.credentials); err != nil {
			return nil, err
		}
	}
	objs, problems, err := layout.arrange(plan, p.scheme)
	if errors.As(err, new(inventory.InvalidError)) {
		return nil, failing(api.ReasonPlanFailed, "The plan is not valid: %s", err)
	}
	if len(problems) > 0 {
		p.warn("NotAcrossClusters", "With its pods on a workload cluster, parts of the service cannot work: "+text.List(problems, 4))
	}
	return objs, err
}

func (p *pass) prune(ctx context.Context) error {
	pruned, err := p.clusters.Prune(ctx, p.record)
	p.outcomes = append(p.outcomes, pruned...)
	var retained []string
	for _, outcome := range inPhase(pruned, api.ResourceRetained) {
		retained = append(retained, outcome.Name)
	}
	if len(retained) > 0 {
		p.warn("CRDRetained", "These CRDs are not part of this version; they stay, and their resources still block deletion: "+text.List(retained, 5))
	}
	return err
}

// unready returns the halt for the worst of the outcomes, or nil if all is well.
func unready(outcomes []inventory.Outcome) error {
	if failed := inPhase(outcomes, api.ResourceFailed); len(failed) > 0 {
		return failing(api.ReasonResourcesFailed, "Failed: %s", describe(failed))
	}
	if foreign := inPhase(outcomes, api.ResourceConflict); len(foreign) > 0 {
		return failing(api.ReasonResourceConflict, "In the way: %s", describe(foreign))
	}
	if pending := inPhase(outcomes, api.ResourceProgressing, api.ResourceTerminating); len(pending) > 0 {
		return waiting(api.ReasonWaitingForResources, "Waiting for %s", describe(pending))
	}
	return nil
}

func inPhase(outcomes []inventory.Outcome, phases ...api.ResourcePhase) []inventory.Outcome {
	return slices.DeleteFunc(slices.Clone(outcomes), func(o inventory.Outcome) bool { return !slices.Contains(phases, o.Phase) })
}

// describe explains the first outcomes and counts the rest, which status.resources has in full.
func describe(outcomes []inventory.Outcome) string {
	var some []string
	for _, o := range outcomes[:min(len(outcomes), 2)] {
		some = append(some, fmt.Sprintf("%s (%s)", o.ID, text.Truncate(o.Message, maxResourceMessage)))
	}
	return text.Sample(some, int64(len(outcomes)))
}
