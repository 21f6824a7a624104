// Package rollout knows which versions a provider offers, and counts its services by version and
// state for the ProviderConfig's status and for metrics.
//
// Each reconcile tells a [Census] how it ended. A [Survey] reads the records of the services that have not
// been reconciled yet, asks the plan which versions it offers, and sums up. Nothing is taken from the
// status of a service object, because tenants can write it.
package rollout

import (
	"errors"
	"sync"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// maxVersion is the longest spec.version, which the CRD of a migrated provider does not enforce.
const maxVersion = 128

// Census has the last word on each service object.
type Census struct {
	// begun is closed by Begin, and changed holds a value if there is news.
	begun, changed chan struct{}
	start          time.Time

	mu      sync.Mutex
	entries map[types.NamespacedName]entry
	samples samples
}

// class is what services are counted by.
type class struct {
	state
	runs
}

// runs is what a service runs.
type runs struct {
	version string
	// typed is set if there is only the tenant's word for that.
	typed bool
}

type entry struct {
	class unique.Handle[class]
	// since is when this process first saw the state, in Unix time.
	since int64
	// versioned is set once the record has been read.
	versioned bool
}

// NewCensus returns an empty one.
func NewCensus() *Census {
	return &Census{begun: make(chan struct{}), changed: make(chan struct{}, 1), entries: map[types.NamespacedName]entry{}}
}

// Begin is given all service objects once, before the first pass. Each must then get one.
func (c *Census) Begin(keys []types.NamespacedName) {
	c.start = time.Now()
	for _, key := range keys {
		c.enter(key, unobserved, nil)
	}
	close(c.begun)
}

// Reconciled is one that has reported its outcome.
type Reconciled struct {
	Service api.Service
	Outcome status.Outcome
	Began   time.Time
}

// Count takes in how a pass ended. It returns the wait for Ready that has ended with it, if any.
func (c *Census) Count(p Reconciled, clock *Clock) (Wait, bool) {
	key, stop, rec := client.ObjectKeyFromObject(p.Service), p.Outcome.Stop, p.Outcome.Record
	if p.Outcome.Over {
		c.forget(key)
		return Wait{}, false
	} else if stop != nil && stop.Cause == status.Retrying {
		return Wait{}, false // It lost a race, and is repeated.
	}
	phase, reason, _ := p.Outcome.State(p.Service.GetDeletionTimestamp() != nil)
	if rec == nil && stop.IsFailure() {
		c.enter(key, stateOf(phase, reason), nil) // There may be a record all the same.
		return Wait{}, false
	}
	now, told := recorded(rec)
	if !told {
		now = ordered(p.Service)
	}
	c.keepSample(rec) // First, so that the survey that enter wakes has it.
	c.enter(key, stateOf(phase, reason), &now)
	return clock.tick(p, phase, now.version, c.start)
}

// Ignored is Count for an object that is annotated to get no pass.
func (c *Census) Ignored(service api.Service, clock *Clock) {
	phase := api.PhaseUnmanaged
	if service.GetDeletionTimestamp() != nil {
		phase = api.PhaseTerminating
	}
	*clock = Clock{}
	c.enter(client.ObjectKeyFromObject(service), state{phase, reasonIgnored}, nil)
}

// Missed is Count for a pass that could not read its object, or the config.
func (c *Census) Missed(key types.NamespacedName, err error) {
	if errors.Is(err, kube.ErrUndecodable) {
		c.enter(key, state{api.PhaseProgressing, api.ReasonReconcileError}, nil)
	} else {
		c.enter(key, unobserved, nil)
	}
}

// recorded returns the version of a service, which is empty until one has been applied in full. A
// migrated provider puts none on record, nor did the first release, and then told is false.
func recorded(rec *record.Record) (r runs, told bool) {
	switch {
	case rec == nil:
		return runs{}, true
	case rec.RunsUnrecordedPlan() && rec.Upgrade.State == record.UpgradeIdle:
		return runs{}, false
	default:
		return runs{version: text.Truncate(rec.Upgrade.Applied.Version, maxVersion)}, true
	}
}

// ordered stands in where the record does not tell.
func ordered(service api.Service) runs {
	return runs{version: text.Truncate(service.GetServiceSpec().Version, maxVersion), typed: true}
}

// enter keeps the version if it is given none.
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

// store needs the lock.
func (c *Census) store(key types.NamespacedName, e entry, next class) {
	if handle := unique.Make(next); handle != e.class {
		e.class = handle
		c.notify()
	}
	c.entries[key] = e
}

// lacksVersion reports whether an object exists whose record no pass has read.
func (c *Census) lacksVersion(key types.NamespacedName) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, known := c.entries[key]
	return known && !e.versioned
}

// fillVersion gives way to what a pass has found meanwhile.
func (c *Census) fillVersion(key types.NamespacedName, r runs) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, known := c.entries[key]; known && !e.versioned {
		e.versioned = true
		c.store(key, e, class{e.class.Value().state, r})
	}
}

func (c *Census) forget(key types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
	c.notify()
}

func (c *Census) notify() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}
