package main

import (
	"context"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// faultyTool deletes a claim in place of the upgrade, and leaves a ConfigMap behind.
type faultyTool struct {
	tool
	client client.Client
}

func (f faultyTool) upgrade(ctx context.Context, r release) error {
	return f.client.Delete(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "data"}})
}

func (f faultyTool) remove(ctx context.Context, r release) error {
	if err := f.client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "forgotten"}}); err != nil {
		return err
	}
	return f.tool.remove(ctx, r)
}

func TestTheChartsInTestdata(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs API servers")
	}
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on the PATH")
	}
	g, ctx := NewWithT(t), t.Context()
	charts, err := findCharts("testdata", regexp.MustCompile(""))
	g.Expect(err).NotTo(HaveOccurred())
	r, err := startRunner(ctx, options{dir: "testdata", parallel: 2, timeout: 3 * time.Minute})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(r.stop()).To(Succeed()) })

	rows, err := r.compareAll(ctx, charts, io.Discard)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(rows[2].chart).To(Equal("passing"), "a chart with a CRD runs after the others")
	passing := rows[2]

	var out strings.Builder
	g.Expect(report(&out, rows)).To(MatchError("spr breaks the rule for 1 of 3 charts"), out.String)
	printed := regexp.MustCompile(` +`).ReplaceAllString(out.String(), " ")
	for _, line := range []string{
		`invalid failed - - failed - - \d+ ok`,
		`passing ok 1 changed 1 left ok ok ok \d+ ok`,
		`rotating ok 1 changed ok ok 1 changed ok \d+ BROKEN`,
		`Helm 2 2 2 2 1`,
		`spr 2 2 2 1 0`,
		` invalid: Helm's install: .*100000.*`,
		` invalid: spr's install: ResourcesFailed: .*100000.*`,
		` rotating: the upgrade changed Secret values: login/password`,
	} {
		g.Expect(printed).To(MatchRegexp(`(?m)^` + line + `$`))
	}

	// The same chart must fail under a tool that has faults.
	rel := release{testChart: charts[1], namespace: "faulty-" + charts[1].release, exclusive: true}
	passing.spr, err = r.cluster.runStory(ctx, faultyTool{r.helm, r.cluster.client}, rel, r.opts.timeout)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(passing.spr.lostData).To(ConsistOf("persistentvolumeclaims/data"))
	g.Expect(passing.violations()).To(ConsistOf(
		"the new values reached 0 workloads, and 1 under Helm",
		"the deletion left: configmaps/forgotten, customresourcedefinitions/notes.passing.example.com",
	))
}

func TestSelectingChartsKeepsTheirReleaseNames(t *testing.T) {
	g := NewWithT(t)
	all, err := findCharts("testdata", regexp.MustCompile(""))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(findCharts("testdata", regexp.MustCompile("^rot"))).To(Equal(all[2:]))
	_, err = findCharts("testdata", regexp.MustCompile("absent"))
	g.Expect(err).To(MatchError(`testdata has no chart whose name matches "absent"`))
}
