package provider

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/api"
)

// This file has the events that start a step of a history, and the faults that disturb one.

// chooseEvent does what a tenant might do in the current state. The provider does not run meanwhile.
func (t *timeline) chooseEvent() {
	type event = func()
	events := append(slices.Repeat([]event{t.upgrade}, 14), t.downgrade, t.downgrade, t.downgrade, t.widenCRD, t.widenCRD, t.editPlannedValue)
	events = append(events, slices.Repeat([]event{t.restoreSomething}, 6)...)
	switch {
	case t.applied == 0:
		events = []event{t.consent, t.consent, t.consent, t.consent, t.setStaleConsent}
	case t.blocked:
		events = []event{t.consent, t.consent, t.consent, t.consentTooLate, t.consentToAnotherVersion, t.setStaleConsent, t.giveUp, t.giveUp, t.removeCause, t.restoreSomething}
	}
	oneOf(t.random, events)()
}

func (t *timeline) target() *serviceModel { return t.versions[t.ordered-1] }

// publish offers a further version, and returns its number.
func (t *timeline) publish(m *serviceModel, changes ...string) int {
	t.versions = append(t.versions, m)
	t.rendered = append(t.rendered, t.render(m))
	t.offers(t.rendered...)
	t.logf("version %d: %s", len(t.versions), strings.Join(changes, "; "))
	return len(t.versions)
}

func (t *timeline) orderVersion(version int) {
	t.logf("the tenant orders version %d", version)
	t.ordered = version
	t.setVersion(strconv.Itoa(version))
}

func (t *timeline) upgrade() {
	next, changes := t.nextVersion(t.target())
	t.changeVersion(t.publish(next, changes...))
}

func (t *timeline) downgrade() {
	if t.applied == 1 {
		t.upgrade()
		return
	}
	t.changeVersion(1 + t.random.IntN(t.applied-1))
}

func (t *timeline) changeVersion(version int) {
	if t.chance(25) {
		t.setStaleConsent()
	}
	t.orderVersion(version)
	t.current.raced = t.chance(60)
	if t.chance(25) {
		t.current.orderAfterCrash = 1 + t.random.IntN(len(t.versions))
	}
}

func (t *timeline) consent() {
	t.setConsent(t.token)
	t.current.raced = t.chance(30)
	t.current.mustPass = "the tenant has consented"
}

// consentTooLate sets a token after more has been added, which the token does not cover unless it is of the same kind.
func (t *timeline) consentTooLate() {
	for range 3 {
		t.addSomething()
	}
	t.consent()
	t.current.mustPass = ""
}

// consentToAnotherVersion sets the token, but orders a version that differs in nothing that matters to the loss.
func (t *timeline) consentToAnotherVersion() {
	t.setConsent(t.token)
	next := t.target().deepCopy()
	next.Image++
	t.orderVersion(t.publish(next, "change the image"))
}

func (t *timeline) giveUp() { t.orderVersion(t.applied) }

// removeCause gives up all that is at stake, after which the upgrade must resume by itself.
func (t *timeline) removeCause() {
	for _, r := range t.oracle.snapshot().atStake(t.target()) {
		t.logf("the tenant removes %s %v", r.id, r.keys)
		for _, key := range r.keys {
			t.write(t.asTenant(), r.id, `{%q:{%q:null}}`, r.id.section(), key)
		}
		if len(r.keys) == 0 {
			t.discard(r.id)
		}
		t.oracle.release(r.holding)
	}
}

// widenCRD applies a newer CRD by hand. Mostly a resource uses the new field, so that the CRD cannot be repaired.
func (t *timeline) widenCRD() {
	kind := t.liveKind()
	name := oneWhere(t.random, fieldNames, func(name string) bool { return kind.field(name) == nil })
	if name == nil {
		t.upgrade()
		return
	}
	kind.add(t.newField(*name))
	t.logf("the tenant adds %+v to the CRD of %s", *kind.field(*name), kind.Name)
	t.widened = true
	wider := t.renderKind(*kind)
	Eventually(func() error {
		live := read(t.cluster, wider)
		live.Spec.Versions = wider.Spec.Versions
		return t.asTenant().Update(ctx, live)
	}).Should(Succeed(), t.id)
	t.oracle.awaitSchema(kind)
	if t.chance(80) {
		t.createUserResource(kind.Name, map[string]string{*name: customValue})
	}
	t.requestReconcile()
}

// editPlannedValue is drift, whose repair is no loss.
func (t *timeline) editPlannedValue() {
	obj := oneOf(t.random, append([]objectModel{{ID: settingsID, Keys: []string{"mode"}}}, t.running.Objects...))
	key := permanentField
	if obj.ID.isStore() {
		key = obj.Keys[0]
	}
	t.logf("the tenant changes the planned %s of %s", key, obj.ID)
	t.setValue(t.asTenant(), obj.ID, key, customValue)
	t.requestReconcile()
}

func (t *timeline) requestReconcile() {
	annotate(t.onboarding, t.service(), api.OperationAnnotation, api.OperationReconcile)
}

// crashAtSomeWrite ends the provider's process once, just before or after one of its next writes.
func (t *timeline) crashAtSomeWrite() (heal func()) {
	remaining, after := t.random.IntN(10), t.chance(50)
	return t.net.inject(request.writes, func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if remaining--; remaining != -1 {
			return send()
		}
		t.logf("the provider crashes at %s %s (sent: %t)", req.Method, req.URL.Path, after)
		return t.crash(after)(req, send)
	})
}

// raceNarrowing has the tenant use a field at the last moment: just before the write that drops it reaches the server.
func (t *timeline) raceNarrowing(before *snapshot) (heal func()) {
	writesCRD := func(r request) bool {
		return controlPlaneWrites(r) && r.method != http.MethodDelete && strings.Contains(r.path, "/customresourcedefinitions/")
	}
	return t.net.inject(writesCRD, func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		body := bodyOf(req)
		for _, kind := range t.running.Kinds {
			if !strings.Contains(req.URL.Path, "/"+resourceOfKind(kind.Name)+".") || !strings.Contains(body, "openAPIV3Schema") {
				continue
			}
			if i := slices.IndexFunc(kind.Fields, func(f fieldModel) bool { return !strings.Contains(body, strconv.Quote(f.Name)) }); i >= 0 {
				t.createLate(before, kind.Name, kind.Fields[i].Name)
			}
		}
		return send()
	})
}

func (t *timeline) createLate(before *snapshot, kind, field string) {
	id := objectID{kind, t.newName("late")}
	obj := t.withValues(id, map[string]string{field: customValue}).(*unstructured.Unstructured)
	err := t.asTenant().Create(ctx, obj)
	t.logf("just before its CRD is written, the tenant creates %s with %s: %v", id, field, err)
	switch {
	case err == nil:
		t.count("late resources accepted")
		before.readings = append(before.readings, readingOf(t.oracle.hold(id, userResource), obj))
		t.current.mustPass = ""
	case refusedByFence(err):
		t.count("late resources refused")
	default:
		t.failf("[unexpected refusal] %v", err)
	}
}
