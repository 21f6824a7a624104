package guard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
)

const (
	maxExamples = 5
	// The first page is small because it is often all that is needed: it holds
	// the examples, and the server counts the rest.
	firstPageSize = 20
	pageSize      = 500
	concurrency   = 16
)

// Check looks for the user resources in scope. It reads metadata only, a page at
// a time and never from a cache. What goes wrong is part of the result.
func (g *Guard) Check(ctx context.Context, scope Scope) Result {
	if err := scope.Validate(); err != nil {
		return Result{Failures: []Failure{{What: "anything", Err: err}}}
	}
	defs, failures := g.resolve(ctx, scope)
	result := Result{Failures: failures}
	counts, errs := inParallel(defs, func(def definition) (tally, error) {
		return g.count(ctx, def, scope.filterFor(def.kind, def.crd))
	})
	for i, t := range counts {
		if errs[i] != nil {
			result.Failures = append(result.Failures, Failure{What: defs[i].kind.Kind, Err: errs[i]})
		} else if t.blocker.Count > 0 {
			result.tallies = append(result.tallies, t)
		}
	}
	slices.SortFunc(result.tallies, func(a, b tally) int {
		return cmp.Or(cmp.Compare(b.blocker.Count, a.blocker.Count), cmp.Compare(a.blocker.Kind, b.blocker.Kind), cmp.Compare(a.blocker.Group, b.blocker.Group))
	})
	for _, t := range result.tallies {
		result.Blockers = append(result.Blockers, t.blocker)
	}
	result.at = time.Now()
	return result
}

// tally is the count for one kind, and what a watch needs to follow it.
type tally struct {
	definition
	filter          filter
	blocker         api.Blocker
	resourceVersion string
}

func (g *Guard) count(ctx context.Context, def definition, f filter) (tally, error) {
	t := tally{definition: def, filter: f, blocker: api.Blocker{Group: def.kind.Group, Kind: def.kind.Kind}}
	if def.unborn || f.none() {
		return t, nil
	}
	if def.resource.Version == "" {
		return t, errNotServed
	}
	options := metav1.ListOptions{Limit: firstPageSize, LabelSelector: f.serverSide()}
	for {
		page, err := g.metadata.Resource(def.resource).List(ctx, options)
		if apierrors.IsNotFound(err) && def.crd != "" {
			// "Not found" means "none" only if the CRD itself has just gone.
			if live, err := g.lookup(ctx, def.crd); err == nil && live == nil {
				return tally{}, nil
			}
		}
		if err != nil {
			return t, err
		}
		t.resourceVersion = page.ResourceVersion
		for i := range page.Items {
			t.add(&page.Items[i])
		}
		if page.RemainingItemCount != nil && f.all() && t.blocker.Count > 0 {
			t.blocker.Count += *page.RemainingItemCount
			break
		}
		if page.Continue == "" {
			break
		}
		options.Continue, options.Limit = page.Continue, pageSize
	}
	slices.SortFunc(t.blocker.Examples, func(a, b api.Example) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return t, nil
}

func (t *tally) add(obj metav1.Object) {
	if !t.filter.blocks(obj) {
		return
	}
	t.blocker.Count++
	if t.blocker.Count <= maxExamples {
		t.blocker.Examples = append(t.blocker.Examples, example(obj))
	}
}

func example(obj metav1.Object) api.Example {
	e := api.Example{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	if obj.GetDeletionTimestamp() != nil {
		finalizers := slices.Sorted(slices.Values(obj.GetFinalizers()))
		e.Finalizers = finalizers[:min(len(finalizers), maxExamples)]
	}
	return e
}

// inParallel calls do for every input, and returns the outcomes in input order.
func inParallel[In, Out any](inputs []In, do func(In) (Out, error)) ([]Out, []error) {
	outputs, errs := make([]Out, len(inputs)), make([]error, len(inputs))
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, input := range inputs {
		group.Go(func() error {
			outputs[i], errs[i] = do(input)
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs: one failure must not hide the other outcomes.
	return outputs, errs
}
