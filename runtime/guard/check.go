package guard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"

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

// Check looks for the user resources in scope. It reads only metadata, a page at a time and never from a cache. Errors are
// returned in the result's Failures.
func (g *Guard) Check(ctx context.Context, scope Scope) Result {
	if err := scope.Validate(); err != nil {
		return Result{Failures: []Failure{{What: "anything", Err: err}}}
	}
	defs, failures := g.resolve(ctx, scope)
	result := Result{Failures: failures}
	counts, errs := inParallel(defs, func(def definition) (tally, error) {
		return g.count(ctx, def, scope)
	})
	for i, t := range counts {
		if errs[i] != nil {
			result.Failures = append(result.Failures, Failure{What: defs[i].kind.Kind, Err: errs[i]})
			continue
		}
		if t.unjudged != nil {
			result.Failures = append(result.Failures, Failure{What: defs[i].kind.Kind, Err: t.unjudged})
		}
		if t.blocker.Count > 0 {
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
	// owners are the owners of the dependents, and exampleOwners are the owners of each example.
	owners        sets.Set[ownership]
	exampleOwners map[types.UID][]metav1.OwnerReference
	// unjudged is the first error of Scope.Dependent.
	unjudged error
}

func (g *Guard) count(ctx context.Context, def definition, scope Scope) (tally, error) {
	f := scope.filterFor(def)
	t := tally{
		definition: def, filter: f, blocker: api.Blocker{Group: def.kind.Group, Kind: def.kind.Kind},
		owners: sets.New[ownership](), exampleOwners: map[types.UID][]metav1.OwnerReference{},
	}
	if def.neverServed || f.none() {
		return t, nil
	}
	if def.resource.Version == "" {
		return t, errNotServed
	}
	var resourceVersion string
	var unlisted int64
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if options.Continue == "" {
			options.Limit = firstPageSize
		}
		page, err := g.metadata.Resource(def.resource).List(ctx, options)
		if err != nil {
			return nil, err
		}
		resourceVersion = page.ResourceVersion
		// Once one object blocks, the server can count the rest, unless some of them may be dependents.
		if page.RemainingItemCount != nil && f.all() && scope.Dependent == nil &&
			slices.ContainsFunc(page.Items, func(obj metav1.PartialObjectMetadata) bool { return f.blocks(&obj) }) {
			unlisted, page.Continue = *page.RemainingItemCount, ""
		}
		return page, nil
	}}
	err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: f.serverSide()}, func(item runtime.Object) error {
		t.add(ctx, item.(metav1.Object), scope)
		return nil
	})
	if apierrors.IsNotFound(err) && def.crd != "" {
		// "Not found" means "no objects" only if the CRD itself has just been deleted.
		if live, err := g.lookup(ctx, def.crd); err == nil && live == nil {
			return tally{}, nil
		}
	}
	if err != nil {
		return t, err
	}
	t.resourceVersion, t.blocker.Count = resourceVersion, t.blocker.Count+unlisted
	slices.SortFunc(t.blocker.Examples, func(a, b api.Example) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return t, nil
}

func (t *tally) add(ctx context.Context, obj metav1.Object, scope Scope) {
	if !t.filter.blocks(obj) {
		return
	}
	if scope.Dependent != nil && len(obj.GetOwnerReferences()) > 0 {
		switch dependent, err := scope.Dependent(ctx, t.kind, obj); {
		case err != nil:
			t.unjudged = cmp.Or(t.unjudged, err)
			return
		case dependent:
			t.owners.Insert(ownerships(obj)...)
			return
		}
	}
	t.blocker.Count++
	if t.blocker.Count <= maxExamples {
		t.blocker.Examples = append(t.blocker.Examples, example(obj))
		t.exampleOwners[obj.GetUID()] = obj.GetOwnerReferences()
	}
}

// ownership is an owner, as seen from the namespace of a dependent.
type ownership struct {
	namespace string
	owner     types.UID
}

func ownerships(obj metav1.Object) []ownership {
	var all []ownership
	for _, ref := range obj.GetOwnerReferences() {
		all = append(all, ownership{obj.GetNamespace(), ref.UID})
	}
	return all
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
