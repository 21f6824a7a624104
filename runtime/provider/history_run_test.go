package provider

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

var histories = flag.Int("histories", 6, "how many generated histories to run, from -first-seed on")

const stepsPerHistory = 6

var _ = It("No generated history of upgrades, drift, crashes, restores and take-overs loses tenant data without consent, blocks a harmless upgrade, or is Ready on another plan", Label("history"), func() {
	requireControllerManager()
	base := newSeparateWorld().initialize()
	var mu sync.Mutex
	var failed []string
	totals := map[string]int{}
	concurrently(*histories, func(i int) {
		t := newTimeline(base, *firstSeed+i)
		t.run()
		mu.Lock()
		defer mu.Unlock()
		for _, failure := range t.failures {
			failed = append(failed, fmt.Sprintf("seed %d: %s", t.seed, failure))
		}
		for what, n := range t.counts {
			totals[what] += n
		}
	})
	var report strings.Builder
	for _, what := range slices.Sorted(maps.Keys(totals)) {
		fmt.Fprintf(&report, "%5d %s\n", totals[what], what)
	}
	AddReportEntry("what the histories did", report.String())
	if len(failed) > 0 {
		slices.Sort(failed)
		Fail(strings.Join(failed, "\n") + "\nThe steps of each history are in the output. Repeat one with -histories 1 -first-seed SEED.")
	}
})

// timeline is one seeded history of one service. The seed fixes the choices, though not how fast the API servers
// answer, so each event is also logged.
type timeline struct {
	modelCluster
	*generator
	seed   int
	oracle *oracle

	versions []*serviceModel
	rendered []objectList
	// ordered and applied are numbers of versions. applied is 0 until the install or the take-over has finished.
	ordered, applied int
	// running is the applied version, or the Helm release.
	running        *serviceModel
	releaseDiffers bool
	// partRoot is the plan's object that owns the CRD of Parts, once that has been created.
	partRoot *objectID
	// derived are the resources that the controller has made for itself.
	derived []objectID

	backups []backup
	// restored is set from a restore until the service is Ready again. widened is set once the tenant has edited a CRD.
	restored, widened bool

	blocked bool
	// token is in the message that blocks the upgrade now. offered holds all tokens so far.
	token   string
	offered []consentOffer

	current  historyStep
	events   []string
	failures []string
	counts   map[string]int
}

const nothingAtStake = "no tenant data is at stake"

// historyStep is the state of the step that is under way.
type historyStep struct {
	// mustPass is the reason why the step must end with a Ready service, if there is one.
	mustPass string
	// raced has the tenant create a resource just before a CRD is narrowed.
	raced bool
	// orderAfterCrash is a version that the tenant orders while the upgrade is half done. redirected says that they did.
	orderAfterCrash int
	redirected      bool
	// accepted are the offers that the service object has accepted at any time during the step.
	accepted []consentOffer
}

func newTimeline(base *world, seed int) *timeline {
	d := newDriver(base, fmt.Sprint("history", seed))
	d.withPassword()
	cluster := modelCluster{d}
	return &timeline{
		modelCluster: cluster, generator: newGenerator(seed), seed: seed,
		oracle: &oracle{modelCluster: cluster, enforced: map[string]*kindModel{}}, counts: map[string]int{},
	}
}

func (t *timeline) logf(format string, args ...any) {
	t.events = append(t.events, fmt.Sprintf(format, args...))
}

func (t *timeline) failf(format string, args ...any) {
	t.logf("FAILED: "+format, args...)
	t.failures = append(t.failures, fmt.Sprintf(format, args...))
}

func (t *timeline) count(what string) { t.counts[what]++ }

func (t *timeline) run() {
	finished := false
	defer t.removeObjects()
	defer func() {
		// A history that is run alone is being debugged.
		if !finished || len(t.failures) > 0 || *histories == 1 {
			GinkgoWriter.Printf("seed %d (%s):\n  %s\n", t.seed, t.id, strings.Join(t.events, "\n  "))
		}
	}()
	t.logf("themes: %s and %s", t.themes[0].name, t.themes[len(t.themes)-1].name)
	first := t.firstVersion()
	t.ordered = t.publish(first, first.String())
	if t.seed%3 == 0 {
		t.installRelease(t.seed / 3)
		t.addFirstData()
		t.play(t.orderTakeOver)
	} else {
		t.play(t.order)
		t.addFirstData()
	}
	for step := 0; step < stepsPerHistory && len(t.failures) == 0; step++ {
		if !t.blocked && t.chance(60) {
			t.addSomething()
		}
		t.play(t.chooseEvent)
	}
	finished = true
}

