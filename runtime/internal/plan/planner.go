package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/manifest"
)

// Planner runs the author's Plan for one service object during a reconcile.
type Planner struct {
	Plan   Func
	Scheme *runtime.Scheme
	// Provider is the provider's name.
	Provider string
	// Workload is set if the provider uses a workload cluster.
	Workload bool

	Service api.Service
	// Source says what the plan is made from. Latest, At and WithAppliedSpec set it.
	Source record.Source
	// Now decides which retirements are due.
	Now time.Time
	// Undecodable is set if the spec of Service is incomplete. See AuthorInput.
	Undecodable error
	Config      providerconfig.Current
	Tenant      platform.Tenant
	Owner       objects.Owner
	Stored      record.StoredObjects
	References  references.Reader
	Notes       *status.Notes
	// CertificatePeriod is the time between two renewals of the webhooks' certificate.
	CertificatePeriod time.Duration
}

// Plan is the result of the author's Plan, with each object assigned to its cluster.
type Plan struct {
	record.Applied
	// Source is set even if the plan has failed. Its References are then those that were read so far.
	Source record.Source
	// Objects are all objects but the Hooks. Only Objects are repaired when they drift.
	Objects, Hooks []objects.Object
	// Pending names the results of Once that have not been applied yet.
	Pending []string
	// Unstored are the results of Once in a plan from Inherit, and Charts are its charts.
	Unstored []record.StoredResult
	Charts   []RenderedChart
	// Credentials are the values that the plan has read from Secrets, and the CA bundle.
	Credentials []string
	// Refused and Violations are as in pods.Placement. Remote is nil for a provider with no workload cluster.
	Refused    []objects.Outcome
	Violations []pods.Violation
	Remote     *pods.Remote
}

// All returns the objects and the hooks.
func (p Plan) All() []objects.Object { return slices.Concat(p.Objects, p.Hooks) }

// Make runs the plan. Its releases have no revisions yet.
func (p Planner) Make(ctx context.Context, on platform.Clusters, rec *record.Record) (Plan, error) {
	env := p.env(on, rec)
	plan, err := p.current(ctx, env)
	if err != nil || !rec.Upgrade.Needed(plan.Digest) || rec.Upgrade.Target == plan.Digest || rec.Upgrade.Compared == plan.Digest {
		return plan, err
	}
	// An upgrade is about to begin, and must not overwrite a live password with one from a backup, or with a new one.
	env.places = placesOf(plan.All())
	outdated, err := env.outdatedResults(ctx)
	if err != nil || len(outdated) == 0 {
		return plan, err
	}
	again := p.env(on, rec)
	again.places, again.outdated = env.places, outdated
	return p.current(ctx, again)
}

// ErrOtherInputs is the error of Compare for a plan that would have to build or render something.
var ErrOtherInputs = errors.New("the plan has other inputs than the stored result")

// Compare is like Make, but builds and stores nothing. It is a cheap way to learn whether a plan is the one that is applied.
func (p Planner) Compare(ctx context.Context, on platform.Clusters, rec *record.Record) (Plan, error) {
	env := p.env(on, rec)
	env.mode = comparing
	plan, err := p.current(ctx, env)
	if env.differs {
		err = ErrOtherInputs
	}
	return plan, err
}

// Draft is like Make, but stores nothing. Its result may be checked, and must not be applied.
func (p Planner) Draft(ctx context.Context, on platform.Clusters, rec *record.Record) (Plan, error) {
	env := p.env(on, rec)
	env.mode = drafting
	return p.current(ctx, env)
}

func (p Planner) current(ctx context.Context, env *liveEnv) (Plan, error) {
	var plan Plan
	err := p.refusal(env.rec)
	if err == nil {
		plan, err = p.run(ctx, env)
	}
	if err == nil {
		plan.Spec, err = specOf(p.Service)
	}
	plan.Version, plan.Source = p.Source.Version, p.Source
	plan.Source.References = env.seen.Digests()
	return plan, err
}

// refusal returns a Stop for a spec that the author's Plan must not see.
func (p Planner) refusal(rec *record.Record) error {
	if p.Undecodable != nil {
		return RefuseSpec(p.Undecodable)
	}
	if err := p.Config.Require(); err != nil {
		return err
	}
	spec, version := p.Config.Object.GetConfigSpec(), p.Source.Version
	if rollout.Allows(spec, version) || version == rec.Upgrade.Applied.Version || version == rec.Upgrade.Source().Version {
		return nil
	}
	return p.explain(&manifest.UnknownVersionError{Version: version, Offered: spec.OfferedVersions})
}

func (p Planner) env(on platform.Clusters, rec *record.Record) *liveEnv {
	env := &liveEnv{Current: p.Config, on: on, owner: p.Owner, rec: rec, stored: p.Stored, references: p.References, notes: p.Notes}
	env.references.Seen = &env.seen
	for _, e := range rec.Inventory.Entries {
		env.places = append(env.places, e.ID)
	}
	return env
}

