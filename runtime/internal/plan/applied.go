package plan

import (
	"bytes"
	"context"
	"encoding/base64"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
)

// This file makes the applied plan again, for repairing a service whose next plan has to wait.

// Reproduction is an attempt to make the applied plan again.
type Reproduction struct {
	// Objects is nil unless they are exactly the applied ones, which a new build or renewed credentials may prevent.
	Objects []objects.Object

	planner Planner
	// attempt is empty if the plan has failed.
	attempt Plan
}

// MakeApplied runs the plan with the applied spec, config and results of Once. failed says that the plan has just failed.
func (p Planner) MakeApplied(ctx context.Context, on platform.Clusters, rec *record.Record, failed bool) (Reproduction, error) {
	applied, source := rec.Upgrade.Applied, rec.Upgrade.AppliedSource
	if p.Config.Object == nil {
		return Reproduction{planner: p}, nil
	}
	current, _ := specOf(p.Service)
	hasJustFailed := failed && p.Undecodable == nil && bytes.Equal(current, applied.Spec) && p.Source.Config == source.Config && p.Source.Version == applied.Version
	p, hasSpec := p.WithAppliedSpec(rec)
	p, _, err := p.At(ctx, rec, source)
	made := Reproduction{planner: p}
	if err != nil || !hasSpec || hasJustFailed {
		return made, err
	}
	if applied.Version != "" {
		p.Source.Version = applied.Version
	}
	env := p.env(on, rec)
	env.mode = reproducing
	// If it fails, the caller repairs from a copy.
	if made.attempt, _ = p.run(ctx, env); made.attempt.Digest == applied.Digest {
		made.Objects = made.attempt.Objects
	}
	return made, nil
}

// Renew gives copies of the live objects the current credentials, and nothing else of a newer plan. Those are
// the pull secrets, the CA bundle, and each key of a Secret or ConfigMap that holds exactly one of the values that the
// plan has read. It returns the objects that it has changed.
func (r Reproduction) Renew(ctx context.Context, copies []objects.Object) (changed []objects.Entry) {
	if r.planner.Config.Object == nil {
		return nil
	}
	// A Secret that cannot be read is not renewed. The ProviderConfig reports one that is missing.
	extras, _ := readExtras(ctx, &liveEnv{Current: r.planner.Config}, r.planner.Provider, r.planner.Config.Object)
	for _, obj := range copies {
		before := objects.Digest(obj)
		extras.Renew(obj)
		if i := slices.IndexFunc(r.attempt.Objects, func(planned objects.Object) bool { return planned.ID == obj.ID }); i >= 0 && obj.HoldsKeys() {
			r.renewKeys(obj.Content, r.attempt.Objects[i].Content)
		}
		if objects.Digest(obj) != before {
			changed = append(changed, obj.Entry)
		}
	}
	return changed
}

func (r Reproduction) renewKeys(copied, planned *unstructured.Unstructured) {
	data, _ := copied.Object["data"].(map[string]any)
	values, _, _ := unstructured.NestedStringMap(planned.Object, "data")
	for key, value := range values {
		isCredential := slices.ContainsFunc(r.attempt.Credentials, func(credential string) bool {
			return value == credential || value == base64.StdEncoding.EncodeToString([]byte(credential))
		})
		if _, has := data[key]; has && isCredential && value != "" {
			data[key] = value
		}
	}
}
