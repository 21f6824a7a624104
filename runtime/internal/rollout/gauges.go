package rollout

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status"
)

// gauges are computed for each scrape, so that no series outlasts the services that it counts.
type gauges struct {
	survey                                    *Survey
	leader, services, since, blocked, offered *prometheus.Desc
	retired, invalid, phase, progress         *prometheus.Desc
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
		retired:  gauge("spr_version_retired", "0 for a deprecated version, and 1 once its retirement is due.", "version"),
		invalid:  gauge("spr_config_invalid", "1 if the ProviderConfig offers a version that cannot be installed, or names one that is not on offer."),
		phase:    gauge("spr_rollout_phase", "1 for the phase of the latest rollout, and 0 for the others.", "phase"),
		progress: gauge("spr_rollout_services", "Services, by their state in the latest rollout.", "state"),
	}
}

func (g *gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{g.leader, g.services, g.since, g.blocked, g.offered, g.retired, g.invalid, g.phase, g.progress} {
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
		if v.Offered != nil && v.Problem == "" {
			set(g.offered, oneIf(*v.Offered), v.Version)
		}
	}
	for version, due := range latest.retired {
		set(g.retired, oneIf(due), version)
	}
	set(g.invalid, oneIf(latest.summary.Problem != ""))
	p := latest.summary.Rollout
	if p.Revision == "" {
		return
	}
	for _, phase := range []api.RolloutPhase{api.RolloutProgressing, api.RolloutPaused, api.RolloutHalted, api.RolloutComplete} {
		set(g.phase, oneIf(phase == p.Phase), string(phase))
	}
	for state, n := range map[string]int64{
		"updated": p.Updated, "pending": p.InWindow, "waiting_for_window": p.Pending - p.InWindow, "blocked": p.Blocked, "failed": p.Failed, "skipped": p.Skipped,
	} {
		set(g.progress, n, state)
	}
}

func oneIf(is bool) int64 {
	if is {
		return 1
	}
	return 0
}
