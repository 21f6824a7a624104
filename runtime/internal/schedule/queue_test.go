package schedule

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/internal/kube"
)

// The clock in this test is synctest's, so its sleeps take no time.
func TestAPassHasNoTurnOnlyWhileItsRequestIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, q := NewWithT(t), NewQueue(1)
		q.controllerOptions().NewQueue("", Retries())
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
		g.Expect(startedBy(time.Hour)).To(BeEmpty(), "the first pass has its turn back")

		go ask()
		g.Expect(startedBy(0)).To(Receive(), "a cluster that gave no answer gets no patience")
		outcome <- nil
		synctest.Wait()
		g.Expect(q.overdue).To(BeEmpty())
	})
}
