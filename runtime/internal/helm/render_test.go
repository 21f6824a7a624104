package helm

import (
	"bufio"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/lru"

	"github.com/spr/spr/runtime/manifest"
)

const (
	chartYAML = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	endless   = "{{ range 100000000000000 }}{{ end }}"
	lookup    = `data: {found: {{ (lookup "v1" "Secret" "ns" "db").data.password }}, missing: "{{ lookup "v1" "Secret" "ns" "no" | len }}"}`
)

// Other packages may print as they are initialised, in a child too.
var _, _ = fmt.Print(strings.Repeat("noise", strings.Count(strings.Join(os.Args, " "), childArgument)))

// chartWith is a chart of one ConfigMap, whose template ends with text.
func chartWith(text string, more ...manifest.File) job {
	return job{Name: "shop", Namespace: "default", Files: append(more,
		manifest.File{Name: "Chart.yaml", Data: []byte(chartYAML)},
		manifest.File{Name: "templates/a.yaml", Data: []byte(configMap + text)})}
}

// newScheduler has one slot in each lane, and a clock that stands still.
func newScheduler(light, heavy time.Duration) *scheduler {
	return &scheduler{
		light:    lane{limits{light, 64 << 20}, make(chan struct{}, 1)},
		heavy:    lane{limits{heavy, 256 << 20}, make(chan struct{}, 1)},
		patience: 10 * time.Millisecond, known: lru.New(10), clock: clocktesting.NewFakePassiveClock(time.Now()),
	}
}

func failureOf(ctx context.Context, s *scheduler, j job, cluster *rest.Config) error {
	if cluster != nil {
		j.Cluster = &features{Version: assumedKubernetes}
	}
	_, err := s.render(ctx, j, cluster)
	return err
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for limits to be reached")
	}
}

// serveCluster answers under a path and only to its token. It calls before on each request for a Secret.
func serveCluster(t *testing.T, before func(*http.Request)) *rest.Config {
	answers := map[string]string{
		"/version":                         `{"gitVersion": "v1.34.1-gke.7"}`,
		"/api":                             `{"versions": ["v1"]}`,
		"/apis":                            `{}`,
		"/api/v1":                          `{"groupVersion": "v1", "resources": [{"name": "secrets", "kind": "Secret", "namespaced": true}]}`,
		"/api/v1/namespaces/ns/secrets/db": `{"apiVersion": "v1", "kind": "Secret", "data": {"password": "c2VzYW1l"}}`,
	}
	server := httptest.NewTLSServer(http.StripPrefix("/tenant", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/secrets/") {
			before(r)
		}
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Header.Get("Authorization") != "Bearer token", strings.HasSuffix(r.URL.Path, "/denied"):
			w.WriteHeader(http.StatusForbidden)
		case answers[r.URL.Path] == "":
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = io.WriteString(w, answers[r.URL.Path])
		}
	})))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL + "/tenant", BearerToken: "token", WrapTransport: func(http.RoundTripper) http.RoundTripper { return server.Client().Transport }}
}

func TestARunawayChartFailsAloneAndSaysWhy(t *testing.T) {
	skipIfShort(t)
	for name, c := range map[string]struct{ template, want string }{
		"a huge count":              {"{{ range until 2000000000 }}{{ end }}", "memory limit of 256 MiB"},
		"one huge allocation":       {`{{ repeat 2000000000 "x" | len }}`, "memory limit of 256 MiB"},
		"a text that doubles":       {`{{ $s := "x" }}{{ range 40 }}{{ $s = print $s $s }}{{ end }}`, "memory limit of 256 MiB"},
		"a recursive tpl":           {`{{ tpl "{{ tpl .t . }}" (dict "t" "{{ tpl .t . }}") }}`, "(memory|stack) limit .* recursive tpl"},
		"a value that holds itself": {`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ $d }}`, "recurse too deeply"},
		"a recursive include":       {`{{ define "x" }}{{ include "x" . }}{{ end }}{{ include "x" . }}`, "nested reference name: x"},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := NewWithT(t), newScheduler(time.Minute, time.Minute)
			g.Expect(failureOf(t.Context(), s, chartWith(c.template), nil)).To(MatchError(MatchRegexp(c.want)))
			g.Expect(failureOf(t.Context(), s, chartWith(""), nil)).To(Succeed())
		})
	}
}

func TestAnEndlessChartIsKilledAndRetriedWithBackoff(t *testing.T) {
	g, s := NewWithT(t), newScheduler(time.Millisecond, 300*time.Millisecond)
	now := s.clock.(*clocktesting.FakePassiveClock)
	// The time limit in the message shows which attempt failed.
	after := func(pause, limit time.Duration) error {
		now.SetTime(now.Now().Add(pause))
		s.heavy.time = limit
		return failureOf(t.Context(), s, chartWith(endless), nil)
	}
	g.Expect(after(0, 300*time.Millisecond)).To(MatchError(ContainSubstring("time limit of 300ms")))
	g.Expect(after(59*time.Second, time.Millisecond)).To(MatchError(ContainSubstring("of 300ms")))
	g.Expect(after(time.Second, 2*time.Millisecond)).To(MatchError(ContainSubstring("of 2ms")))
	g.Expect(after(119*time.Second, 3*time.Millisecond)).To(MatchError(ContainSubstring("of 2ms")))
	g.Expect(after(time.Second, 4*time.Millisecond)).To(MatchError(ContainSubstring("of 4ms")))

	changed := chartWith(endless)
	changed.Values, s.heavy.time = []byte("a: 1"), 5*time.Millisecond
	g.Expect(failureOf(t.Context(), s, changed, nil)).To(MatchError(ContainSubstring("of 5ms")), "other values are tried at once")
}

