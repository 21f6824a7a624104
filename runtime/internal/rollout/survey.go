package rollout

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

const (
	// After a first burst, a fleet that keeps changing gets one new summary per interval.
	interval = 5 * time.Second
	burst    = 10
	// pause batches changes before a tally, which visits every entry. One install alone passes through three states.
	pause = time.Second
)

// Survey keeps the summary and the metrics of a Census up to date. It runs only on the leader.
type Survey struct {
	Provider string
	Census   *Census
	// Platform and Service read live, and only at the start.
	Platform client.Client
	Service  func(context.Context, types.NamespacedName) (api.Service, error)

	Records record.Records
	// Config returns nil if there is no config.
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

func (s *Survey) Wake() { s.Census.notify() }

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

	// Registering fails only if this process has a second leader, whose series are then used.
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
	cfg, _ := s.Config(ctx) // A config that cannot be decoded offers nothing. Its own reconciler logs why.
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

// recordsPerPage is small because a record may hold 1 MiB.
const recordsPerPage = 100

// readRecords finds the version of every service at start-up, long before each has been reconciled.
func (s *Survey) readRecords(ctx context.Context) error {
	var unversioned []types.NamespacedName
	_, err := kube.EachItem(ctx, s.Platform, &corev1.ConfigMapList{}, recordsPerPage, func(configMap *corev1.ConfigMap) error {
		key, ours := s.Records.Owner(configMap)
		if !ours || !s.Census.lacksVersion(key) {
			return nil
		}
		// A record that cannot be read has no version. The service's own reconcile reports the error.
		rec, _ := s.Records.Store(s.Platform, key, record.SnapshotOf(configMap)).Load(ctx)
		s.Census.keepSample(rec)
		if r, known := recorded(rec); known {
			s.Census.fillVersion(key, r)
		} else {
			unversioned = append(unversioned, key)
		}
		return nil
	}, client.MatchingLabels(s.Records.Labels()))
	if err != nil {
		return fmt.Errorf("listing the records: %w", err)
	}
	for _, key := range unversioned {
		if !s.Census.lacksVersion(key) {
			continue
		}
		service, err := s.Service(ctx, key)
		if err == nil {
			s.Census.fillVersion(key, specVersion(service))
		} else if client.IgnoreNotFound(err) != nil && !errors.Is(err, kube.ErrUndecodable) {
			return fmt.Errorf("reading the service object %s: %w", key, err)
		}
	}
	return nil
}

// gauges are computed for each scrape, so that no series outlasts the services that it counts.
type gauges struct {
	survey                                    *Survey
	leader, services, since, blocked, offered *prometheus.Desc
}

func newGauges(s *Survey) *gauges {
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, prometheus.Labels{"provider": s.Provider})
	}
	return &gauges{
		survey:   s,
		leader:   gauge("spr_leader", "1 in the process that serves the tenants, once it has counted them."),
		services: gauge("spr_services", "Service objects, by their phase, the reason of Ready, and the version that they run.", "phase", "reason", "version"),
		since:    gauge("spr_services_since_timestamp_seconds", "Unix time since which the service that has had this phase and reason longest has had them.", "phase", "reason"),
		blocked:  gauge("spr_changes_blocked", "Services whose upgrade is blocked.", "reason"),
		offered:  gauge("spr_version_offered", "1 for a version on offer, and 0 for one that services run and that is not.", "version"),
	}
}

func (g *gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{g.leader, g.services, g.since, g.blocked, g.offered} {
		out <- desc
	}
}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	latest := g.survey.latest.Load()
	if latest == nil {
		return
	}
	set := func(desc *prometheus.Desc, value int64, labels ...string) {
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...); err == nil {
			out <- metric
		}
	}
	set(g.leader, 1)
	t, progressing := g.survey.Census.tally(latest.listed), map[string]int64{}
	for k, n := range t.services {
		set(g.services, n, string(k.phase), k.reason, k.version)
		if k.phase == api.PhaseProgressing {
			progressing[k.reason] += n
		}
	}
	for s, since := range t.since {
		set(g.since, since, string(s.phase), s.reason)
	}
	for _, reason := range status.Reasons(status.BlocksUpgrade) {
		set(g.blocked, progressing[reason], reason)
	}
	for _, v := range latest.summary.Versions {
		if v.Offered != nil && *v.Offered {
			set(g.offered, 1, v.Version)
		} else if v.Offered != nil {
			set(g.offered, 0, v.Version)
		}
	}
}
