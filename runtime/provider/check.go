package provider

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/text"
)

// check is the check for user resources. It halts unless the way is clear.
func (p *pass) check(ctx context.Context) error {
	scope := p.guardedScope()
	candidates := slices.DeleteFunc(slices.Clone(p.record.Entries), func(e inventory.Entry) bool {
		return e.Location != api.LocationControlPlane || e.Wave != inventory.WaveCustom && !slices.ContainsFunc(scope.Kinds, func(m guard.Match) bool { return m.Covers(e.GroupKind()) })
	})
	owned, err := p.clusters.Owned(ctx, candidates)
	if err != nil {
		checksTotal.WithLabelValues(p.name, guard.Unknown.String()).Inc()
		return failing(api.ReasonCheckFailed, "Cannot check for user resources: %s", text.Cause(err))
	}
	for _, own := range owned {
		scope.Own = append(scope.Own, guard.Object{Kind: own.GroupKind(), UID: own.UID})
	}

	switch p.found = p.look(ctx, scope); {
	case p.found.Verdict() == guard.Clear:
		return nil
	case p.found.Verdict() == guard.Unknown:
		return failing(api.ReasonCheckFailed, "%s", p.found.Message())
	default:
		return waiting(api.ReasonUserResourcesPresent, "%s", p.found.Message()).untilWoken()
	}
}

// checkAndAsk is check followed by the author's own.
func (p *pass) checkAndAsk(ctx context.Context) error {
	if err := p.check(ctx); err != nil {
		return err
	}
	return p.runHook(ctx, p.blockers)
}

// guardedScope covers every CRD on record, and what the author added.
func (p *pass) guardedScope() guard.Scope {
	scope := p.scope
	for _, crd := range p.record.Select(inventory.WaveCRD) {
		scope.CRDs = append(scope.CRDs, crd.Name)
	}
	return scope
}

func (p *pass) look(ctx context.Context, scope guard.Scope) guard.Result {
	result := p.guard().Check(ctx, scope)
	checksTotal.WithLabelValues(p.name, result.Verdict().String()).Inc()
	if p.hideNames {
		return result.WithoutNames()
	}
	return result
}
