package provider

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/landscape"
)

var (
	worlds            atomic.Int64
	initializedGroups = map[api.Group]bool{}
	// ctx is for the tests' own requests. It has no deadline, because Eventually has one.
	ctx = context.Background()
)

// world is one provider with one tenant. Its id is the provider's name, and the
// name of its namespace in each of the three clusters.
type world struct {
	id       string
	group    api.Group
	key      types.NamespacedName
	provider Provider[*widget, *settings]
	net      network
	flags    []string
	log      io.Writer
	stop     func()
	clock    clock.PassiveClock
	// build makes the provider act as another executable when it starts next.
	build string

	// planned is what the provider's Plan does. A test may swap it at any time.
	planned atomic.Pointer[func(obj *widget, t Target) error]

	platform, onboarding, cluster client.Client
}

// newWorld returns a world in the API group that specs take turns to use, which saves installing its CRDs.
func newWorld() *world { return newWorldIn(newID(), "shared.services.example.com") }

// newSeparateWorld returns a world whose provider has an API group of its own.
func newSeparateWorld() *world {
	id := newID()
	return newWorldIn(id, api.Group(id+".services.example.com"))
}

func newID() string { return fmt.Sprint("w", worlds.Add(1)) }

func newWorldIn(id string, group api.Group) *world {
	w := &world{id: id, group: group, key: types.NamespacedName{Namespace: id, Name: "dev"}, stop: func() {}, log: GinkgoWriter}
	w.plans(w.standardObjects()...)
	w.provider = Provider[*widget, *settings]{
		AddToScheme: addToScheme(group),
		CRDs:        providerCRDs(group),
		Plan: func(_ context.Context, obj *widget, _ *settings, p *Plan) error {
			return (*w.planned.Load())(obj, p.ControlPlane(id))
		},
	}
	def, err := w.provider.define()
	Expect(err).NotTo(HaveOccurred())
	connect := func(cluster landscape.Cluster) client.Client {
		c, err := client.New(cluster.Config, client.Options{Scheme: def.Scheme})
		Expect(err).NotTo(HaveOccurred())
		return c
	}
	w.platform, w.onboarding, w.cluster = connect(land.Platform), connect(land.Onboarding), connect(land.ControlPlane)
	Expect(w.platform.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: id}})).To(Succeed())
	Expect(land.AddControlPlane(ctx, w.key)).To(Succeed())
	return w
}

func (w *world) planWith(plan func(obj *widget, t Target) error) { w.planned.Store(&plan) }

func (w *world) plans(objs ...client.Object) {
	w.planWith(func(_ *widget, t Target) error {
		t.Add(objs...)
		return nil
	})
}

func (w *world) plansAlso(objs ...client.Object) { w.plans(append(w.standardObjects(), objs...)...) }

func (w *world) environment() Environment {
	cfg := rest.CopyConfig(land.Platform.Config)
	cfg.Wrap(w.net.wrap)
	return Environment{Platform: cfg, Namespace: w.id, Output: w.log, clock: w.clock, build: w.build, grantPoll: 25 * time.Millisecond}
}

// useFakeClock stops the clock that times the runtime's grace periods. Call it before the provider starts.
func (w *world) useFakeClock() *testingclock.FakeClock {
	fake := testingclock.NewFakeClock(time.Now())
	w.clock = fake
	return fake
}

// outlastGracePeriod returns a function for Eventually that moves the clock on before each call of poll. The runtime
// starts a grace period when it first meets a failure, so a single step could come too early.
func outlastGracePeriod[T any](fake *testingclock.FakeClock, poll func() T) func() T {
	return func() T {
		fake.Step(time.Second)
		return poll()
	}
}

// awaitDeletedAfterGracePeriod moves the clock on until the service object has been deleted.
func (w *world) awaitDeletedAfterGracePeriod(fake *testingclock.FakeClock) {
	GinkgoHelper()
	Eventually(outlastGracePeriod(fake, func() presence { return presenceOf(w.onboarding, w.service()) })).Should(Equal(absent))
}

func (w *world) execute(ctx context.Context, args ...string) error {
	return w.provider.Execute(ctx, w.environment(), append(args, "--provider-name="+w.id)...)
}

// initialize does what the platform and its operator do before `run`.
func (w *world) initialize() *world {
	GinkgoHelper()
	DeferCleanup(w.removeLeftovers)
	DeferCleanup(w.removeServices)
	// What `init` installs is the same for all providers of an API group, unless one was migrated.
	if !initializedGroups[w.group] || w.provider.adapter != nil {
		w.runInit()
	}
	create(w.platform, w.config())
	return w
}

func (w *world) runInit() {
	GinkgoHelper()
	Expect(land.AddProvider(ctx, w.id)).To(Succeed())
	Expect(w.execute(ctx, "init")).To(Succeed())
	initializedGroups[w.group] = true
}

// removeServices deletes the service objects and the config, so that the next provider in the API group does not
// reconcile them.
func (w *world) removeServices() {
	w.stop()
	services := kube.MetadataList(schema.GroupVersionKind{Group: string(w.group), Version: "v1", Kind: "Widget"})
	Expect(w.onboarding.List(ctx, services)).To(Succeed())
	for _, item := range services.Items {
		service := &widget{ObjectMeta: item.ObjectMeta}
		removeFinalizers(w.onboarding, service)
		Expect(client.IgnoreNotFound(w.onboarding.Delete(ctx, service))).To(Succeed())
	}
	patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":null,"finalizers":null}}`))
	Expect(client.IgnoreNotFound(w.platform.Patch(ctx, w.config(), patch))).To(Succeed())
	Expect(client.IgnoreNotFound(w.platform.Delete(ctx, w.config()))).To(Succeed())
}

