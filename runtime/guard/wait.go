package guard

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/spr/spr/runtime/api"
)

// quietPeriod spaces out checks while a tenant deletes many resources.
const quietPeriod = time.Second

// Wait watches the blockers in result, and returns nil when another check is
// worthwhile: at once when the last of them is gone, and after any other change
// no sooner than a second after the check. It keeps no objects, and its watches
// end with it.
//
// Wait never says that the way is clear, and a watch can miss events. Check
// again when it returns, and also now and then while it does not. After an
// error, those periodic checks are all there is.
func (g *Guard) Wait(ctx context.Context, result Result) error {
	var watches sync.WaitGroup
	defer watches.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	changes := make(chan change)
	var remaining int64
	for _, t := range result.tallies {
		remaining += t.blocker.Count
		watches.Go(func() { g.follow(ctx, t, changes) })
	}
	var due <-chan time.Time
	for remaining > 0 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-due:
			return nil
		case c := <-changes:
			if c.err != nil {
				return c.err
			}
			remaining += c.delta
			if due == nil {
				due = time.After(time.Until(result.at.Add(quietPeriod)))
			}
		}
	}
	return nil
}

// change is a reason to check again, and its effect on the number of blockers.
type change struct {
	delta int64
	err   error
}

func (g *Guard) follow(ctx context.Context, t tally, changes chan<- change) {
	send := func(c change) {
		select {
		case changes <- c:
		case <-ctx.Done():
		}
	}
	w, err := g.watcher.Resource(t.resource).Watch(ctx, metav1.ListOptions{
		ResourceVersion: t.resourceVersion,
		LabelSelector:   t.filter.serverSide(),
	})
	if err != nil {
		send(change{err: fmt.Errorf("watching %s: %w", t.kind.Kind, err)})
		return
	}
	defer w.Stop()
	// Cancelling ctx ends the request, which closes the channel.
	for event := range w.ResultChan() {
		obj, ok := event.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			break
		}
		switch blocks := t.blocks(obj); {
		case event.Type == watch.Added && blocks:
			send(change{delta: 1})
		case event.Type == watch.Deleted && blocks:
			send(change{delta: -1})
		case event.Type == watch.Modified && t.outdatedBy(obj):
			send(change{})
		}
	}
	send(change{})
}

// blocks judges owners by what the check found. A dependent of any other thus
// counts, and brings on the check that can tell.
func (t tally) blocks(obj metav1.Object) bool {
	return t.filter.blocks(obj) && (len(obj.GetOwnerReferences()) == 0 || !t.owners.HasAll(ownerships(obj)...))
}

// outdatedBy reports whether an update changes what is said about an example.
// Other updates, which a running service makes all the time, cannot end the
// block while the examples stand.
func (t tally) outdatedBy(obj metav1.Object) bool {
	now := example(obj)
	return slices.ContainsFunc(t.blocker.Examples, func(e api.Example) bool {
		return e.Namespace == now.Namespace && e.Name == now.Name &&
			(!t.filter.blocks(obj) || !slices.Equal(e.Finalizers, now.Finalizers) ||
				!equality.Semantic.DeepEqual(t.exampleOwners[obj.GetUID()], obj.GetOwnerReferences()))
	})
}
