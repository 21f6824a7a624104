package rollout

import (
	"maps"
	"slices"
	"sync"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// maxVersion limits the length of spec.version. The CRD of a migrated provider does not enforce a limit.
const maxVersion = 128

// Census keeps the latest state and version of each service object.
type Census struct {
	// begun is closed by Begin. changed and moved each hold a value if an entry has changed, for the summary and for the turns.
	begun, changed, moved chan struct{}
	start                 time.Time

	mu       sync.Mutex
	entries  map[types.NamespacedName]entry
	samples  samples
	grants   map[types.NamespacedName]grant
	schedule schedule
}

// class is what services are counted by.
type class struct {
	state
	runs
}

type runs struct {
	version string
	// fromSpec is set if the version comes from spec.version, because the record has none.
	fromSpec bool
}

type entry struct {
	class unique.Handle[class]
	place unique.Handle[place]
	// since is when this process first saw the state, in Unix time.
	since int64
	// versioned is set once the record has been read.
	versioned bool
}

func NewCensus() *Census {
	return &Census{
		begun: make(chan struct{}), changed: make(chan struct{}, 1), moved: make(chan struct{}, 1),
		entries: map[types.NamespacedName]entry{}, grants: map[types.NamespacedName]grant{},
	}
}

// Begin receives all service objects before the first reconcile. Each of them must then be reconciled.
func (c *Census) Begin(keys []types.NamespacedName) {
	c.start = time.Now()
	for _, key := range keys {
		c.enter(key, unobserved, nil)
	}
	close(c.begun)
}

type Reconciled struct {
	Service api.Service
	Outcome status.Outcome
	Began   time.Time
	// Ticket has been closed. It is nil if the reconcile had none.
	Ticket *Ticket
}

// Count stores the outcome of a reconcile. If the service has just become Ready, Count returns how long that took.
func (c *Census) Count(p Reconciled, clock *Clock) (Wait, bool) {
	key, stop, rec := client.ObjectKeyFromObject(p.Service), p.Outcome.Stop, p.Outcome.Record
	if p.Outcome.Over {
		c.forget(key)
		return Wait{}, false
	}
	if p.Ticket != nil {
		defer c.takeBack(p.Ticket, p.Outcome) // By then the service has an entry.
	}
	if stop != nil && stop.Cause == status.Retrying {
		return Wait{}, false // The reconcile had a write conflict, and is repeated.
	}
	phase, reason, _ := p.Outcome.State(p.Service.GetDeletionTimestamp() != nil)
	if rec == nil && stop.IsFailure() {
		c.enter(key, stateOf(phase, reason), nil) // A record may exist that could not be read.
		return Wait{}, false
	}
	now, known := recorded(rec)
	if !known {
		now = specVersion(p.Service)
	}
	c.keepSample(rec) // This comes first, because enter wakes the survey, which needs the sample.
	c.enter(key, stateOf(phase, reason), &now)
	return clock.tick(p, phase, now.version, c.start)
}

// Ignored is Count for an object with the ignore annotation.
func (c *Census) Ignored(service api.Service, r Rollout, clock *Clock) {
	phase := api.PhaseUnmanaged
	if service.GetDeletionTimestamp() != nil {
		phase = api.PhaseTerminating
	}
	*clock = Clock{}
	c.enter(client.ObjectKeyFromObject(service), state{phase, reasonIgnored}, nil)
	c.setPlace(client.ObjectKeyFromObject(service), func(p *place) { p.rollout, p.standing, p.reason, p.message = r.ID, skipped, reasonIgnored, "" })
}

// Missed is Count for a reconcile that could not read its object or the config.
func (c *Census) Missed(key types.NamespacedName) { c.enter(key, unobserved, nil) }

// recorded returns the recorded version of a service, which is empty until one has been fully applied. known is false for a
// migrated provider and for a service that v0.1.0 installed, because neither records a version.
func recorded(rec *record.Record) (r runs, known bool) {
	switch {
	case rec == nil:
		return runs{}, true
	case rec.RunsUnrecordedPlan() && rec.Upgrade.State == record.UpgradeIdle:
		return runs{}, false
	default:
		return runs{version: text.Truncate(rec.Upgrade.Applied.Version, maxVersion)}, true
	}
}

// specVersion is the fallback for a record with no version.
func specVersion(service api.Service) runs {
	return runs{version: text.Truncate(service.GetServiceSpec().Version, maxVersion), fromSpec: true}
}

// enter sets the state of a service. If r is nil, the version stays as it is.
func (c *Census) enter(key types.NamespacedName, s state, r *runs) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, known := c.entries[key]
	var next class
	if known {
		next = e.class.Value()
	}
	if next.state != s {
		next.state, e.since = s, time.Now().Unix()
	}
	if r != nil {
		next.runs, e.versioned = *r, true
	}
	c.store(key, e, next)
}

// store must be called with mu held.
func (c *Census) store(key types.NamespacedName, e entry, next class) {
	if handle := unique.Make(next); handle != e.class {
		e.class = handle
		c.notify()
	}
	c.entries[key] = e
}

// lacksVersion reports whether the object is known and its record has not been read yet.
func (c *Census) lacksVersion(key types.NamespacedName) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, known := c.entries[key]
	return known && !e.versioned
}

// fillVersion sets the version, unless a reconcile has set it meanwhile.
func (c *Census) fillVersion(key types.NamespacedName, r runs) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, known := c.entries[key]; known && !e.versioned {
		e.versioned = true
		c.store(key, e, class{e.class.Value().state, r})
	}
}

// fillPlace sets what the record says about a service's place, unless a reconcile has read the record meanwhile.
func (c *Census) fillPlace(key types.NamespacedName, rec *record.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, known := c.entries[key]
	if !known || e.versioned || rec == nil {
		return
	}
	p := recordedPlace(rec)
	if seen := e.where(); seen.reason == reasonIgnored {
		p.rollout, p.standing, p.reason = seen.rollout, seen.standing, seen.reason
	}
	e.place = unique.Make(p)
	c.entries[key] = e
}

func (c *Census) forget(key types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
	delete(c.grants, key)
	c.notify()
}

func (c *Census) notify() {
	signal(c.changed)
	signal(c.moved)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// These label values appear only in metrics, never in status.
const (
	phaseUnknown  = api.Phase("Unknown")
	reasonIgnored = "Ignored"
	// reasonOther replaces any reason that a migrated provider's code has defined.
	reasonOther = "Other"
)

// state is the phase of a service, and the reason of its condition Ready.
type state struct {
	phase  api.Phase
	reason string
}

// unobserved is the state of a service that has not been reconciled yet, or whose object could not be read.
var unobserved = state{phaseUnknown, api.ReasonNotObserved}

// reasons are all the reasons that the runtime gives to the condition Ready.
var reasons = append(status.Reasons(0), api.ReasonReconcileSuccess, api.ReasonUnmanaged)

func stateOf(phase api.Phase, reason string) state {
	if !slices.Contains(reasons, reason) {
		reason = reasonOther
	}
	return state{phase, reason}
}

// Keys returns all service objects.
func (c *Census) Keys() []types.NamespacedName {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.entries))
}