// removeLeftovers deletes the world's CRDs and admission objects. Each would otherwise slow down the requests of all later specs.
func (w *world) removeLeftovers() {
	definitions := kube.MetadataList(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	Expect(w.cluster.List(ctx, definitions)).To(Succeed())
	for _, item := range definitions.Items {
		if definition := (&apiextensionsv1.CustomResourceDefinition{ObjectMeta: item.ObjectMeta}); strings.HasSuffix(item.Name, "."+w.userGroup()) {
			Expect(client.IgnoreNotFound(w.cluster.Delete(ctx, definition))).To(Succeed())
			// Its resources may have finalizers that nothing will remove.
			Expect(client.IgnoreNotFound(w.cluster.Patch(ctx, definition, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))).To(Succeed())
		}
	}
	for _, obj := range append(w.fence(), w.webhook()) {
		Expect(client.IgnoreNotFound(w.cluster.Delete(ctx, obj))).To(Succeed())
	}
}

// start runs the provider until w.stop is called.
func (w *world) start() *world {
	w.stop = w.replica()
	return w
}

func (w *world) replica(flags ...string) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	args := slices.Concat([]string{"run", "--health-probe-bind-address=0", "--fence-settle=0s"}, w.flags, flags)
	go func() {
		defer close(stopped)
		defer GinkgoRecover()
		Expect(w.execute(running, args...)).To(Succeed())
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// whileDown makes changes that the provider first sees when it starts again.
func (w *world) whileDown(changes func()) {
	w.stop()
	changes()
	w.start()
}

// ready brings a new world to a running service.
func (w *world) ready() *world {
	GinkgoHelper()
	w.initialize().start().order()
	w.awaitReason(api.ReasonReconcileSuccess)
	return w
}

// blocked brings a new world to a deleted service that the Note "mine" blocks.
func (w *world) blocked() *world {
	GinkgoHelper()
	create(w.ready().cluster, w.note("mine"))
	w.deleteService()
	w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
	return w
}

// tenant returns a second tenant of the same provider, with a service object and a ControlPlane of its own.
func (w *world) tenant(name string) *world {
	other := &world{id: w.id, group: w.group, key: types.NamespacedName{Namespace: w.id, Name: name}, platform: w.platform, onboarding: w.onboarding, cluster: w.cluster}
	Expect(land.AddControlPlane(ctx, other.key)).To(Succeed())
	return other
}

func (w *world) service() *widget {
	return &widget{ObjectMeta: metav1.ObjectMeta{Namespace: w.key.Namespace, Name: w.key.Name}, Spec: api.ServiceSpec{Version: "1"}}
}

func (w *world) config() *settings { return &settings{ObjectMeta: metav1.ObjectMeta{Name: w.id}} }

func (w *world) onPlatform(suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: platform.TenantNamespace(w.key), Name: platform.RequestName(w.id, w.key.Name, suffix)}
}

func (w *world) record() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: w.onPlatform("record")}
}

func (w *world) accessRequest() *platform.AccessRequest {
	return &platform.AccessRequest{ObjectMeta: w.onPlatform("mcp")}
}

// clusterRequest returns the ClusterRequest of the ControlPlane itself.
func (w *world) clusterRequest() *platform.ClusterRequest {
	return &platform.ClusterRequest{ObjectMeta: metav1.ObjectMeta{Namespace: platform.TenantNamespace(w.key), Name: w.key.Name}}
}

func (w *world) order()         { GinkgoHelper(); create(w.onboarding, w.service()) }
func (w *world) deleteService() { GinkgoHelper(); remove(w.onboarding, w.service()) }

func (w *world) setPolicy(value string) {
	GinkgoHelper()
	annotate(w.onboarding, w.service(), w.group.DeletionPolicy(), value)
}

func (w *world) setManaged(managed bool) {
	GinkgoHelper()
	patch(w.onboarding, w.service(), `{"spec":{"managed":%t}}`, managed)
}

func (w *world) setVersion(version string) {
	GinkgoHelper()
	patch(w.onboarding, w.service(), `{"spec":{"version":%q}}`, version)
}

// reconcile returns once a whole reconcile has run. It requests two, because the second cannot begin before the
// first has finished.
func (w *world) reconcile() {
	GinkgoHelper()
	for range 2 {
		annotate(w.onboarding, w.service(), api.OperationAnnotation, api.OperationReconcile)
		Eventually(func() map[string]string { return read(w.onboarding, w.service()).Annotations }).ShouldNot(HaveKey(api.OperationAnnotation))
	}
}

// withoutConfig removes the ProviderConfig in spite of its hold.
func (w *world) withoutConfig() {
	GinkgoHelper()
	annotate(w.platform, w.config(), w.group.ReleaseHold(), "true")
	remove(w.platform, w.config())
	awaitGone(w.platform, w.config())
}

func (w *world) fenceName() string {
	return guard.FenceName("Widget." + string(w.group) + " " + w.key.String())
}
