package provider

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/controller/migrated"
	"github.com/spr/spr/runtime/internal/platform"
)

// migratedCode stands in for the code of a migrated provider, and counts its calls.
type migratedCode struct {
	installs, deletes atomic.Int64
	// onDelete reports whether the service has been removed.
	onDelete func(context.Context, api.Service) bool
}

func (c *migratedCode) CreateOrUpdate(context.Context, api.Service, api.Config, migrated.Clusters) (reconcile.Result, error) {
	c.installs.Add(1)
	return reconcile.Result{}, nil
}

func (c *migratedCode) Delete(ctx context.Context, obj api.Service, _ api.Config, _ migrated.Clusters) (reconcile.Result, error) {
	c.deletes.Add(1)
	if c.onDelete == nil || c.onDelete(ctx, obj) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
}

func (*migratedCode) Refers(context.Context, api.Config, string, metav1.ObjectMeta) bool {
	return false
}

// migrate turns the provider into a migrated one that runs code, and creates the service's CRD.
func (w *world) migrate(code *migratedCode, roles platform.Roles) *world {
	w.provider.Plan, w.provider.DisableOrphan, w.provider.DisableForce = nil, true, true
	w.provider.Guard = []guard.Match{{Group: w.userGroup()}}
	w.provider.adapter = &migrated.Adapter{
		Finalizer: w.group.Finalizer(), Roles: roles,
		Start: func(context.Context, manager.Manager, migrated.Process) (migrated.Service, error) { return code, nil },
	}
	create(w.cluster, w.noteCRD())
	return w
}

var _ = Describe("A migrated provider", func() {
	var w *world
	var code *migratedCode
	BeforeEach(func() {
		w, code = newWorld(), &migratedCode{}
		w.migrate(code, platform.DefaultRoles())
	})

	It("neither reinstalls nor continues deleting if a user resource appears after Delete was first called", func() {
		var done atomic.Bool
		code.onDelete = func(context.Context, api.Service) bool { return done.Load() }
		w.ready().deleteService()
		w.awaitDeletionBlocked(api.ReasonHookPending, "Removing the service")
		installs := code.installs.Load()
		w.whileDown(func() {
			remove(w.cluster, w.fence()[1])
			create(w.cluster, w.note("mine"))
		})
		w.awaitReason(api.ReasonUserResourcesPresent, "default/mine", "its removal has begun")
		deletes := code.deletes.Load()
		w.reconcile()
		w.setPolicy("typo")
		w.awaitDeletionBlocked(api.ReasonInvalidDeletionPolicy)
		w.setPolicy(api.PolicyDelete)
		Expect(code.deletes.Load()).To(Equal(deletes))
		expectAll(present, w.cluster, w.fence()...)

		done.Store(true)
		remove(w.cluster, w.note("mine"))
		awaitGone(w.platform, w.record())
		w.awaitReleased()
		Expect(code.installs.Load()).To(Equal(installs))
	})

	It("lifts the fence with its narrow rights if the finalizer is removed by hand", func() {
		rule := func(group string) platform.Permission {
			return platform.Permission{Rules: []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{"*"}, Verbs: []string{"*"}}}}
		}
		canary := platform.Permission{Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create"}}}}
		w.provider.adapter.Roles.ControlPlane.Token = platform.Token{Permissions: []platform.Permission{
			rule("apiextensions.k8s.io"), rule("admissionregistration.k8s.io"), rule(w.userGroup()), canary,
		}}
		code.onDelete = func(context.Context, api.Service) bool { return false }
		w.ready().deleteService()
		w.awaitDeletionBlocked(api.ReasonHookPending)
		removeFinalizers(w.onboarding, w.service())
		awaitGone(w.platform, w.record())
		w.awaitReleased()
	})

	It("calls Delete with no fence only if the tenant asks", func() {
		clock := w.useFakeClock()
		w.ready().net.inject(func(r request) bool { return strings.Contains(r.path, "/validatingadmissionpolic") }, answer(http.StatusForbidden))
		w.deleteService()
		Eventually(outlastGracePeriod(clock, func() string { return w.condition(api.ConditionDeletionBlocked).Reason })).Should(Equal(api.ReasonFenceUnavailable))
		w.awaitDeletionBlocked(api.ReasonFenceUnavailable, "injected 403", w.group.AllowUnfenced()+"=true")
		installs := code.installs.Load()
		w.reconcile()
		Expect(code.deletes.Load()).To(BeZero())
		Expect(code.installs.Load()).To(BeNumerically(">", installs), "the service is still repaired")

		annotate(w.onboarding, w.service(), w.group.AllowUnfenced(), "true")
		awaitGone(w.platform, w.record())
		w.awaitReleased()
		Expect(code.deletes.Load()).To(BeEquivalentTo(1))
		w.awaitEvent(api.ReasonFenceUnavailable, "may be lost")
	})

	It("starts a call's deadline only when it is that tenant's turn", Label("race"), func() {
		slow, deadlines := make(chan struct{}), make(chan time.Time, 1)
		code.onDelete = func(ctx context.Context, obj api.Service) bool {
			if obj.GetName() == w.key.Name {
				<-slow
			} else {
				deadline, _ := ctx.Deadline()
				deadlines <- deadline
			}
			return true
		}
		other := w.ready().tenant("other")
		other.reorder()
		w.deleteService()
		Eventually(code.deletes.Load).Should(BeEquivalentTo(1))
		other.deleteService()
		Eventually(func() string { return read(w.platform, other.record()).Data["record.json"] }).Should(ContainSubstring(`"stage":"Teardown"`))
		Consistently(deadlines, "500ms").ShouldNot(Receive())
		turn := time.Now()
		close(slow)
		Eventually(deadlines).Should(Receive(BeTemporally(">=", turn.Add(5*time.Minute))))
	})
})
