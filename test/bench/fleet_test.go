package bench

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// BenchmarkFleet grows one fleet to SPR_BENCH_TENANTS, and watches it idle on the way.
func BenchmarkFleet(b *testing.B) {
	size, err := strconv.Atoi(cmp.Or(os.Getenv("SPR_BENCH_TENANTS"), "10000"))
	must(b, err)
	p := newWorld(b, size).start()
	ordered := 0
	for _, n := range []int{size / 10, size / 2, size} {
		start := time.Now()
		for ordered < n {
			ordered = min(n, ordered+2500)
			p.each(ordered, func(name string) error {
				if !gone(p.services.of(name)) {
					return nil
				}
				return client.IgnoreAlreadyExists(p.order(name, "a"))
			})
			p.awaitAll(ordered, ready)
			p.poolBindings()
		}
		grown := time.Since(start)
		p.settle()
		time.Sleep(time.Minute) // Polls have had to wait for the orders, and catch up.
		var rest window
		before := p.cpu()
		counted := p.servedDuring(func() { rest = p.observe(1) })
		// A run of this length should show what it has, even if it is cut short.
		b.Logf("%d tenants: grown in %.0f s; idle %+v; on the servers %+v; peak %.0f MB", n, grown.Seconds(), rest, counted, p.peak())
		p.report(fmt.Sprint(n), rest)
		b.ReportMetric(p.cpu().servers-before.servers, fmt.Sprint(n, "-servers-cpu-s/min"))
		b.ReportMetric(counted.writes, fmt.Sprint(n, "-served-writes/min"))
	}
	b.ReportMetric(p.peak(), "peak-MB")
}

// poolBindings replaces the tenants' ClusterRoleBindings with one. The server that they share would
// go through them all for each request, which no server of a tenant's own has to.
func (w *world) poolBindings() {
	must(w.B, client.IgnoreAlreadyExists(w.ControlPlane.Client.Create(w.ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "tenants"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:serviceaccounts:" + metav1.NamespaceSystem}},
	})))
	granted := &rbacv1.ClusterRoleBindingList{}
	must(w.B, w.ControlPlane.Client.List(w.ctx, granted, client.HasLabels{"landscape.spr.example.com/access-request"}))
	for i := range granted.Items {
		must(w.B, w.ControlPlane.Client.Delete(w.ctx, &granted.Items[i]))
	}
}