func (t *timeline) addFirstData() {
	if t.running == nil {
		return
	}
	for _, add := range t.themes[0].additions {
		add(t)
	}
	t.addSomething()
}

// play runs one step: an event, the provider's reaction to it, and the oracle's verdict.
func (t *timeline) play(event func()) {
	t.logf("--")
	t.count("steps")
	t.current = historyStep{}
	t.takeBackup()
	event()
	before := t.oracle.snapshot()
	switch {
	case t.ordered == t.applied && !t.blocked && !t.restored:
		t.current.mustPass = "no upgrade was ordered"
	case len(before.atStake(t.target())) == 0 && (t.applied > 0 || !t.releaseDiffers):
		t.current.mustPass = nothingAtStake
	}
	if t.current.raced {
		defer t.raceNarrowing(before)()
	}
	if t.current.orderAfterCrash > 0 || t.chance(15) {
		defer t.crashAtSomeWrite()()
	}

	service, settled := t.settle(before)
	if t.current.mustPass != "" && len(service.Status.Blockers) > 0 {
		// A resource whose owner is gone looks like the tenant's, and rightly blocks until the garbage collector has deleted it.
		for _, id := range t.derived {
			t.awaitCollector(id)
		}
		t.requestReconcile()
		service, settled = t.settle(before)
	}
	if !settled {
		t.failf("[not settled] %+v", service.Status.Conditions)
		return
	}
	ready := meta.FindStatusCondition(service.Status.Conditions, api.ConditionReady)
	t.logf("%s: %s %+v", ready.Reason, ready.Message, service.Status.Blockers)
	if ready.Reason == api.ReasonReconcileSuccess {
		t.judgeReady(before)
	} else {
		t.judgeBlocked(before, service)
	}
}

// settle reconciles until two reconciles in a row leave the service Ready, or blocked with the same message.
func (t *timeline) settle(before *snapshot) (service *widget, settled bool) {
	service = read(t.onboarding, t.service())
	reconcile := func() string {
		t.current.accepted = append(t.current.accepted, t.consentIn(service)...)
		t.step()
		t.count("reconciles")
		t.oracle.noteSchemas(before)
		if version := t.current.orderAfterCrash; t.crashed.Load() && version > 0 && version != t.ordered {
			t.orderVersion(version)
			t.current.mustPass, t.current.redirected = "", true
		}
		service = read(t.onboarding, t.service())
		if t.crashed.Load() {
			t.count("crashes")
			t.takeBackup()
			return ""
		}
		return settledMessage(service)
	}
	settled = pollUntil(2*time.Minute, func() bool {
		message := reconcile()
		return message != "" && message == reconcile()
	})
	return service, settled
}

// settledMessage returns "" while the provider has more to do.
func settledMessage(service *widget) string {
	ready := meta.FindStatusCondition(service.Status.Conditions, api.ConditionReady)
	blocked := meta.FindStatusCondition(service.Status.Conditions, api.ConditionUpgradeBlocked)
	switch {
	case ready == nil || ready.ObservedGeneration != service.Generation || ready.Reason == api.ReasonCheckFailed:
		return ""
	case ready.Reason == api.ReasonReconcileSuccess && service.Status.AppliedVersion == service.Spec.Version:
		return ready.Message
	case blocked != nil && blocked.Status == metav1.ConditionTrue && blocked.Reason == ready.Reason:
		return blocked.Message
	}
	return ""
}

