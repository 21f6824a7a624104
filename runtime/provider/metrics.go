package provider

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/spr/spr/runtime/api"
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

// gauges has series only for the service objects that are blocked.
type gauges struct{ provider string }

func (g gauges) update(key types.NamespacedName, status api.ServiceStatus) {
	is := meta.FindStatusCondition(status.Conditions, api.ConditionDeletionBlocked)
	if is == nil || is.Status != metav1.ConditionTrue {
		g.clear(key)
		return
	}
	for _, reason := range blockingReasons {
		if reason != is.Reason {
			blockedSince.DeleteLabelValues(g.provider, key.Namespace, key.Name, reason)
		}
	}
	var count int64
	for _, blocker := range status.Blockers {
		count += blocker.Count
	}
	blockedSince.WithLabelValues(g.provider, key.Namespace, key.Name, is.Reason).Set(float64(is.LastTransitionTime.Unix()))
	blockerCount.WithLabelValues(g.provider, key.Namespace, key.Name).Set(float64(count))
}

func (g gauges) clear(key types.NamespacedName) {
	clearSeries(prometheus.Labels{"provider": g.provider, "service_namespace": key.Namespace, "service_name": key.Name})
}

func (g gauges) clearAll() { clearSeries(prometheus.Labels{"provider": g.provider}) }

func clearSeries(labels prometheus.Labels) {
	blockedSince.DeletePartialMatch(labels)
	blockerCount.DeletePartialMatch(labels)
}
