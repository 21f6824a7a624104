package rollout

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
)

const (
	// After a first burst, a fleet that keeps changing gets one new summary per interval.
	interval = 5 * time.Second
	burst    = 10
	// pause batches changes before a tally, which visits every entry. One install alone passes through three states.
	pause = time.Second
)

// Survey hands out the turns of a rollout, and keeps the summary and the metrics of a Census up to date. It runs only on the leader.
type Survey struct {
	Provider string
	// Build identifies the provider's executable.
	Build  string
	Clock  clock.PassiveClock
	Census *Census
	// Platform and Service read live, and only at the start.
	Platform client.Client
	Service  func(context.Context, types.NamespacedName) (api.Service, error)

	Records record.Records
	// Config returns nil if there is no config.
	Config  func(context.Context) (api.Config, error)
	Configs *record.Configs
	// Try is nil for a provider with no plan. So is Render, which is like Try, but pulls and renders charts.
	Try, Render Try
	// OwnCode is set if a migrated provider's code serves some tenants, whatever the plan offers.
	OwnCode bool
	// Announce is called for each new summary, and must not block.
	Announce func()
	// StartTurns asks for a prompt reconcile of some services, and WakeAll for a reconcile of all.
	StartTurns func([]types.NamespacedName)
	WakeAll    func()

	latest atomic.Pointer[finding]
	// inspect signals a new value in requested.
	inspect              chan struct{}
	requested, inspected atomic.Pointer[inspection]
	// pruned is the rollout for which the earlier configs have been pruned.
	pruned string
}

type finding struct {
	summary   Summary
	listed    []string
	available []api.AvailableVersion
	// retired has the deprecated versions, and whether each is due.
	retired map[string]bool
}

// Available returns what tenants can order. It returns false until that is known.
func (s *Survey) Available() ([]api.AvailableVersion, bool) {
	if latest := s.latest.Load(); latest != nil {
		return slices.Clone(latest.available), true
	}
	return nil, false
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

	var helpers sync.WaitGroup
	defer helpers.Wait()
	s.inspect = make(chan struct{}, 1)
	helpers.Go(func() { s.handOutTurns(ctx) })
	helpers.Go(func() { s.inspectVersions(ctx) })

	// Registering fails only if this process has a second leader, whose series are then used.
	if gauges := newGauges(s); metrics.Registry.Register(gauges) == nil {
		defer metrics.Registry.Unregister(gauges)
	}
	limiter := flowcontrol.NewTokenBucketRateLimiter(float32(time.Second)/float32(interval), burst)
	var known offer
	for {
		if next := s.take(ctx, &known); ctx.Err() == nil && !reflect.DeepEqual(next, s.latest.Load()) {
			before, _ := s.Available()
			s.latest.Store(next)
			if !equality.Semantic.DeepEqual(before, next.available) {
				s.WakeAll()
			}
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
	found := &finding{listed: known.listed}
	if cfg != nil {
		now := s.Clock.Now()
		r := Of(s.Build, cfg, now)
		problems := s.problems(cfg, known, s.Census.provenVersions(r))
		summary.noteProblems(problems, known.wrong)
		if summary.Problem != "" || !known.known || s.inspected.Load().isOf(cfg.GetUID(), cfg.GetGeneration()) {
			summary.Inspected = cfg.GetGeneration()
		}
		working := slices.DeleteFunc(slices.Clone(known.listed), func(version string) bool { return problems[version] != "" })
		if !known.known {
			working = slices.Clone(cfg.GetConfigSpec().OfferedVersions)
		}
		slices.SortStableFunc(working, CompareVersions)
		found.available, found.retired = Available(cfg.GetConfigSpec(), working), map[string]bool{}
		for _, retirement := range cfg.GetConfigSpec().Retirements {
			found.retired[retirement.Version] = !retirement.After.After(now)
		}
		summary.Rollout = s.progress(ctx, r)
	}
	if withdrawn, services := summary.Withdrawn(); services > 0 {
		summary.Stranded = s.Census.examples(withdrawn)
	}
	found.summary = summary
	return found
}

// progress also deletes the earlier configs that no service is planned with, once the rollout is complete.
func (s *Survey) progress(ctx context.Context, r Rollout) Progress {
	p, inUse := s.Census.progress(r)
	if s.Configs == nil || p.Phase != api.RolloutComplete || p.Unseen > 0 || s.pruned == r.ID {
		return p
	}
	if err := s.Configs.Prune(ctx, func(digest string) bool { return inUse[digest] }); err == nil {
		s.pruned = r.ID
	} else if ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot delete the ProviderConfig's earlier revisions")
	}
	return p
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

// readRecords finds the version and the turn of every service at start-up, long before each has been reconciled.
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
		s.Census.fillPlace(key, rec)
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