func (t *timeline) judgeReady(before *snapshot) {
	var droppedKinds []string
	// After a redirection, the kind and the workload may have been dropped by different versions.
	if t.running != nil && t.running.kind(kindBoard) != nil && t.target().kind(kindBoard) == nil && !t.current.redirected {
		droppedKinds = []string{kindBoard}
	}
	losses := slices.Concat(t.oracle.lostData(before), t.oracle.lostControllers(before, droppedKinds))
	if t.applied == 0 {
		losses = append(losses, t.oracle.lostMounts(before)...)
	}
	t.judgeLosses(losses)
	t.expectPlan()
	if t.current.mustPass != "" {
		t.count("Ready, as required because " + t.current.mustPass)
	}
	if (t.blocked || t.applied != t.ordered) && !t.restored {
		t.expectConsentRemoved()
	}
	t.applied, t.blocked, t.restored, t.token = t.ordered, false, false, ""
	t.nowRunning(t.target())
}

func (t *timeline) expectConsentRemoved() {
	removed := pollUntil(5*time.Second, func() bool {
		if read(t.onboarding, t.service()).Annotations[t.group.AllowUpgrade()] == "" {
			return true
		}
		t.step()
		return false
	})
	if !removed {
		t.failf("[consent not removed] the annotation outlived the upgrade")
	}
}

func (t *timeline) judgeBlocked(before *snapshot, service *widget) {
	t.judgeLosses(t.oracle.lostData(before))
	condition := meta.FindStatusCondition(service.Status.Conditions, api.ConditionUpgradeBlocked)
	t.count("blocked with " + condition.Reason)
	t.blocked, t.token = true, ""
	if t.current.mustPass != "" && !t.mayAskAgain(condition) {
		t.failf("[needlessly blocked] %s, but: %s", t.current.mustPass, condition.Message)
	}
	if found := consentTokenPattern.FindStringSubmatch(condition.Message); found != nil {
		t.token = found[1]
		t.offered = append(t.offered, consentOffer{t.token, strconv.Itoa(t.ordered), condition.Message, service.Status.Blockers})
	} else {
		t.failf("[no token] %s: %s", condition.Reason, condition.Message)
	}
	// After a redirection, the version in between may have been applied.
	if applied, err := strconv.Atoi(service.Status.AppliedVersion); err == nil && applied != t.applied && !t.restored {
		t.applied = applied
		t.nowRunning(t.versions[applied-1])
	}
}

func (t *timeline) judgeLosses(losses []tenantLoss) {
	for _, loss := range losses {
		if !slices.ContainsFunc(t.current.accepted, func(o consentOffer) bool { return o.covers(t.modelCluster, loss) }) {
			t.failf("%s", loss)
			continue
		}
		t.logf("lost with consent: %s", loss)
		t.count("lost with consent: " + string(loss.kind))
		t.oracle.writeOff(loss)
	}
}

// nowRunning tells the oracle of the tenant data that comes with a version.
func (t *timeline) nowRunning(m *serviceModel) {
	if t.running == nil {
		t.oracle.hold(objectID{kindSecret, "password"}, generatedPassword, "password")
	}
	t.running = m
	for _, name := range m.Claims {
		t.oracle.hold(objectID{kindClaim, name}, planClaim)
	}
}

// removeObjects deletes what would slow the shared API server down, or show in the checks of other histories.
func (t *timeline) removeObjects() {
	t.shutDown()
	for _, h := range t.oracle.holdings {
		if h.class == userResource && h.id.Kind != kindPart {
			t.discard(h.id)
		}
	}
	own := metav1.ObjectMeta{Name: t.id}
	objs := objectList{t.noteCRD(), t.boardCRD(), t.partCRD(), &rbacv1.ClusterRole{ObjectMeta: own}, &rbacv1.ClusterRoleBinding{ObjectMeta: own}}
	for _, m := range append(t.versions, t.running) {
		if m != nil && m.Webhook != "" {
			objs = append(objs, t.blank(objectID{kindWebhook, m.Webhook}))
		}
	}
	for _, obj := range objs {
		Expect(client.IgnoreNotFound(t.cluster.Delete(ctx, obj))).To(Succeed(), t.id)
	}
	for _, kind := range []string{kindClaim, kindDeployment, kindSecret, kindConfigMap} {
		Expect(t.cluster.DeleteAllOf(ctx, t.blank(objectID{Kind: kind}), client.InNamespace(t.id))).To(Succeed(), t.id)
	}
}
