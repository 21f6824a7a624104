package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/landscape"
)

// runner has the landscape and the provider that all charts share.
type runner struct {
	opts    options
	cluster *cluster
	helm    helmTool
	spr     sprTool
	stops   []func() error
}

func startRunner(ctx context.Context, opts options) (*runner, error) {
	if _, err := exec.LookPath("helm"); err != nil {
		return nil, errors.New("helm is not on the PATH")
	}
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	r := &runner{opts: opts}
	if err := r.start(ctx); err != nil {
		return nil, errors.Join(err, r.stop())
	}
	return r, nil
}

func (r *runner) start(ctx context.Context) error {
	charts, err := filepath.Abs(r.opts.dir)
	if err != nil {
		return err
	}
	home, err := os.MkdirTemp("", "spr-corpus-")
	if err != nil {
		return err
	}
	r.stops = append(r.stops, func() error { return os.RemoveAll(home) })
	l, err := landscape.Start(ctx, landscape.Options{})
	if err != nil {
		return err
	}
	r.stops = append(r.stops, l.Stop)
	// A provider looks for its charts in a folder named charts.
	if err := errors.Join(os.Symlink(charts, filepath.Join(home, "charts")), os.WriteFile(filepath.Join(home, "kubeconfig"), l.ControlPlane.Kubeconfig, 0o600)); err != nil {
		return err
	}
	stopProvider, err := startProvider(ctx, l, os.DirFS(home))
	if err != nil {
		return err
	}
	r.stops = append(r.stops, stopProvider)
	onboarding, err := newClient(l.Onboarding)
	if err != nil {
		return err
	}
	r.helm = helmTool{home: home, timeout: r.opts.timeout}
	r.spr = sprTool{landscape: l, onboarding: onboarding, timeout: r.opts.timeout}
	r.cluster, err = connect(l.ControlPlane)
	return err
}

func (r *runner) stop() error {
	var errs []error
	for _, stop := range slices.Backward(r.stops) {
		errs = append(errs, stop())
	}
	return errors.Join(errs...)
}

// compareAll runs the charts that can share the cluster a few at a time, and then the others one by one. After an error
// it returns the charts that have finished.
func (r *runner) compareAll(ctx context.Context, charts []testChart, progress io.Writer) ([]comparison, error) {
	var (
		mu        sync.Mutex
		rows      []comparison
		exclusive []release
	)
	compare := func(ctx context.Context, rel release) error {
		row, err := r.compare(ctx, rel)
		if err != nil {
			return fmt.Errorf("%s: %w", rel.name, err)
		}
		mu.Lock()
		defer mu.Unlock()
		rows = append(rows, row)
		fmt.Fprintf(progress, "%d/%d %s: %.0f s, %d violations\n", len(rows), len(charts), row.chart, row.took.Seconds(), len(row.violations()))
		return nil
	}
	shared, sharedCtx := errgroup.WithContext(ctx)
	shared.SetLimit(r.opts.parallel)
	for _, chart := range charts {
		shared.Go(func() error {
			rel := r.prepare(sharedCtx, chart)
			if !rel.exclusive {
				return compare(sharedCtx, rel)
			}
			mu.Lock()
			defer mu.Unlock()
			exclusive = append(exclusive, rel)
			return nil
		})
	}
	if err := shared.Wait(); err != nil {
		return rows, err
	}
	for _, rel := range exclusive {
		if err := compare(ctx, rel); err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// prepare chooses the change of values, and whether the chart needs the cluster for itself. A chart that cannot be
// loaded or rendered here still runs, so that both tools report on it.
func (r *runner) prepare(ctx context.Context, chart testChart) release {
	rel := release{testChart: chart, namespace: "helm-" + chart.release}
	var loadErr error
	rel.changedValues, loadErr = changeFor(chart.path)
	rendered, err := r.helm.template(ctx, rel, r.cluster.version)
	rel.exclusive = loadErr != nil || err != nil || r.cluster.needsExclusiveCluster(rel, rendered)
	return rel
}

// compare runs the story under Helm and then under spr. Each has a new namespace, because deleting one is slow.
func (r *runner) compare(ctx context.Context, rel release) (comparison, error) {
	start := time.Now()
	underHelm, err := r.cluster.runStory(ctx, r.helm, rel, r.opts.timeout)
	if err != nil {
		return comparison{}, err
	}
	spr := r.spr
	spr.underHelm = underHelm
	rel.namespace = "spr-" + rel.release
	underSpr, err := r.cluster.runStory(ctx, spr, rel, r.opts.timeout)
	return comparison{chart: rel.name, helm: underHelm, spr: underSpr, took: time.Since(start)}, err
}
