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

// Wait watches the blockers in result, and returns nil when another check is worthwhile. That is at once when the last
// blocker is deleted. After any other change, it is no sooner than a second after the check. Wait caches no objects, and its
// watches end when it returns.
//
// A nil result does not mean Clear, and a watch can miss events. Check again when Wait returns, and also periodically while
// it has not. After an error, only those periodic checks remain.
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

// blocks knows only the owners that the check found. An object with any other owner counts as a blocker, which triggers a
// new check.
func (t tally) blocks(obj metav1.Object) bool {
	return t.filter.blocks(obj) && (len(obj.GetOwnerReferences()) == 0 || !t.owners.HasAll(ownerships(obj)...))
}

// outdatedBy reports whether an update changes what the result says about an example. Other updates are ignored: a running
// service makes them all the time, and they cannot end the block while the examples exist.
func (t tally) outdatedBy(obj metav1.Object) bool {
	now := example(obj)
	return slices.ContainsFunc(t.blocker.Examples, func(e api.Example) bool {
		return e.Namespace == now.Namespace && e.Name == now.Name &&
			(!t.filter.blocks(obj) || !slices.Equal(e.Finalizers, now.Finalizers) ||
				!equality.Semantic.DeepEqual(t.exampleOwners[obj.GetUID()], obj.GetOwnerReferences()))
	})
}
