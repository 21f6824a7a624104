package planning

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/author"
	"github.com/spr/spr/runtime/internal/config"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/pods"
	"github.com/spr/spr/runtime/internal/references"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/stored"
	"github.com/spr/spr/runtime/internal/text"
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
	Config     config.Current
	Tenant     platform.Tenant
	Owner      inventory.Owner
	Stored     stored.Objects
	References references.Reader
	Notes      *report.Notes
}

// Plan is what a run of the author's Plan means for each cluster.
type Plan struct {
	inventory.Applied
	// Objects are the ordinary ones, which are kept in repair.
	Objects, Hooks []inventory.Object
	// Pending names the results of Once in it that are not yet the applied ones.
	Pending []string
	// Unstored are the results of Once in a plan from Inherit.
	Unstored []stored.Result
}

// All returns the objects and the hooks.
func (p Plan) All() []inventory.Object { return slices.Concat(p.Objects, p.Hooks) }

// Make runs the plan. Its releases have no revisions yet.
func (p Planner) Make(ctx context.Context, on access.Clusters, record *inventory.Record) (Plan, error) {
	return p.present(ctx, p.world(on, record))
}

func (p Planner) present(ctx context.Context, world *live) (Plan, error) {
	plan, err := p.run(ctx, world)
	if err != nil {
		return Plan{}, err
	}
	plan.Version = p.Service.GetServiceSpec().Version
	plan.Spec, err = specOf(p.Service)
	return plan, err
}

// Again runs the plan for the spec that was applied, with the results of Once from then. It
// returns nil unless that gives the very same objects, as a new build or config may not.
// failed is set if the plan for the present spec has just failed.
func (p Planner) Again(ctx context.Context, on access.Clusters, record *inventory.Record, failed bool) []inventory.Object {
	applied := record.Applied
	present, _ := specOf(p.Service)
	if applied.Spec == nil || failed && bytes.Equal(present, applied.Spec) {
		return nil
	}
	var err error
	p.Service, err = withSpec(p.Service, applied.Spec)
	if err != nil {
		return nil
	}
	world := p.world(on, record)
	world.applied = true
	plan, err := p.run(ctx, world)
	if err != nil || plan.Digest != applied.Digest {
		return nil
	}
	return plan.Objects
}

func (p Planner) world(on access.Clusters, record *inventory.Record) *live {
	return &live{Current: p.Config, on: on, owner: p.Owner, record: record, stored: p.Stored, references: p.References, notes: p.Notes}
}

func (p Planner) run(ctx context.Context, world *live) (Plan, error) {
	made, err := p.arrange(ctx, world)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Pending: world.pending, Unstored: world.unstored}
	plan.Releases = append([]inventory.Release{{Inputs: made.wished}}, world.releases...)
	slices.SortFunc(plan.Releases, func(a, b inventory.Release) int { return cmp.Compare(a.Name, b.Name) })
	for _, obj := range made.objs {
		if obj.Hook {
			plan.Hooks = append(plan.Hooks, obj)
		} else {
			plan.Objects = append(plan.Objects, obj)
		}
	}
	plan.Digest = inventory.Digest(made.objs...)
	if len(plan.Hooks) > 0 {
		// New values are a change even if they render the same: the hooks run.
		for _, release := range plan.Releases {
			plan.Digest += release.Inputs
		}
	}
	return plan, nil
}

func (p Planner) arrange(ctx context.Context, world *live) (*arrangement, error) {
	if err := p.Config.Require(); err != nil {
		return nil, err
	}
	on := world.on
	var wishes []inventory.Wish
	err := author.Input{Service: p.Service, Config: p.Config.Object}.Call(ctx, author.Timeout, func(ctx context.Context, obj api.Service, cfg api.Config) (err error) {
		wishes, err = p.Plan(ctx, obj, cfg, world)
		return err
	})
	if err != nil {
		return nil, explain(err)
	}

	layout := layout{owner: p.Owner, mapper: on.ControlPlane.Client.RESTMapper()}
	layout.extras, err = readExtras(ctx, world, p.Provider, p.Config.Object)
	if err != nil {
		return nil, err
	}
	if p.Workload {
		server, err := p.Tenant.PodEndpoint(ctx, on.ControlPlane.Credentials)
		if err != nil {
			return nil, err
		}
		layout.remote = &pods.Remote{Namespace: p.Tenant.WorkloadNamespace(), Server: server, Lacks: pods.Ask(ctx, world.workload())}
	}
	made, err := layout.arrange(wishes, p.Scheme)
	if len(made.problems) > 0 && !world.applied {
		p.Notes.Warn("NotAcrossClusters", "With its pods on a workload cluster, parts of the service cannot work: "+text.List(made.problems, 4))
	}
	return &made, Refuse(err)
}

// explain returns the halt for an error of the author's Plan.
func explain(err error) *report.Halt {
	var unknown *manifest.UnknownVersionError
	var halt *report.Halt
	switch {
	case errors.As(err, &unknown):
		return report.Failing(api.ReasonUnknownVersion, "The %s", unknown).UntilWoken()
	case errors.As(err, &halt):
		return halt
	case errors.As(err, new(author.InvalidSpec)):
		return report.Failing(api.ReasonInvalidSpec, "The spec is refused: %s", text.Cause(err)).UntilWoken()
	case errors.As(err, new(author.Wait)):
		return report.Waiting(api.ReasonPlanPending, "The plan waits: %s", text.Cause(err))
	default:
		return report.Failing(api.ReasonPlanFailed, "The plan failed: %s", text.Cause(err))
	}
}

// Unmade reports whether h says that the author's Plan gave no objects to go by.
func Unmade(h *report.Halt) bool {
	return slices.Contains([]string{api.ReasonPlanFailed, api.ReasonPlanPending, api.ReasonInvalidSpec, api.ReasonReferenceMissing, api.ReasonUnknownVersion}, h.Reason)
}

// Refuse explains err if it is a mistake in the plan, and else returns it as it is.
func Refuse(err error) error {
	if errors.As(err, new(inventory.InvalidError)) {
		return report.Failing(api.ReasonPlanFailed, "The plan is not valid: %s", err)
	}
	return err
}

// live is the surroundings of a plan in a pass.
type live struct {
	config.Current
	on         access.Clusters
	owner      inventory.Owner
	record     *inventory.Record
	stored     stored.Objects
	references references.Reader
	notes      *report.Notes
	// applied is set if Once must give what the service runs with, and build nothing.
	applied bool
	// from is set if Once must build on an installation, and store nothing.
	from *Predecessor

	mu       sync.Mutex
	pending  []string
	unstored []stored.Result
	releases []inventory.Release
}

func (l *live) ControlPlaneConfig() *rest.Config { return rest.CopyConfig(l.on.ControlPlane.Config) }

func (l *live) Tenant() references.Reader { return l.references }

func (l *live) AppliedVersion() string { return l.record.Applied.Version }

func (l *live) Once(ctx context.Context, name, inputs string, build func() ([]client.Object, error)) ([]client.Object, error) {
	if l.from != nil {
		return l.inherit(ctx, name, inputs, "", build)
	} else if l.applied {
		return l.stored.Applied(ctx, l.workload(), name)
	}
	objs, pending, err := l.stored.Once(ctx, l.workload(), name, inputs, build)
	if pending {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pending = append(l.pending, name)
	}
	return objs, err
}

func (l *live) workload() client.Client {
	if l.on.Workload == nil {
		return nil
	}
	return l.on.Workload.Client
}

func (l *live) Warn(reason, message string) { l.notes.WarningEvent(reason, message) }
