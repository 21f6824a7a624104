package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/internal/tooling/preflight"
	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/runtime/manifest"
	"github.com/spr/spr/runtime/provider"
)

// suite is the state that the ordered specs share, and their vocabulary.
type suite struct {
	Options
	execute                      func(context.Context, provider.Environment, ...string) error
	noOrphan, noForce, hideNames bool
	exempt, guarded              []guard.Match

	landscape       *landscape.Landscape
	service, config *unstructured.Unstructured
	group           api.Group
	// beside are the tenant's Secrets and ConfigMaps.
	beside references.Given
	// unmet is what the author's Status waited for, with no pod to bring it about.
	unmet string
	// installed is the inventory of the ready service.
	installed []api.Resource
	// userResource is nil for a service that has no kind for one.
	userResource *unstructured.Unstructured
	stopProvider func()
	// rereleased is set from the suite's own upgrade on. See rereleasable.
	rereleased atomic.Bool

	// planned is what `plan` prints for the samples, unless that fails with planErr.
	planned preflight.Footprint
	planErr error
	// made are the user resources that the suite has created.
	made []*unstructured.Unstructured
	// unfinalized is the kind of a generated user resource whose finalizers the suite had to remove.
	unfinalized string
	// abandoned is true while the service object is gone and has left something to adopt.
	abandoned bool

	// These are set for clusters that the user supplied: the objects that did not exist at the start, the blockers that the
	// service created for itself, and the objects that still exist at the end.
	claimed, selfMade, left []preflight.Object
	earlierPods             map[types.UID]bool
	podRan                  bool
}

func (s *suite) start(ctx context.Context) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	s.service, s.beside = s.sampleWithReferences("service.yaml")
	s.config = s.sample("providerconfig.yaml")
	Expect(s.service).NotTo(BeNil(), "the samples need a service.yaml")
	Expect(s.config).NotTo(BeNil(), "the samples need a providerconfig.yaml")
	if s.service.GetNamespace() == "" {
		s.service.SetNamespace(metav1.NamespaceDefault)
	}
	s.group = api.Group(s.service.GroupVersionKind().Group)

	if s.Landscape.Log == nil {
		s.Landscape.Log = GinkgoWriter
	}
	s.Landscape.Samples = s.Samples
	var err error
	s.landscape, err = landscape.Start(ctx, s.Landscape)
	if err != nil {
		Fail("No landscape: " + err.Error())
	}
	DeferCleanup(s.landscape.Stop)
	s.stopProvider = func() {}
	DeferCleanup(func() { s.stopProvider() })
	if s.landscape.Workload.Given {
		GinkgoT().Setenv("DEV_DEBUG", "true")
	}
	if s.onPods() {
		s.claim(ctx)
	}
	if s.Setup != nil {
		Expect(s.Setup(s.landscape)).To(Succeed())
	}
	Expect(s.landscape.AddProvider(ctx, s.config.GetName())).To(Succeed())
	Expect(s.landscape.AddControlPlane(ctx, s.key())).To(Succeed())
	for _, obj := range s.beside {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), s.service.GetNamespace()))
		Expect(s.landscape.Onboarding.Client.Create(ctx, obj)).To(Succeed())
	}
	Expect(s.run(ctx, "init")).To(Succeed())
	Expect(s.landscape.ReportConditions(ctx, s.service.GroupVersionKind())).To(Succeed())
	s.create(ctx, s.landscape.Platform, s.config)
	s.startProvider(ctx)
	if s.onPods() {
		// Ginkgo would give a cleanup 30 seconds after an interrupt.
		DeferCleanup(func(ctx SpecContext) { s.vacate(ctx) }, NodeTimeout(4*s.Timeout))
	}
}

func (s *suite) run(ctx context.Context, args ...string) error {
	env := provider.Environment{Platform: s.landscape.Platform.Config, Namespace: landscape.PodNamespace, Output: GinkgoWriter}
	return s.execute(ctx, env, append(args, "--provider-name="+s.config.GetName(), "--environment=conformance")...)
}

func (s *suite) startProvider(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer GinkgoRecover()
		// The landscape has one API server, so a proved fence has nothing to wait for.
		Expect(s.run(ctx, "run", "--health-probe-bind-address=0", "--fence-settle=0s")).To(Succeed())
	}()
	s.stopProvider = func() {
		cancel()
		<-stopped
	}
}

// sample returns the one object in a sample file, or nil if there is no such file.
func (s *suite) sample(name string) *unstructured.Unstructured {
	GinkgoHelper()
	obj, beside := s.sampleWithReferences(name)
	Expect(beside).To(BeEmpty(), "the sample %s must hold one object", name)
	return obj
}