func (p Planner) run(ctx context.Context, env *liveEnv) (Plan, error) {
	made, err := p.arrange(ctx, env)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Pending: env.pending, Unstored: env.unstored, Charts: env.charts, Credentials: append(env.credentials, env.seen.Secrets()...)}
	plan.Refused, plan.Violations, plan.Remote = made.Refused, made.Violations, made.remote
	plan.Releases = append([]record.Release{{Inputs: made.desiredDigest}}, env.releases...)
	slices.SortFunc(plan.Releases, func(a, b record.Release) int { return cmp.Compare(a.Name, b.Name) })
	for _, obj := range made.Objects {
		if obj.Hook {
			plan.Hooks = append(plan.Hooks, obj)
		} else {
			plan.Objects = append(plan.Objects, obj)
		}
	}
	plan.Digest = objects.Digest(made.Objects...)
	if len(plan.Hooks) > 0 {
		// New chart values are an upgrade even if they render the same objects, because the hooks must run.
		for _, release := range plan.Releases {
			plan.Digest += release.Inputs
		}
	}
	return plan, nil
}

func (p Planner) arrange(ctx context.Context, env *liveEnv) (*arrangement, error) {
	remote, err := p.remote(ctx, env)
	if err != nil {
		return nil, err
	}
	var desired collected
	err = AuthorInput{Service: withVersion(p.Service, p.Source.Version), Config: p.Config.Object}.Call(ctx, AuthorTimeout, func(ctx context.Context, obj api.Service, cfg api.Config) (err error) {
		desired, err = p.Plan.run(ctx, obj, cfg, env, remote, p.Scheme)
		return err
	})
	if err != nil {
		return nil, p.explain(err)
	}

	layout := layout{owner: p.Owner, mapper: env.on.ControlPlane.Client.RESTMapper(), remote: remote}
	layout.extras, err = readExtras(ctx, env, p.Provider, p.Config.Object)
	if err != nil {
		return nil, err
	}
	made, err := layout.arrange(desired, p.Scheme)
	if len(made.Problems) > 0 && env.mode == making && env.outdated == nil {
		p.Notes.Warn("NotAcrossClusters", "With its pods on a workload cluster, parts of the service cannot work: "+text.List(made.Problems, 4))
	}
	made.remote = remote
	return &made, ExplainInvalid(err)
}

// explain is like the function explain. For an unknown version, it lists what the config lets tenants order.
func (p Planner) explain(err error) *status.Stop {
	var unknown *manifest.UnknownVersionError
	if !errors.As(err, &unknown) {
		return explain(err)
	}
	orderable := &manifest.UnknownVersionError{Version: unknown.Version}
	for _, available := range rollout.Available(p.Config.Object.GetConfigSpec(), unknown.Offered) {
		orderable.Offered = append(orderable.Offered, available.Name)
	}
	return explain(orderable)
}

// explain returns the Stop for an error from the author's Plan.
func explain(err error) *status.Stop {
	var unknown *manifest.UnknownVersionError
	var stop *status.Stop
	switch {
	case errors.As(err, &unknown):
		return status.Failing(status.UnknownVersion, "The %s", unknown).UntilChange()
	case errors.As(err, &stop):
		return stop
	case errors.As(err, new(InvalidSpec)):
		return RefuseSpec(err)
	case errors.As(err, new(Wait)):
		return status.Waiting(status.PlanPending, "The plan waits: %s", text.Cause(err))
	default:
		return status.Failing(status.PlanFailed, "The plan failed: %s", text.Cause(err))
	}
}

// ExplainInvalid turns an objects.InvalidError into a Stop. It returns any other error unchanged.
func ExplainInvalid(err error) error {
	if errors.As(err, new(objects.InvalidError)) {
		return status.Failing(status.PlanFailed, "The plan is not valid: %s", err)
	}
	return err
}

// DeleteHooks returns the delete hooks of a plan, and the objects that they need once the service is deleted.
func (p Plan) DeleteHooks() []objects.Object {
	all := p.All()
	found := slices.DeleteFunc(slices.Clone(all), func(obj objects.Object) bool { return !obj.Schedule.At(objects.PreDelete, objects.PostDelete) })
	if slices.ContainsFunc(found, func(obj objects.Object) bool { return obj.Schedule.At(objects.PostDelete) }) {
		found = append(found, LeftByHooks(all)...)
	}
	return append(NeededByHooks(found, all), found...)
}

// LeftByHooks returns the ServiceAccounts, Roles and similar objects that earlier hooks leave behind. Helm never
// deletes them, so a post-delete hook may rely on them.
func LeftByHooks(objs []objects.Object) []objects.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj objects.Object) bool {
		return !obj.Hook || obj.Wave != objects.WaveBase || obj.IsVolume() || obj.Keep || obj.Schedule.DeleteOnSuccess || obj.Schedule.At(objects.PreDelete, objects.PostDelete)
	})
}

// NeededByHooks returns the namespaces of the hooks, and the Secrets and ConfigMaps that the runtime adds for their pods.
func NeededByHooks(hooks, objs []objects.Object) []objects.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj objects.Object) bool {
		return obj.AfterHooks || !slices.ContainsFunc(hooks, func(hook objects.Object) bool { return hook.NamespaceID() == obj.ID || pods.Uses(hook, obj.ID) })
	})
}
