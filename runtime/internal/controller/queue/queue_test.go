package queue

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status"
)

// The clock in this test is synctest's, so its sleeps take no time.
func TestAReconcileGivesUpItsSlotOnlyWhileItsRequestIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, q := NewWithT(t), NewQueue(1)
		q.controllerOptions().NewQueue("", kube.Retries())
		defer q.ShutDown()

		started := make(chan reconcile.Request, 3)
		for _, name := range []string{"a", "b", "c"} {
			q.wake(types.NamespacedName{Name: name})
			go func() {
				req, _, _ := q.GetWithPriority()
				started <- req
			}()
		}
		startedBy := func(d time.Duration) chan reconcile.Request {
			time.Sleep(d)
			synctest.Wait()
			return started
		}
		first, outcome := <-started, make(chan error)
		cluster := q.GiveWayIfSlow(first.NamespacedName)(kube.RoundTripper(func(*http.Request) (*http.Response, error) { return nil, <-outcome }))
		ask := func() { _, _ = cluster.RoundTrip(nil) } //nolint:bodyclose // There is no response.

		go ask()
		g.Expect(startedBy(slowRequest/2)).To(BeEmpty(), "the request is not overdue yet")
		var second reconcile.Request
		g.Expect(startedBy(slowRequest)).To(Receive(&second))

		outcome <- context.DeadlineExceeded
		synctest.Wait()
		q.Done(second)
		g.Expect(startedBy(time.Hour)).To(BeEmpty(), "the first reconcile has its slot back")

		go ask()
		g.Expect(startedBy(0)).To(Receive(), "after a request with no answer, the next is overdue at once")
		outcome <- nil
		synctest.Wait()
		g.Expect(q.overdue).To(BeEmpty())
	})
}

func TestWorkForAllTenantsRunsAfterTenantRequestsAndBeforePolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, q := NewWithT(t), NewQueue(1)
		q.controllerOptions().NewQueue("", kube.Retries())
		defer q.ShutDown()
		named := func(name string) reconcile.Request {
			return reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}
		}
		requeue := func(name string, done Reconciled) {
			result, _ := new(Backoff).Next(t.Context(), done)
			q.AddWithOpts(priorityqueue.AddOpts{Priority: result.Priority}, named(name))
		}

		requeue("poll", Reconciled{Poll: time.Minute})
		q.wakeAll(
			func(context.Context) []reconcile.Request {
				return []reconcile.Request{named("storm"), named("deletion")}
			},
			func(context.Context, client.Object) bool { return true },
		).Update(t.Context(), event.UpdateEvent{}, q)
		rolling := status.Waiting(status.WaitingForResources, "")
		requeue("rolling out the storm", Reconciled{Poll: time.Minute, Stop: rolling, Installed: true})
		q.Add(named("deletion"))
		requeue("order", Reconciled{Poll: time.Minute, Stop: rolling})
		synctest.Wait()

		var order []string
		for range 5 {
			req, _, _ := q.GetWithPriority()
			order = append(order, req.Name)
			q.Done(req)
		}
		g.Expect(order).To(HaveExactElements("deletion", "order", "storm", "rolling out the storm", "poll"))
	})
}

func TestWorkForAllTenantsYieldsToATenantButIsNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, q := NewWithT(t), NewQueue(4)
		q.controllerOptions().NewQueue("", kube.Retries())
		defer q.ShutDown()
		q.wake(types.NamespacedName{Name: "order"})
		q.WakeRoutinely([]types.NamespacedName{{Name: "a"}, {Name: "b"}, {Name: "c"}})
		synctest.Wait()
		started := make(chan reconcile.Request, 4)
		go func() {
			for range 4 {
				req, _, _ := q.GetWithPriority()
				started <- req
			}
		}()
		order, first, _ := <-started, <-started, <-started

		began := time.Now()
		cluster := q.GiveWayIfSlow(first.NamespacedName)(kube.RoundTripper(func(*http.Request) (*http.Response, error) { return nil, nil }))
		for range 3 {
			_, _ = cluster.RoundTrip(nil) //nolint:bodyclose // There is no response.
		}
		g.Expect(time.Since(began)).To(Equal(maxYield))
		g.Expect(started).To(BeEmpty(), "a slot stays free for the tenant's next reconcile")
		q.Done(order)
		time.Sleep(tenantLull + 2*yieldStep)
		g.Expect(started).To(Receive())
	})
}
