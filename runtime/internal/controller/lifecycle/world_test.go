package lifecycle

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/clock"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/teardown"
	"github.com/spr/spr/runtime/internal/upgrade"
)

// world fakes every dependency of the Machine, and logs the calls.
type world struct {
	rec       *record.Record
	noCluster bool
	// restoring is set if the platform's objects are missing, although nobody has deleted them.
	restoring bool
	requested bool
	// workload is set for a service with pods on a workload cluster, and claims if data stays there.
	workload, claims bool
	// impossible is why the cluster cannot be fenced.
	impossible string
	// fail maps an action to its error. "check 2" fails only the second check.
	fail map[string]error

	done   []string
	checks int
}

func (w *world) do(action string) error {
	w.done = append(w.done, action)
	return w.fail[action]
}

func (w *world) machine(traits teardown.Traits, memory *teardown.Memory) Machine {
	return Machine{
		Finalizer: finalizer{w}, Records: w, Access: w, Tokens: w, Config: w, Installer: w, Remover: w, Observer: w, Check: w, Fence: w, Hooks: w, Notes: w,
		Traits: traits, AccessTimeout: accessTimeout, Memory: memory, Clock: clock.RealClock{},
	}
}

type finalizer struct{ *world }

func (f finalizer) Add(context.Context) error    { return f.fail["claim"] }
func (f finalizer) Remove(context.Context) error { return f.do("free") }

func (w *world) Load(context.Context) (*record.Record, error) {
	if w.rec == nil {
		return nil, w.fail["load"]
	}
	return new(*w.rec), nil
}

func (w *world) Save(_ context.Context, r *record.Record) error { w.rec = new(*r); return nil }
func (w *world) Delete(context.Context) error                   { w.rec = nil; return nil }

func (w *world) HasCluster(context.Context) (bool, error)         { return !w.noCluster, nil }
func (w *world) Deleting(context.Context) (bool, error)           { return !w.restoring, nil }
func (w *world) HasWorkloadRequest(context.Context) (bool, error) { return !w.restoring, nil }
func (w *world) HasRequest(context.Context) (bool, error)         { return w.requested, nil }
func (w *world) Reach(context.Context) error                      { return w.fail["access"] }
func (w *world) Release(context.Context) ([]string, error)        { return nil, w.do("release") }

func (w *world) ControlPlane(context.Context) (*platform.Cluster, error) {
	if w.rec == nil {
		panic("access was requested with no record")
	}
	return &platform.Cluster{}, w.fail["access"]
}

func (w *world) Workload(context.Context) (*platform.Cluster, error) {
	if err := w.fail["workload"]; err != nil {
		return nil, err
	}
	return &platform.Cluster{}, nil
}

func (w *world) Renew(context.Context, *record.Record) error { return w.fail["tokens"] }
func (w *world) Require() error                              { return w.fail["config"] }
func (w *world) Admit(context.Context) error                 { return nil }
func (w *world) AwaitHold() error                            { return w.fail["hold"] }

func (w *world) Apply(_ context.Context, r *record.Record, _ platform.Clusters, except ...objects.Wave) upgrade.Outcome {
	r.Inventory.State = objects.Installed
	if len(except) > 0 {
		return upgrade.Outcome{Err: w.do("repair")}
	}
	return upgrade.Outcome{Err: w.do("apply")}
}

func (w *world) Rebuild(context.Context, *record.Record, platform.Clusters) error {
	return w.do("rebuild")
}
func (w *world) FindUnrecorded(context.Context, *record.Record, platform.Clusters) error {
	return w.fail["search"]
}
func (w *world) UsesWorkload(*record.Record) bool   { return w.workload }
func (w *world) DeleteStored(context.Context) error { return w.do("forget") }

func (w *world) RunHooks(context.Context, *record.Record, platform.Clusters, objects.HookEvent, objects.Gate) error {
	return nil
}

func (w *world) ReportLeftovers(context.Context, *record.Record, platform.Clusters) (bool, error) {
	return w.claims, nil
}

// Remove pretends that each stage has one object, and that the last stage also has a CRD.
func (w *world) Remove(ctx context.Context, _ *record.Record, on platform.Clusters, what teardown.Part) error {
	name := "-" + strings.ToLower(string(what.Stage))
	if on.ControlPlane == nil {
		return w.do(name + map[bool]string{false: "@workload", true: "@workload-but-claims"}[what.SpareClaims])
	}
	if w.rec.Teardown.Stage != what.Stage {
		panic("the stage is not recorded")
	}
	if err := what.Gate(ctx, objects.Entry{}); err != nil {
		return err
	}
	if err := w.do(name); err != nil || what.Stage != record.StageRemainder {
		return err
	}
	if what.Gate(ctx, objects.Entry{Wave: objects.WaveCRD}) == nil {
		return w.do("-crd")
	}
	return nil
}

var blocked = status.Waiting(status.UserResourcesPresent, "1 Note")

func (w *world) Clear(context.Context, *record.Record, platform.Clusters) error {
	w.checks++
	w.done = append(w.done, "check")
	return w.fail["check "+strconv.Itoa(w.checks)]
}

func (w *world) LiftUpgradeFences(context.Context, *record.Record, platform.Clusters) error {
	return nil
}
func (w *world) WarnOfUnknownKinds(context.Context, platform.Clusters) error { return nil }
func (w *world) Preview(context.Context, *record.Record, platform.Clusters)  { _ = w.do("preview") }

func (w *world) Hold(_ context.Context, r *record.Record, _ platform.Clusters) (string, error) {
	r.Teardown.Fence = record.FenceDown
	if w.impossible == "" {
		r.Teardown.Fence = record.FenceUp
	}
	return w.impossible, w.do("fence")
}

func (w *world) Lift(_ context.Context, r *record.Record, _ platform.Clusters) error {
	if !r.Teardown.Fence.MayExist() {
		return nil
	}
	r.Teardown.Fence = record.FenceDown
	return w.do("lift")
}

func (w *world) Find(context.Context, *record.Record, platform.Clusters) error { return nil }
func (w *world) Name() string                                                  { return "the-fence" }

func (w *world) Has(teardown.Hook) bool { return true }
func (w *world) Run(_ context.Context, hook teardown.Hook, _ *record.Record, _ platform.Clusters) error {
	return w.do(string(hook))
}
func (w *world) Observe(context.Context, *record.Record, platform.Clusters) error { return nil }

func (w *world) Warn(reason, _ string)         { _ = w.do("!" + reason) }
func (w *world) Event(reason, _ string)        { _ = w.do("!" + reason) }
func (w *world) WarningEvent(reason, _ string) { _ = w.do("!" + reason) }

func (w *world) Repaired(stop *status.Stop, _ error, _ bool) *status.Stop { return stop }

// story returns the logged actions, without consecutive repeats.
func (w *world) story() string { return strings.Join(slices.Compact(w.done), " ") }
