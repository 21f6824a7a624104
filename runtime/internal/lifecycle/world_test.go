package lifecycle

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/clock"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/report"
)

// world stands in for every neighbour, and notes what they are asked to do.
type world struct {
	record    *inventory.Record
	noCluster bool
	requested bool
	// workload is set for a service with pods on a workload cluster, and claims if data stays there.
	workload, claims bool
	// impossible is why the cluster cannot be fenced.
	impossible string
	// fail holds the error of an action. "check 2" is the second check alone.
	fail map[string]error

	done   []string
	checks int
}

func (w *world) do(action string) error {
	w.done = append(w.done, action)
	return w.fail[action]
}

func (w *world) machine(traits Traits, memory *Memory) Machine {
	return Machine{
		Finalizer: finalizer{w}, Records: w, Access: w, Tokens: w, Config: w, Installer: w, Observer: w, Check: w, Fence: w, Hooks: w, Notes: w,
		Traits: traits, AccessTimeout: accessTimeout, Memory: memory, Clock: clock.RealClock{},
	}
}

type finalizer struct{ *world }

func (f finalizer) Add(context.Context) error    { return f.fail["claim"] }
func (f finalizer) Remove(context.Context) error { return f.do("free") }

func (w *world) Load(context.Context) (*inventory.Record, error) {
	if w.record == nil {
		return nil, w.fail["load"]
	}
	return new(*w.record), nil
}

func (w *world) Save(_ context.Context, r *inventory.Record) error { w.record = new(*r); return nil }
func (w *world) Delete(context.Context) error                      { w.record = nil; return nil }

func (w *world) HasCluster(context.Context) (bool, error) { return !w.noCluster, nil }
func (w *world) HasRequest(context.Context) (bool, error) { return w.requested, nil }
func (w *world) Reach(context.Context) error              { return w.fail["access"] }
func (w *world) Release(context.Context) error            { return w.do("release") }

func (w *world) ControlPlane(context.Context) (*access.Cluster, error) {
	if w.record == nil {
		panic("access was requested with no record")
	}
	return &access.Cluster{}, w.fail["access"]
}

func (w *world) Workload(context.Context) (*access.Cluster, error) {
	if err := w.fail["workload"]; err != nil {
		return nil, err
	}
	return &access.Cluster{}, nil
}

func (w *world) Renew(context.Context, *inventory.Record) error { return w.fail["tokens"] }
func (w *world) Require() error                                 { return w.fail["config"] }
func (w *world) Admit(context.Context) error                    { return nil }
func (w *world) AwaitHold() error                               { return w.fail["hold"] }

func (w *world) Apply(_ context.Context, r *inventory.Record, _ access.Clusters, except ...inventory.Wave) error {
	r.Started = true
	if len(except) > 0 {
		return w.do("repair")
	}
	return w.do("apply")
}

func (w *world) Rebuild(context.Context, *inventory.Record, access.Clusters) error {
	return w.do("rebuild")
}
func (w *world) UsesWorkload(*inventory.Record) bool { return w.workload }
func (w *world) Forget(context.Context) error        { return w.do("forget") }

func (w *world) RunHooks(context.Context, *inventory.Record, access.Clusters, inventory.Moment, inventory.Gate) error {
	return nil
}

func (w *world) Conclude(context.Context, *inventory.Record, access.Clusters) (bool, error) {
	return w.claims, nil
}

// Remove has one object in each stage, and a CRD as well in the last.
func (w *world) Remove(ctx context.Context, _ *inventory.Record, on access.Clusters, what inventory.Removal) error {
	name := "-" + strings.ToLower(string(what.Stage))
	if on.ControlPlane == nil {
		return w.do(name + map[bool]string{false: "@workload", true: "@workload-but-claims"}[what.SpareClaims])
	}
	if w.record.Stage != what.Stage {
		panic("the stage is not on record")
	}
	if err := what.Gate(ctx, inventory.Entry{}); err != nil {
		return err
	}
	if err := w.do(name); err != nil || what.Stage != inventory.StageRemainder {
		return err
	}
	if what.Gate(ctx, inventory.Entry{Wave: inventory.WaveCRD}) == nil {
		return w.do("-crd")
	}
	return nil
}

var blocked = report.Waiting(api.ReasonUserResourcesPresent, "1 Note")

func (w *world) Clear(context.Context, *inventory.Record, access.Clusters) error {
	w.checks++
	w.done = append(w.done, "check")
	return w.fail["check "+strconv.Itoa(w.checks)]
}

func (w *world) LastLook(context.Context, *inventory.Record, access.Clusters, inventory.Entry) error {
	return w.do("look")
}
func (w *world) WarnOfUnknownKinds(context.Context, access.Clusters) error   { return nil }
func (w *world) Preview(context.Context, *inventory.Record, access.Clusters) { _ = w.do("preview") }

func (w *world) Hold(_ context.Context, r *inventory.Record, _ access.Clusters) (string, error) {
	r.Fence = w.impossible == ""
	return w.impossible, w.do("fence")
}

func (w *world) Lift(_ context.Context, r *inventory.Record, _ access.Clusters) error {
	if !r.Fence {
		return nil
	}
	r.Fence = false
	return w.do("lift")
}

func (w *world) Find(context.Context, *inventory.Record, access.Clusters) error { return nil }
func (w *world) Name() string                                                   { return "the-fence" }

func (w *world) Has(Hook) bool { return true }
func (w *world) Run(_ context.Context, hook Hook, _ *inventory.Record, _ access.Clusters) error {
	return w.do(string(hook))
}
func (w *world) Observe(context.Context, *inventory.Record, access.Clusters) error { return nil }

func (w *world) Warn(reason, _ string)         { _ = w.do("!" + reason) }
func (w *world) Event(reason, _ string)        { _ = w.do("!" + reason) }
func (w *world) WarningEvent(reason, _ string) { _ = w.do("!" + reason) }

// story is what was done, with no repeats in a row.
func (w *world) story() string { return strings.Join(slices.Compact(w.done), " ") }
