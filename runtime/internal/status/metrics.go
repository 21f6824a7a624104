package status

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/record"
)

// The labels avoid "namespace" and "name", which Prometheus takes for the pod's own.
var (
	buildInfo = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "spr_build_info",
		Help: "Always 1. The labels have the versions of the provider and of its runtime.",
	}, []string{"provider", "version", "runtime_version"})

	blockedSince = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "spr_deletion_blocked_since_timestamp_seconds",
		Help: "Unix time since which the deletion of a service object has been blocked for this reason.",
	}, []string{"provider", "service_namespace", "service_name", "reason"})

	blockerCount = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "spr_deletion_blockers",
		Help: "User resources that block the deletion of a service object.",
	}, []string{"provider", "service_namespace", "service_name"})

	checksTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "spr_user_resource_checks_total",
		Help: "Checks for user resources, by verdict: clear, blocked or unknown.",
	}, []string{"provider", "verdict"})

	hookFailures = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "spr_hook_failures_total",
		Help: "Runs of a hook that failed, by a Helm hook's event or the name of the author's hook.",
	}, []string{"provider", "hook"})

	hookFailing = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "spr_helm_hook_failed_attempts",
		Help: "Failed attempts of the Helm hook that a service is waiting for, until that hook succeeds.",
	}, []string{"provider", "service_namespace", "service_name"})
	driftRepairs = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "spr_drift_repairs_total",
		Help: "Objects that were put back after someone had changed or removed them.",
	}, []string{"provider"})

	timeToReady = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "spr_time_to_ready_seconds",
		Help:    "How long a service took to become Ready, by cause: install, upgrade or recovery.",
		Buckets: []float64{1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600},
	}, []string{"provider", "cause"})
)

// WaitCause is why a service had to become Ready.
type WaitCause string

// Recovery is any wait other than a first install or an upgrade to another version.
const (
	Install  WaitCause = "install"
	Upgrade  WaitCause = "upgrade"
	Recovery WaitCause = "recovery"
)

// Metrics is the provider's name, as a label for its metrics. The gauges have series only for blocked service objects.
type Metrics string

func (m Metrics) CountCheck(verdict guard.Verdict) {
	checksTotal.WithLabelValues(string(m), verdict.String()).Inc()
}

// Begin creates the series with the value zero, because increase() would otherwise miss their first increment.
func (m Metrics) Begin(version, runtimeVersion string) {
	buildInfo.WithLabelValues(string(m), version, runtimeVersion).Set(1)
	driftRepairs.WithLabelValues(string(m))
	for _, cause := range []WaitCause{Install, Upgrade, Recovery} {
		timeToReady.WithLabelValues(string(m), string(cause))
	}
	for _, event := range objects.HookEvents {
		hookFailures.WithLabelValues(string(m), string(event))
	}
}

func (m Metrics) CountHookFailure(hook string) { hookFailures.WithLabelValues(string(m), hook).Inc() }

func (m Metrics) CountRepairs(outcomes []objects.Outcome) {
	for _, o := range outcomes {
		if o.Repaired != "" && o.Replaced == "" {
			driftRepairs.WithLabelValues(string(m)).Inc()
		}
	}
}

func (m Metrics) TimeToReady(cause WaitCause, took time.Duration) {
	timeToReady.WithLabelValues(string(m), string(cause)).Observe(took.Seconds())
}

func (m Metrics) update(key types.NamespacedName, block record.Block, blockers []api.Blocker) {
	for _, reason := range Reasons(BlocksDeletion) {
		if reason != block.Reason {
			blockedSince.DeleteLabelValues(string(m), key.Namespace, key.Name, reason)
		}
	}
	if block.Reason == "" {
		blockerCount.DeleteLabelValues(string(m), key.Namespace, key.Name)
		return
	}
	var count int64
	for _, blocker := range blockers {
		count += blocker.Count
	}
	blockedSince.WithLabelValues(string(m), key.Namespace, key.Name, block.Reason).Set(float64(block.Since.Unix()))
	blockerCount.WithLabelValues(string(m), key.Namespace, key.Name).Set(float64(count))
}

// showFailingHook takes the failures from the record, so that neither a restart nor a slow attempt hides them.
func (m Metrics) showFailingHook(key types.NamespacedName, rec *record.Record) {
	if failures := max(rec.Upgrade.Hooks.Attempt.Failures, rec.Teardown.DeleteHooks.Attempt.Failures); failures > 0 {
		hookFailing.WithLabelValues(string(m), key.Namespace, key.Name).Set(float64(failures))
	} else {
		hookFailing.DeleteLabelValues(string(m), key.Namespace, key.Name)
	}
}

// Clear removes every series of the gauges.
func (m Metrics) Clear() {
	ours := prometheus.Labels{"provider": string(m)}
	buildInfo.DeletePartialMatch(ours)
	blockedSince.DeletePartialMatch(ours)
	blockerCount.DeletePartialMatch(ours)
	hookFailing.DeletePartialMatch(ours)
}
