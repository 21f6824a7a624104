package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/manifest"
)

func writesConfigStatus(r request) bool {
	return r.writes() && strings.Contains(r.path, "/providerconfigs/") && strings.HasSuffix(r.path, "/status")
}

// serviceWrites matches all writes except the asynchronous ones: of the config's status, and the pruning of its revisions.
func serviceWrites(r request) bool {
	prunes := r.method == http.MethodDelete && r.to(land.Platform) && strings.Contains(r.path, "/controllerrevisions/")
	return r.writes() && !writesConfigStatus(r) && !prunes
}

func readsService(r request) bool {
	return r.method == http.MethodGet && strings.Contains(r.path, "/widgets/")
}

// counts formats the config's status as "ready/services version=services ...". A ! follows a version that is not
// offered, and a ? follows one for which that is unknown.
func (w *world) counts() string {
	status := read(w.platform, w.config()).Status
	if status.Services == nil || status.ReadyServices == nil {
		return ""
	}
	line := fmt.Sprintf("%d/%d", *status.ReadyServices, *status.Services)
	for _, v := range status.Versions {
		line += fmt.Sprintf(" %s=%d", v.Version, v.Services)
		if v.Offered == nil {
			line += "?"
		} else if !*v.Offered {
			line += "!"
		}
	}
	return line
}

func (w *world) configCondition(conditionType string) metav1.Condition {
	if c := meta.FindStatusCondition(read(w.platform, w.config()).Status.Conditions, conditionType); c != nil {
		return *c
	}
	return metav1.Condition{}
}

