package rollout

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
)

const (
	// A fleet that keeps moving gets a new summary each interval, after the first burst.
	interval = 5 * time.Second
	burst    = 10
	// pause lets news gather before a tally, which visits every entry: one order goes through three states.
	pause = time.Second
)

// Survey keeps the summary of a census, and its metrics. A manager runs it on the leader alone.
type Survey struct {
	Provider string
	Census   *Census
	// Platform and Service read live, and only at the start.
	Platform client.Client
	Service  func(context.Context, types.NamespacedName) (api.Service, error)
	Records  record.Records
	// Config returns nil if there is none.
	Config func(context.Context) (api.Config, error)
	// Try is nil for a provider with no plan.
	Try Try
	// OwnCode is set if a migrated provider's code serves some tenants, whatever the plan offers.
	OwnCode bool
	// Announce is called for each new summary, and must not block.
	Announce func()

	latest atomic.Pointer[finding]
}

type finding struct {
	summary Summary
	listed  []string
}

// Summary returns false until the version of every service is known.
func (s *Survey) Summary() (Summary, bool) {
	if latest := s.latest.Load(); latest != nil {
		return latest.summary, true
	}
	return Summary{}, false
}

// Wake says that the config may have changed.
func (s *Survey) Wake() { s.Census.notify() }

// Start runs until ctx ends.
func (s *Survey) Start(ctx context.Context) error {
	if !await(ctx, s.Census.begun) {
		return nil
	}
	for err := s.readRecords(ctx); err != nil; err = s.readRecords(ctx) {
		if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot count the services yet")
		}
		if !await(ctx, time.After(interval)) {
			return nil
		}
	}

	// Registering fails only beside a second leader in this process, whose series will do.
	if gauges := newGauges(s); metrics.Registry.Register(gauges) == nil {
		defer metrics.Registry.Unregister(gauges)
	}
	limiter := flowcontrol.NewTokenBucketRateLimiter(float32(time.Second)/float32(interval), burst)
	var known offer
	for {
		if next := s.take(ctx, &known); ctx.Err() == nil && !reflect.DeepEqual(next, s.latest.Load()) {
			s.latest.Store(next)
			s.Announce()
			_ = limiter.Wait(ctx) // It fails only when ctx ends.
		}
		if !await(ctx, s.Census.changed) || !await(ctx, time.After(pause)) {
			return nil
		}
	}
}

func (s *Survey) take(ctx context.Context, known *offer) *finding {
	cfg, _ := s.Config(ctx) // One that cannot be decoded offers nothing, and its own reconciler logs why.
	known.refresh(ctx, s.Try, cfg, s.Census.specs())
	t := s.Census.tally(known.listed)
	summary := summarize(t, known.listed)
	known.judge(ctx, s.Try, cfg, summary.Versions, func(version string) bool { return !s.OwnCode || t.applied[version] })
	if known.known {
		summary.Generation = known.generation
	}
	if withdrawn, services := summary.Withdrawn(); services > 0 {
		summary.Stranded = s.Census.examples(withdrawn)
	}
	return &finding{summary, known.listed}
}

// await returns false if ctx ends first.
func await[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}