func TestAChartThatOutgrowsTheLightLaneStillRenders(t *testing.T) {
	g, s := NewWithT(t), newScheduler(time.Minute, time.Minute)
	j := chartWith(`{{ $kept := list }}{{ range 150 }}{{ $kept = append $kept (repeat 1000000 "x") }}{{ end }}`)
	g.Expect(s.light.render(t.Context(), t.Context(), j, nil)).Error().To(MatchError(ContainSubstring("memory limit of 64 MiB")))
	g.Expect(failureOf(t.Context(), s, j, nil)).To(Succeed())
}

func TestARunawayHoldsUpOnlyOtherHeavyRenders(t *testing.T) {
	skipIfShort(t)
	g, s := NewWithT(t), newScheduler(2*time.Second, time.Minute)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- failureOf(ctx, s, chartWith(endless), nil) }()
	g.Eventually(s.heavy.slots, time.Minute).Should(HaveLen(1))

	g.Expect(failureOf(t.Context(), s, chartWith(""), nil)).To(Succeed())
	g.Expect(failureOf(t.Context(), s, chartWith(`{{ repeat 2000000000 "x" | len }}`), nil)).To(MatchError(errBusy))
	cancel()
	g.Expect(<-ended).To(MatchError(context.Canceled))
	g.Expect(s.heavy.slots).To(BeEmpty())
}

func TestASlowClusterCausesNoBackoff(t *testing.T) {
	skipIfShort(t)
	g, s := NewWithT(t), newScheduler(time.Millisecond, 3*time.Second)
	var answers atomic.Bool
	cluster := serveCluster(t, func(r *http.Request) {
		if !answers.Load() {
			<-r.Context().Done()
		}
	})
	g.Expect(failureOf(t.Context(), s, chartWith(lookup), cluster)).To(MatchError(ContainSubstring("the ControlPlane did not answer")))
	answers.Store(true)
	g.Expect(failureOf(t.Context(), s, chartWith(lookup), cluster)).To(Succeed())
}

type countingLimiter struct {
	flowcontrol.RateLimiter
	waits atomic.Int32
}

func (l *countingLimiter) Wait(context.Context) error {
	l.waits.Add(1)
	return nil
}

func TestLookupsAndCapabilitiesComeThroughTheProvidersConnection(t *testing.T) {
	g, limiter := NewWithT(t), &countingLimiter{}
	var waitsAtLookup []int32
	cluster := serveCluster(t, func(*http.Request) { waitsAtLookup = append(waitsAtLookup, limiter.waits.Load()) })
	cluster.RateLimiter = limiter
	chart := Chart{Files: chartWith(lookup + `
version: {{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.KubeVersion.String }}
apis: {{ .Capabilities.APIVersions | toJson }}`).Files}
	objs, err := chart.Render(t.Context(), Release{Name: "shop", Namespace: "default", Cluster: cluster})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(objs).To(ConsistOf(HaveField("Object", And(
		HaveKeyWithValue("data", map[string]any{"found": "c2VzYW1l", "missing": "0"}),
		HaveKeyWithValue("version", "v1.34.1-gke.7 v1.34.1"),
		HaveKeyWithValue("apis", []any{"v1", "v1/Secret"})))))
	g.Expect(waitsAtLookup[1]).To(BeNumerically(">", waitsAtLookup[0]))

	g.Expect(failureOf(t.Context(), renders, chartWith(`{{ lookup "v1" "Secret" "ns" "denied" }}`), cluster)).To(MatchError(ContainSubstring("error calling lookup")))
}

func TestAChildRendersWhatHelmDoesInProcess(t *testing.T) {
	g := NewWithT(t)
	j := chartWith(`spec: {big: 9007199254740993, half: 0.5, none: null, empty: {}, list: [], text: "<größe>\0", v: {{ .Values.v }}, kube: {{ .Capabilities.KubeVersion }}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {helm.sh/hook: test}}}`,
		manifest.File{Name: "crds/a.yaml", Data: []byte("{apiVersion: v1, kind: Thing, metadata: {name: t}}")})
	j.Values = []byte("v: 7")
	want, err := j.template(nil)
	g.Expect(want, err).To(HaveLen(2))
	got, err := renders.render(t.Context(), j, nil)
	g.Expect(got, err).To(Equal(want))
}

// However a parent dies, the system closes its end of the child's input.
func TestAChildDoesNotOutliveItsParent(t *testing.T) {
	g := NewWithT(t)
	self, err := executable()
	g.Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	child := exec.CommandContext(ctx, self, childArgument)
	in, _ := child.StdinPipe()
	out, _ := child.StdoutPipe()
	g.Expect(child.Start()).To(Succeed())
	g.Expect(bufio.NewReader(out).ReadString('\n')).To(Equal("noise" + greeting))
	g.Expect(gob.NewEncoder(in).Encode(renderRequest{Job: chartWith(endless), Memory: 1 << 30})).To(Succeed())
	g.Expect(in.Close()).To(Succeed())
	g.Expect(child.Wait()).To(MatchError("exit status 1"))
}

func BenchmarkRender(b *testing.B) {
	for _, objects := range []int{5, 50, 1000} {
		j := chartWith(fmt.Sprintf(`{{ range until %d }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $.Release.Name }}-{{ . }}}
data: {{- toYaml $.Values | nindent 2 }}
{{ end }}`, objects-1))
		for i := range 40 {
			j.Values = fmt.Appendf(j.Values, "key%d: some text that is about as long as a setting\n", i)
		}
		b.Run(fmt.Sprintf("objects=%d/in-process", objects), func(b *testing.B) {
			for b.Loop() {
				if _, err := j.template(nil); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprintf("objects=%d/child", objects), func(b *testing.B) {
			for b.Loop() {
				if err := failureOf(b.Context(), renders, j, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
