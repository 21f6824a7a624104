package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/manifest"
)

// fleet is a provider with several tenants. Each has the Deployment "controller" in a namespace of their own.
type fleet struct {
	*world
	tenants []*world
	edit    atomic.Pointer[planEdit]
}

const brokenMirror, goodMirror = `[{"from":"example.com","to":"typo.invalid"}]`, `[{"from":"example.com","to":"mirror.example.com"}]`

// newFleet offers the versions 1 to 3. spec is the ProviderConfig's, and each tenant orders one of the versions.
func newFleet(spec string, versions ...string) *fleet {
	GinkgoHelper()
	f := &fleet{world: newWorld()}
	f.provider.TenantSecrets = true
	f.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
		if offered := []string{"1", "2", "3"}; !slices.Contains(offered, obj.Spec.Version) {
			return &manifest.UnknownVersionError{Version: obj.Spec.Version, Offered: offered}
		}
		d := f.deploymentOf(obj.Name)
		d.Spec.Template.Spec.Containers[0].Image = "example.com/notes:" + obj.Spec.Version
		p.ControlPlane(d.Namespace).Add(d)
		if edit := f.edit.Load(); edit != nil {
			return (*edit)(ctx, obj, d, p)
		}
		return nil
	}
	f.initialize().configure(spec)
	create(f.platform, &corev1.Secret{ObjectMeta: f.meta("pull"), StringData: map[string]string{"token": "first"}})
	f.start()
	for _, version := range versions {
		f.join(version)
	}
	for _, tenant := range f.tenants {
		tenant.awaitReason(api.ReasonReconcileSuccess)
	}
	return f
}

// join adds the next of the tenants a, b, c and so on.
func (f *fleet) join(version string) *world {
	GinkgoHelper()
	tenant := f.tenant(string(rune('a' + len(f.tenants))))
	create(f.onboarding, with(tenant.service(), func(s *widget) { s.Spec.Version = version }))
	f.tenants = append(f.tenants, tenant)
	return tenant
}

func (w *world) configure(format string, args ...any) {
	GinkgoHelper()
	patch(w.platform, w.config(), `{"spec":`+format+`}`, args...)
}

// release restarts the provider as another build, and waits until status is about that build's rollout.
func (f *fleet) release(build string, edit planEdit) {
	GinkgoHelper()
	revision := func() string { return f.rolloutStatus().Revision }
	Eventually(revision).ShouldNot(BeEmpty())
	previous := revision()
	f.whileDown(func() {
		f.build = build
		f.edit.Store(&edit)
	})
	Eventually(revision).ShouldNot(BeElementOf("", previous))
}

// planEdit changes each tenant's objects, as a new build of the provider would.
type planEdit func(ctx context.Context, obj *widget, d *appsv1.Deployment, p *Plan) error

func setImage(image string) planEdit {
	return func(_ context.Context, _ *widget, d *appsv1.Deployment, _ *Plan) error {
		d.Spec.Template.Spec.Containers[0].Image = image
		return nil
	}
}

func (f *fleet) deploymentOf(tenant string) *appsv1.Deployment {
	return with(f.deployment(), func(d *appsv1.Deployment) { d.Namespace = f.id + "-" + tenant })
}

// cutOff refuses the requests for one tenant's objects in the ControlPlane.
func (f *fleet) cutOff(tenant *world) (heal func()) {
	namespace := f.deploymentOf(tenant.key.Name).Namespace
	return f.net.inject(func(r request) bool { return toControlPlane(r) && strings.Contains(r.path, "/"+namespace) }, refuse)
}

func (f *fleet) imageOf(tenant *world) string {
	live := f.deploymentOf(tenant.key.Name)
	if f.cluster.Get(ctx, client.ObjectKeyFromObject(live), live) != nil {
		return ""
	}
	return live.Spec.Template.Spec.Containers[0].Image
}

// running returns the tenants whose image has that text.
func (f *fleet) running(part string) []*world {
	return slices.DeleteFunc(slices.Clone(f.tenants), func(tenant *world) bool { return !strings.Contains(f.imageOf(tenant), part) })
}

func (f *fleet) names(part string) (names string) {
	for _, tenant := range f.running(part) {
		names += tenant.key.Name
	}
	return names
}

func (f *fleet) rolloutStatus() api.RolloutStatus {
	if config := read(f.platform, f.config()); config.Status.Rollout != nil && config.Status.ObservedGeneration == config.Generation {
		return *config.Status.Rollout
	}
	return api.RolloutStatus{}
}

// awaitRollout waits for a phase, and for the counts of updated, pending, blocked and failed services.
func (f *fleet) awaitRollout(phase api.RolloutPhase, counts string) {
	GinkgoHelper()
	Eventually(func() string {
		r := f.rolloutStatus()
		return fmt.Sprintln(r.Phase, r.Updated, r.Pending, r.Blocked, r.Failed)
	}).Should(Equal(fmt.Sprintln(phase, counts)), func() string { return fmt.Sprintf("%+v", f.rolloutStatus()) })
}

func (f *fleet) reasons() []api.RolloutReason { return f.rolloutStatus().Reasons }

func haveServices(state api.RolloutState, reason string, tenants ...*world) OmegaMatcher {
	var names []string
	for _, tenant := range tenants {
		names = append(names, tenant.key.String())
	}
	return And(HaveField("State", state), HaveField("Reason", reason), HaveField("Services", Equal(names)))
}

// awaitPending waits until the service says why the operator's change waits, and asserts that it is Ready meanwhile.
func (w *world) awaitPending(reason string, parts ...string) {
	GinkgoHelper()
	w.reconcile()
	Eventually(w.condition).WithArguments(api.ConditionUpgradePending).Should(haveReason(reason, parts...))
	Eventually(w.condition).WithArguments(api.ConditionReady).Should(HaveField("Status", metav1.ConditionTrue))
}

func (f *fleet) pullSecretOf(tenant *world) string {
	copied := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.id + "-" + tenant.key.Name, Name: f.id + "-pull"}}
	return string(read(f.cluster, copied).Data["token"])
}
