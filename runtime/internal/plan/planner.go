package plan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/manifest"
)

// Planner plans for one service object.
type Planner struct {
	Plan   Func
	Scheme *runtime.Scheme
	// Provider is the provider's name.
	Provider string
	// Workload is set if it uses a workload cluster.
	Workload bool

	Service    api.Service
	Config     providerconfig.Current
	Tenant     platform.Tenant
	Owner      objects.Owner
	Stored     record.StoredObjects
	References references.Reader
	Notes      *status.Notes
}

// Plan is what a run of the author's Plan means for each cluster.
type Plan struct {
	record.Applied
	// Objects are the ordinary ones, which are kept in repair.
	Objects, Hooks []objects.Object
	// Pending names the results of Once in it that are not yet the applied ones.
	Pending []string
	// Unstored are the results of Once in a plan from Inherit.
	Unstored []record.StoredResult
}

// All returns the objects and the hooks.
func (p Plan) All() []objects.Object { return slices.Concat(p.Objects, p.Hooks) }

// Make runs the plan. Its releases have no revisions yet.
func (p Planner) Make(ctx context.Context, on platform.Clusters, rec *record.Record) (Plan, error) {
	return p.current(ctx, p.env(on, rec))
}

func (p Planner) current(ctx context.Context, env *liveEnv) (Plan, error) {
	plan, err := p.run(ctx, env)
	if err != nil {
		return Plan{}, err
	}
	plan.Version = p.Service.GetServiceSpec().Version
	plan.Spec, err = specOf(p.Service)
	return plan, err
}

// MakeApplied runs the plan for the spec that was applied, with the results of Once from then. It
// returns nil unless that gives the very same objects, as a new build or config may not.
// failed is set if the plan for the present spec has just failed.
func (p Planner) MakeApplied(ctx context.Context, on platform.Clusters, rec *record.Record, failed bool) []objects.Object {
	applied := rec.Upgrade.Applied
	current, _ := specOf(p.Service)
	if applied.Spec == nil || failed && bytes.Equal(current, applied.Spec) {
		return nil
	}
	var err error
	p.Service, err = withSpec(p.Service, applied.Spec)
	if err != nil {
		return nil
	}
	env := p.env(on, rec)
	env.applied = true
	plan, err := p.run(ctx, env)
	if err != nil || plan.Digest != applied.Digest {
		return nil
	}
	return plan.Objects
}

func (p Planner) env(on platform.Clusters, rec *record.Record) *liveEnv {
	return &liveEnv{Current: p.Config, on: on, owner: p.Owner, rec: rec, stored: p.Stored, references: p.References, notes: p.Notes}
}

func (p Planner) run(ctx context.Context, env *liveEnv) (Plan, error) {
	made, err := p.arrange(ctx, env)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Pending: env.pending, Unstored: env.unstored}
	plan.Releases = append([]record.Release{{Inputs: made.desiredDigest}}, env.releases...)
	slices.SortFunc(plan.Releases, func(a, b record.Release) int { return cmp.Compare(a.Name, b.Name) })
	for _, obj := range made.objs {
		if obj.Hook {
			plan.Hooks = append(plan.Hooks, obj)
		} else {
			plan.Objects = append(plan.Objects, obj)
		}
	}
	plan.Digest = objects.Digest(made.objs...)
	if len(plan.Hooks) > 0 {
		// New values are a change even if they render the same: the hooks run.
		for _, release := range plan.Releases {
			plan.Digest += release.Inputs
		}
	}
	return plan, nil
}

func (p Planner) arrange(ctx context.Context, env *liveEnv) (*arrangement, error) {
	if err := p.Config.Require(); err != nil {
		return nil, err
	}
	on := env.on
	var desired []objects.DesiredObject
	err := AuthorInput{Service: p.Service, Config: p.Config.Object}.Call(ctx, AuthorTimeout, func(ctx context.Context, obj api.Service, cfg api.Config) (err error) {
		desired, err = p.Plan.run(ctx, obj, cfg, env, p.Scheme)
		return err
	})
	if err != nil {
		return nil, explain(err)
	}

	layout := layout{owner: p.Owner, mapper: on.ControlPlane.Client.RESTMapper()}
	layout.extras, err = readExtras(ctx, env, p.Provider, p.Config.Object)
	if err != nil {
		return nil, err
	}
	if p.Workload {
		server, err := p.Tenant.PodEndpoint(ctx, on.ControlPlane.Credentials)
		if err != nil {
			return nil, err
		}
		layout.remote = &pods.Remote{Namespace: p.Tenant.WorkloadNamespace(), Server: server, Lacks: pods.Ask(ctx, env.workload())}
	}
	made, err := layout.arrange(desired, p.Scheme)
	if len(made.problems) > 0 && !env.applied {
		p.Notes.Warn("NotAcrossClusters", "With its pods on a workload cluster, parts of the service cannot work: "+text.List(made.problems, 4))
	}
	return &made, Refuse(err)
}

// explain returns the halt for an error of the author's Plan.
func explain(err error) *status.Stop {
	var unknown *manifest.UnknownVersionError
	var stop *status.Stop
	switch {
	case errors.As(err, &unknown):
		return status.Failing(status.UnknownVersion, "The %s", unknown).UntilChange()
	case errors.As(err, &stop):
		return stop
	case errors.As(err, new(InvalidSpec)):
		return status.Failing(status.InvalidSpec, "The spec is refused: %s", text.Cause(err)).UntilChange()
	case errors.As(err, new(Wait)):
		return status.Waiting(status.PlanPending, "The plan waits: %s", text.Cause(err))
	default:
		return status.Failing(status.PlanFailed, "The plan failed: %s", text.Cause(err))
	}
}

// Refuse explains err if it is a mistake in the plan, and else returns it as it is.
func Refuse(err error) error {
	if errors.As(err, new(objects.InvalidError)) {
		return status.Failing(status.PlanFailed, "The plan is not valid: %s", err)
	}
	return err
}
