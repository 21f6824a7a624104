package report

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/inventory"
)

// The labels avoid "namespace" and "name", which Prometheus takes for the pod's own.
var (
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
)

// Metrics are those of the provider with this name. The gauges have series only
// for service objects that are blocked.
type Metrics string

// CountCheck counts one check for user resources.
func (m Metrics) CountCheck(verdict guard.Verdict) {
	checksTotal.WithLabelValues(string(m), verdict.String()).Inc()
}

func (m Metrics) update(key types.NamespacedName, block inventory.Block, blockers []api.Blocker) {
	for _, reason := range blockingReasons {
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

// Clear removes every series of the gauges.
func (m Metrics) Clear() {
	ours := prometheus.Labels{"provider": string(m)}
	blockedSince.DeletePartialMatch(ours)
	blockerCount.DeletePartialMatch(ours)
}