func (s *suite) sampleWithReferences(name string) (*unstructured.Unstructured, references.Given) {
	GinkgoHelper()
	files, err := manifest.Files(s.Samples, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	Expect(err).NotTo(HaveOccurred())
	obj, beside, err := references.ReadSample(files...)
	Expect(err).NotTo(HaveOccurred())
	return obj, beside
}

func (s *suite) key() types.NamespacedName { return client.ObjectKeyFromObject(s.service) }

func (s *suite) eventually(ctx context.Context, check func(Gomega)) {
	GinkgoHelper()
	Eventually(ctx, check).WithTimeout(s.Timeout).WithPolling(100 * time.Millisecond).Should(Succeed())
}

// create retries while a new CRD or a webhook is not served yet.
func (s *suite) create(ctx context.Context, cluster landscape.Cluster, obj *unstructured.Unstructured) (created *unstructured.Unstructured) {
	GinkgoHelper()
	s.eventually(ctx, func(g Gomega) {
		created = obj.DeepCopy()
		err := cluster.Client.Create(ctx, created, client.FieldValidation(metav1.FieldValidationStrict))
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			StopTrying(fmt.Sprintf("the %s %s is not valid", obj.GetKind(), obj.GetName())).Wrap(err).Now()
		}
		g.Expect(err).NotTo(HaveOccurred())
	})
	return created
}

func (s *suite) patchService(ctx context.Context, format string, args ...any) {
	GinkgoHelper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
	Expect(s.landscape.Onboarding.Client.Patch(ctx, s.service.DeepCopy(), patch)).To(Succeed())
}

func (s *suite) annotate(ctx context.Context, key, value string) {
	GinkgoHelper()
	s.patchService(ctx, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
}

// prod triggers a reconcile now, rather than at the next poll.
func (s *suite) prod(ctx context.Context) {
	GinkgoHelper()
	s.annotate(ctx, api.OperationAnnotation, api.OperationReconcile)
}

func (s *suite) status(ctx context.Context, g Gomega) api.ServiceStatus {
	live := s.service.DeepCopy()
	g.Expect(s.landscape.Onboarding.Client.Get(ctx, s.key(), live)).To(Succeed())
	var obj struct {
		Status api.ServiceStatus `json:"status"`
	}
	g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &obj)).To(Succeed())
	g.Expect(obj.Status.ObservedGeneration).To(Equal(live.GetGeneration()), "status.observedGeneration")
	return obj.Status
}

// awaitReason waits until the condition Ready has that reason.
func (s *suite) awaitReason(ctx context.Context, reason string) (status api.ServiceStatus) {
	GinkgoHelper()
	failures := failureWatch{suite: s}
	s.eventually(ctx, func(g Gomega) {
		status = s.status(ctx, g)
		ready := meta.FindStatusCondition(status.Conditions, api.ConditionReady)
		g.Expect(ready).NotTo(BeNil())
		failures.stopIfLasting(ctx, ready)
		g.Expect(s.reasonOf(ready)).To(Equal(reason), "the service says: %s", ready.Message)
	})
	return status
}

// reasonOf takes a service for ready if it only waits for what its pods would do, and none runs.
func (s *suite) reasonOf(ready *metav1.Condition) string {
	if ready.Reason == api.ReasonWaitingForService && !s.onPods() {
		s.unmet = ready.Message
		return api.ReasonReconcileSuccess
	}
	return ready.Reason
}

func (s *suite) order(ctx context.Context) {
	GinkgoHelper()
	s.create(ctx, s.landscape.Onboarding, s.service)
	s.abandoned = false
	s.installed = s.awaitReason(ctx, api.ReasonReconcileSuccess).Resources
	s.notePods(ctx)
}

func (s *suite) deleteService(ctx context.Context) {
	GinkgoHelper()
	Expect(s.landscape.Onboarding.Client.Delete(ctx, s.service.DeepCopy())).To(Succeed())
}

func (s *suite) awaitServiceGone(ctx context.Context) {
	GinkgoHelper()
	s.eventually(ctx, func(g Gomega) {
		live := s.service.DeepCopy()
		err := s.landscape.Onboarding.Client.Get(ctx, s.key(), live)
		conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
		advice := ""
		if err == nil && s.onPods() {
			s.selfMade = s.blocking(ctx, g, func(obj metav1.Object) bool { return obj.GetDeletionTimestamp() == nil })
			advice = adviseExemption(s.selfMade)
		}
		g.Expect(apierrors.IsNotFound(err)).To(BeTrue(), "the service object is still there, and says: %v\n%s", conditions, advice)
	})
	s.selfMade = nil
}

// live returns the installed object, or nil if it is gone.
func (s *suite) live(ctx context.Context, g Gomega, r api.Resource) *metav1.PartialObjectMetadata {
	obj, err := s.clusters().Live(ctx, preflight.Object{
		Location: r.Location, GroupKind: schema.GroupKind{Group: r.APIGroup, Kind: r.Kind}, ObjectKey: client.ObjectKey{Namespace: r.Namespace, Name: r.Name},
	})
	g.Expect(err).NotTo(HaveOccurred())
	return obj
}

// identities returns the UID of each installed object that is there and not terminating.
// It leaves out Jobs, which may delete themselves.
func (s *suite) identities(ctx context.Context) map[string]types.UID {
	uids := map[string]types.UID{}
	for _, r := range s.installed {
		if obj := s.live(ctx, Default, r); obj != nil && obj.DeletionTimestamp == nil && !isJob(r) {
			uids[name(r)] = obj.UID
		}
	}
	return uids
}

func name(r api.Resource) string {
	return string(r.Location) + " " + r.Kind + " " + text.Name(r.Namespace, r.Name)
}

func isCRD(r api.Resource) bool { return r.APIGroup == apiextensionsv1.GroupName }

func isJob(r api.Resource) bool { return r.APIGroup == "batch" && r.Kind == "Job" }
