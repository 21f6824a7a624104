package queue

import (
	"context"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

func TestAWatchEnqueuesItsObjectUnlessAReconcileCameFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, q, key := NewWithT(t), NewQueue(1), types.NamespacedName{Name: "dev"}
		q.controllerOptions().NewQueue("", kube.Retries())
		defer q.ShutDown()
		tenants, changed := NewTenants[int](t.Context(), q), make(chan struct{})
		defer tenants.Close()
		wait := func(ctx context.Context) error {
			select {
			case <-changed:
			case <-ctx.Done():
			}
			return nil
		}
		queued := func() int {
			synctest.Wait()
			return q.Len()
		}

		*tenants.Resume(key, "first") = 7
		tenants.Watch(key, wait)
		g.Expect(*tenants.Resume(key, "first")).To(Equal(7))
		g.Expect(queued()).To(BeZero())

		tenants.Watch(key, wait)
		changed <- struct{}{}
		g.Expect(queued()).To(Equal(1))

		g.Expect(*tenants.Resume(key, "second")).To(BeZero(), "a new object of that name starts afresh")
		tenants.Forget(key)
		g.Expect(tenants.known).To(BeEmpty())
	})
}