var _ = Describe("The fleet", Label("fleet"), func() {
	var w *world
	var address string
	var offered atomic.Pointer[[]string]

	begin := func(world *world) {
		w, address = world, freeAddress()
		w.flags = []string{"--metrics-bind-address=" + address}
		offered.Store(&[]string{"1", "2"})
		w.planWith(func(obj *widget, t Target) error {
			if list := *offered.Load(); !slices.Contains(list, obj.Spec.Version) {
				return &manifest.UnknownVersionError{Version: obj.Spec.Version, Offered: list}
			}
			t.Add(w.configMap(obj.Name))
			return nil
		})
	}
	// series returns this provider's metrics that start with prefix, without the label provider.
	series := func(prefix string) (found []string) {
		page, _ := get(address + "/metrics")
		label := regexp.MustCompile(`provider="` + w.id + `",|,?provider="` + w.id + `"`)
		for line := range strings.Lines(page) {
			if bare := label.ReplaceAllString(line, ""); bare != line && strings.HasPrefix(bare, prefix) {
				found = append(found, strings.TrimSpace(bare))
			}
		}
		return found
	}
	services := func(phase api.Phase, reason, version string, n int) string {
		return fmt.Sprintf(`spr_services{phase=%q,reason=%q,version=%q} %d`, phase, reason, version, n)
	}
	order := func(name, version string) *world {
		tenant := w.tenant(name)
		create(w.onboarding, with(tenant.service(), func(s *widget) { s.Spec.Version = version }))
		return tenant
	}
	withdrawals := func() (notes []string) {
		list := &eventsv1.EventList{}
		Expect(w.platform.List(ctx, list, client.MatchingFields{"regarding.name": w.id, "reason": api.ConditionVersionWithdrawn, "type": "Warning"})).To(Succeed())
		for _, event := range list.Items {
			notes = append(notes, event.Note)
		}
		return notes
	}

	It("is counted by applied version, keeps its counts over a restart, and reports a withdrawn version before any reconcile", Label("race"), func() {
		begin(newWorld())
		w.initialize().start()
		Eventually(w.counts).Should(Equal("0/0 1=0 2=0"))
		w.order()
		paused, unmanaged, typo := order("paused", "1"), order("unmanaged", "2"), order("typo", "x")
		Eventually(w.counts).Should(Equal("3/4 1=2 2=1"))

		By("ignoring versions that tenants make up, and what they write into status")
		unmanaged.setManaged(false)
		annotate(w.onboarding, paused.service(), api.OperationAnnotation, api.OperationIgnore)
		forged := client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Ready","appliedVersion":"forged"}}`))
		Expect(w.onboarding.Status().Patch(ctx, paused.service(), forged)).To(Succeed())
		typo.setVersion("y")
		all := ConsistOf(services(api.PhaseReady, api.ReasonReconcileSuccess, "1", 1), services(api.PhaseUnmanaged, "Ignored", "1", 1),
			services(api.PhaseUnmanaged, api.ReasonUnmanaged, "2", 1), services(api.PhaseProgressing, api.ReasonUnknownVersion, "", 1))
		Eventually(series).WithArguments("spr_services{").Should(all)
		Eventually(w.counts).Should(Equal("1/4 1=2 2=1"))
		Expect(w.configCondition(api.ConditionVersionWithdrawn)).To(haveReason(api.ReasonVersionsOffered))

		By("restarting while every reconcile fails")
		var heal func()
		restart := func() {
			w.whileDown(func() {
				heal = w.net.inject(readsService, answer(http.StatusInternalServerError))
				w.net.forget()
			})
		}
		restart()
		Eventually(series).WithArguments("spr_services{").Should(ContainElement(services("Unknown", api.ReasonNotObserved, "1", 2)))
		Consistently(w.net.seen, "500ms").WithArguments(writesConfigStatus).Should(BeEmpty())
		heal()
		Eventually(series).WithArguments("spr_services{").Should(all)
		Consistently(w.net.seen, "500ms").WithArguments(writesConfigStatus).Should(BeEmpty())

		By("starting a build that lacks a version")
		offered.Store(&[]string{"2"})
		restart()
		Eventually(w.counts).Should(Equal("1/4 1=2! 2=1"))
		stranded := fmt.Sprintf("2 services still run what is no longer on offer (1): %s, %s.", w.key, paused.key)
		Expect(w.configCondition(api.ConditionVersionWithdrawn)).To(And(HaveField("Status", metav1.ConditionTrue), haveReason(api.ReasonVersionInUse, stranded)))
		Expect(w.configCondition(api.ConditionReady)).To(haveReason(api.ReasonReconcileSuccess))
		Eventually(withdrawals).Should(ConsistOf(HavePrefix(stranded)))
		Expect(series("spr_version_offered")).To(ConsistOf(`spr_version_offered{version="1"} 0`, `spr_version_offered{version="2"} 1`))
		heal()

		By("upgrading one tenant, deleting another, and giving a third a spec that fails to decode")
		w.setVersion("2")
		paused.deleteService()
		Eventually(series).WithArguments("spr_services{").Should(ContainElement(services(api.PhaseTerminating, "Ignored", "1", 1)))
		patch(w.onboarding, paused.service(), `{"metadata":{"annotations":null}}`)
		raw := kube.Metadata(schema.GroupVersionKind{Group: string(w.group), Version: "v1", Kind: "Widget"})
		raw.Namespace, raw.Name = w.id, unmanaged.key.Name
		patch(w.onboarding, raw, `{"spec":{"managed":"perhaps"}}`)
		DeferCleanup(patch, w.onboarding, raw, `{"spec":{"managed":true}}`)
		Eventually(w.counts).Should(Equal("1/3 2=2"))
		Eventually(series).WithArguments("spr_services{").Should(ContainElement(services(api.PhaseProgressing, api.ReasonInvalidSpec, "2", 1)))
		Expect(w.configCondition(api.ConditionVersionWithdrawn)).To(haveReason(api.ReasonVersionsOffered))
		Expect(withdrawals()).To(HaveLen(1))
	})

	It("has every metric that the alerts and the dashboard name, and counts blocked changes, failed hooks, repairs and the time to Ready", func() {
		begin(newWorld())
		w.provider.Hooks.BeforeTeardown = func(context.Context, *widget, *settings, Clusters) error { return errors.New("no backup") }
		migrate := stalled(w.hookJob("migrate", "pre-upgrade"))
		w.offers(objectList{w.noteCRD(), w.controller(1), w.configMap("settings")}, objectList{w.configMap("settings")},
			objectList{w.noteCRD(), w.controller(1), w.configMap("settings"), migrate}).ready()
		awaitSeries := func(line string) {
			GinkgoHelper()
			Eventually(series).WithArguments(line).Should(ConsistOf(line))
		}
		awaitSeries(`spr_time_to_ready_seconds_count{cause="install"} 1`)
		awaitSeries(`spr_drift_repairs_total{} 0`)
		patch(w.cluster, w.configMap("settings"), `{"data":{"colour":"red"}}`)
		w.reconcile()
		awaitSeries(`spr_drift_repairs_total{} 1`)

		create(w.cluster, w.note("mine"))
		w.setVersion("2")
		awaitSeries(`spr_changes_blocked{reason="UserResourcesPresent"} 1`)
		w.setVersion("3")
		failJob(w.cluster, migrate)
		awaitSeries(`spr_hook_failures_total{hook="pre-upgrade"} 1`)
		awaitSeries(`spr_changes_blocked{reason="UserResourcesPresent"} 0`)

		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		Eventually(series).WithArguments("spr_services{").Should(ConsistOf(services(api.PhaseTerminating, api.ReasonUserResourcesPresent, "1", 1)))
		w.configure(`{"retirements":[{"version":"3","after":"2999-01-01T00:00:00Z","moveTo":"1"}]}`)
		var rules []byte
		for _, file := range []string{"alerts.yaml", "dashboard.json"} {
			content, err := os.ReadFile("../../examples/scaffold/config/" + file)
			Expect(err).NotTo(HaveOccurred())
			rules = append(rules, content...)
		}
		selectors := regexp.MustCompile(`(spr_\w+\{)([^}]*)`).FindAllStringSubmatch(string(rules), -1)
		Expect(selectors).To(HaveLen(strings.Count(string(rules), "spr_")))
		for _, selector := range selectors {
			Eventually(series).WithArguments(selector[1]).ShouldNot(BeEmpty(), selector[0])
			for _, label := range regexp.MustCompile(`(phase|reason|state)[=!]`).FindAllStringSubmatch(selector[2], -1) {
				Expect(series(selector[1])).To(HaveEach(ContainSubstring(label[1]+"=")), selector[0])
			}
		}

		w.setVersion("1")
		remove(w.cluster, w.note("mine"))
		Eventually(series).WithArguments(`spr_hook_failures_total{hook="BeforeTeardown"}`).ShouldNot(BeEmpty())
	})

	It("is not exported by a standby replica", func() {
		begin(newSeparateWorld())

		By("waiting for a Lease that another replica holds")
		lease := &coordinationv1.Lease{ObjectMeta: w.meta("sp-" + w.id), Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro()),
		}}
		create(w.platform, lease)
		w.flags = append(w.flags, "--leader-elect=true")
		w.initialize().start().order()
		Eventually(w.net.seen).WithArguments(func(r request) bool { return strings.Contains(r.path, "/leases/") }).ShouldNot(BeEmpty())
		Eventually(get).WithArguments(address + "/metrics").ShouldNot(BeEmpty())
		Consistently(series, "500ms").WithArguments("spr_").Should(HaveEach(MatchRegexp(`^spr_(\w+_total|time_to_ready_\w+)\{.* 0$|^spr_build_info\{`)))
		remove(w.platform, lease)
		Eventually(series).WithArguments("spr_services{").Should(ConsistOf(services(api.PhaseReady, api.ReasonReconcileSuccess, "1", 1)))

		By("withdrawing the version with a new config")
		offered.Store(&[]string{"2"})
		patch(w.platform, w.config(), `{"spec":{"pollInterval":"2m"}}`)
		Eventually(w.configCondition).WithArguments(api.ConditionVersionWithdrawn).Should(haveReason(api.ReasonVersionInUse, "1 service still runs", w.key.String()))
		reconcileConfig := func() {
			annotate(w.platform, w.config(), api.OperationAnnotation, api.OperationReconcile)
			Eventually(func() map[string]string { return read(w.platform, w.config()).Annotations }).ShouldNot(HaveKey(api.OperationAnnotation))
		}
		// The counts may still change once, when the service has been reconciled with the new config.
		Eventually(func() []string {
			w.net.forget()
			reconcileConfig()
			reconcileConfig()
			return w.net.seen(writesConfigStatus)
		}).WithTimeout(20 * time.Second).MustPassRepeatedly(2).Should(BeEmpty())
	})

	It("of a migrated provider is counted by the version in the spec, even for an object that is not reconciled", func() {
		begin(newWorld())
		w.migrate(&migratedCode{}, platform.DefaultRoles()).ready()
		w.whileDown(func() { annotate(w.onboarding, w.service(), api.OperationAnnotation, api.OperationIgnore) })
		Eventually(series).WithArguments("spr_services{").Should(ConsistOf(services(api.PhaseUnmanaged, "Ignored", "1", 1)))
		Eventually(w.counts).Should(Equal("0/1 1=1?"))
		Expect(w.configCondition(api.ConditionVersionWithdrawn)).To(BeZero())
	})
})
