package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// chartNamespace is where a generated provider named bench installs its release, which is also named bench.
const chartNamespace = "bench-system"

// findChart returns the absolute path of the chart to measure.
func findChart(b *testing.B) string {
	if _, err := exec.LookPath("helm"); err != nil {
		b.Skip("helm is not on the PATH")
	}
	chart := os.Getenv("SPR_BENCH_CHART")
	if shared := os.Getenv("SPR_SHARED"); chart == "" && shared != "" {
		if found, _ := filepath.Glob(filepath.Join(shared, "charts", "keda*")); len(found) > 0 {
			chart = found[0]
		}
	}
	if chart == "" {
		b.Skip("SPR_BENCH_CHART names no chart, and SPR_SHARED has no charts/keda")
	}
	chart, err := filepath.Abs(chart)
	must(b, err)
	return chart
}

// requireChange fails if the values have no effect on the chart, because the benchmark would then measure no change.
func requireChange(b *testing.B, chart, valuesFile string) {
	before, err := exec.CommandContext(b.Context(), "helm", "template", "bench", chart).Output()
	must(b, err)
	after, err := exec.CommandContext(b.Context(), "helm", "template", "bench", chart, "--values", valuesFile).Output()
	must(b, err)
	if bytes.Equal(before, after) {
		b.Fatal("the values do not change what the chart renders; set SPR_BENCH_VALUES to JSON that does")
	}
}

// stepSamples are the measurements of one step under one tool.
type stepSamples struct {
	times    []time.Duration
	requests float64
}

func (w *world) measure(samples *stepSamples, step func()) {
	time.Sleep(2 * time.Second) // The API server and the controller manager catch up with the last step's CRDs.
	samples.requests += w.servedDuring(func() {
		start := time.Now()
		step()
		samples.times = append(samples.times, time.Since(start))
	}).requests
}

// BenchmarkBesideHelm installs a chart, changes one value and removes it, by turns under `helm --wait` and under a provider.
// SPR_BENCH_CHART names the chart. SPR_BENCH_VALUES is the change as JSON, and its default fits KEDA's chart.
func BenchmarkBesideHelm(b *testing.B) {
	const rounds = 5
	chart, project := findChart(b), b.TempDir()
	values, valuesFile := cmp.Or(os.Getenv("SPR_BENCH_VALUES"), `{"operator":{"replicaCount":2}}`), filepath.Join(b.TempDir(), "values.json")
	must(b, os.WriteFile(valuesFile, []byte(values), 0o600))
	requireChange(b, chart, valuesFile)
	run(b, project, buildSpr(b), "init", "bench", "--dir", ".", "--chart", chart)
	run(b, project, "make", "build")
	embedded, err := os.ReadDir(filepath.Join(project, "charts"))
	must(b, err)

	w := newWorldFor(b, project, rounds+1)
	w.configure(fmt.Sprintf(`{"versions":[{"version":"a","chartVersion":%[1]q},{"version":"b","chartVersion":%[1]q,"helmValues":%s}]}`, embedded[0].Name(), values))
	p := w.start()
	must(b, os.WriteFile(filepath.Join(project, "controlplane"), p.ControlPlane.Kubeconfig, 0o600))
	b.Setenv("KUBECACHEDIR", b.TempDir())
	helm := func(args ...string) {
		run(b, project, "helm", append(args, "--wait", "--kubeconfig=controlplane", "--namespace="+chartNamespace)...)
	}

	type story struct{ install, change, remove stepSamples }
	var underHelm, underSpr story
	for round := range rounds + 1 {
		if round == 1 {
			underHelm, underSpr = story{}, story{} // The first round fills the caches, and creates the namespace.
		}
		p.measure(&underHelm.install, func() { helm("install", "bench", chart, "--create-namespace") })
		p.measure(&underHelm.change, func() { helm("upgrade", "bench", chart, "--values", valuesFile) })
		p.measure(&underHelm.remove, func() { helm("uninstall", "bench") })

		name := tenant(round)
		p.measure(&underSpr.install, func() {
			must(b, p.order(name, "a"))
			p.await(name, ready)
		})
		p.measure(&underSpr.change, func() { p.change(name, "b") })
		p.measure(&underSpr.remove, func() {
			must(b, p.cancel(name))
			p.await(name, gone)
		})
	}
	report := func(step string, spr, helm stepSamples) {
		sprTime, helmTime := percentile(spr.times, 50).Seconds(), percentile(helm.times, 50).Seconds()
		b.ReportMetric(sprTime, step+"-spr-s")
		b.ReportMetric(helmTime, step+"-helm-s")
		b.ReportMetric(sprTime/helmTime, step+"-ratio")
		b.ReportMetric(spr.requests/rounds, step+"-spr-requests")
		b.ReportMetric(helm.requests/rounds, step+"-helm-requests")
	}
	report("install", underSpr.install, underHelm.install)
	report("change", underSpr.change, underHelm.change)
	report("remove", underSpr.remove, underHelm.remove)
}
