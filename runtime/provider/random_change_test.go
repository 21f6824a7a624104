package provider

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

var _ = It("No random sequence of changes, restarts and faults loses a user resource, a field or a claim that the tenant has not given up", Label("random"), func() {
	base := newSeparateWorld().initialize()
	concurrently(*sequences, func(i int) {
		seed := *firstSeed + i
		s := &changes{sequence: sequence{driver: newDriver(base, fmt.Sprint("change", seed)).withLaggingCache(seed), random: rand.New(rand.NewPCG(uint64(seed), 1)), heal: func() {}}}
		s.run()
	})
})

// changes is one seeded run through the versions of a service that is never deleted. It takes its faults and
// restarts from sequence.
type changes struct {
	sequence
	mu sync.Mutex
	// written holds the fields of each Note, as the server confirmed them.
	written map[string]map[string]any
	claims  []client.Object
	board   client.Object
	// allowed is true from when the tenant allows a change until a reconcile has removed the annotation.
	allowed bool
}

const changeVersions = 5

func (s *changes) run() {
	defer s.cleanUp()
	s.written = map[string]map[string]any{}
	boards := with(s.deployment(), func(d *appsv1.Deployment) { d.Name = "boards" })
	s.withPasswordPerVersion().offers(
		objectList{s.notesWith(textAndColour, "v1alpha1", "v1"), s.boardCRD(), boards, s.reselected(1), claim(s.id, "one")},
		objectList{s.notesWith(textAndColour, "v1"), s.boardCRD(), boards, s.reselected(2), claim(s.id, "two")},
		objectList{s.notesWith(textOnly, "v1", "v1alpha1"), s.controller(3), claim(s.id, "two")},
		objectList{s.notesWith(textOnly, "v1"), s.boardCRD(), boards, s.controller(4), s.job(4)},
		objectList{s.notesWith(textAndColour, "v1"), s.controller(5), s.configMap("Not_A_Name")},
	)
	s.order()
	s.stepUntil(api.ReasonReconcileSuccess)
	s.claims = objectList{claim(s.id, "one")}
	s.net.inject(request.writes, s.onChangeWrite)

	actions := []func(){s.writeNote, s.writeNote, s.writeNote, s.toggleBoard, s.pickVersion, s.pickVersion, s.pickVersion, s.pickVersion, s.restart, s.injectFault, s.endFaults, s.endFaults, s.damage, s.allow}
	for range 14 {
		actions[s.random.IntN(len(actions))]()
		if s.random.IntN(3) == 0 {
			s.interruption, s.interruptAfter = []func(){s.restart, s.pickVersion, s.damage}[s.random.IntN(3)], s.random.IntN(6)
		}
		for range 1 + s.random.IntN(4) {
			s.checkedChangeStep()
		}
	}

	s.log("end the faults, and go to version 2")
	s.interruption = nil
	s.heal()
	s.setVersion("2")
	Eventually(func() string {
		s.checkedChangeStep()
		return s.condition(api.ConditionReady).Reason
	}).Should(Equal(api.ReasonReconcileSuccess), func() string { return fmt.Sprint(s.id, s.status()) })
	s.awaitApplied("2")
	s.expectNotesIn("v1", len(s.written))
	expectAll(present, s.cluster, boards, s.deployment())
	expectAll(absent, s.platform, s.pendingObjects())
}

func (s *changes) pickVersion() {
	version := fmt.Sprint(1 + s.random.IntN(changeVersions+1)) // The highest of these versions is not offered.
	s.log("version " + version)
	s.setVersion(version)
}

func (s *changes) allow() {
	if s.offeredToken() != "" {
		s.log("allow the change: " + s.allowUpgrade())
		s.allowed = true
	}
}

// writeNote creates or edits one of two Notes, in any API version. The server may refuse the version or a field.
func (s *changes) writeNote() {
	fields := [][]string{textOnly, textAndColour, textAndColour}[s.random.IntN(3)]
	note := s.noteIn([]string{"v1", "v1alpha1"}[s.random.IntN(2)], fmt.Sprint("note-", s.random.IntN(2)), fields...)
	// For a moment after a CRD has changed, the server still accepts what the old schema accepted.
	i := slices.IndexFunc(read(s.cluster, s.noteCRD()).Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == note.GroupVersionKind().Version
	})
	if i < 0 || slices.ContainsFunc(read(s.cluster, s.noteCRD()).Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return len(v.Schema.OpenAPIV3Schema.Properties["spec"].Properties) < len(fields)
	}) {
		return
	}
	err := s.cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(note), client.FieldOwner("gitops"), client.ForceOwnership)
	s.log(fmt.Sprint("write ", note.GetName(), fields, ": ", err))
	if err == nil {
		s.written[note.GetName()], _, _ = unstructured.NestedMap(note.Object, "spec")
	}
}

func (s *changes) toggleBoard() {
	if s.board != nil {
		s.log("delete the Board")
		remove(s.cluster, s.board)
		s.board = nil
		return
	}
	s.log("create a Board")
	s.board = s.custom("Board", "", "mine")
	create(s.cluster, s.board)
}

func (s *changes) onChangeWrite(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
	s.mu.Lock() // A migration writes several resources at once.
	defer s.mu.Unlock()
	s.interruptAfter--
	if interruption := s.interruption; interruption != nil && s.interruptAfter < 0 {
		s.interruption = nil
		s.log("before " + req.Method + " " + req.URL.Path + ":")
		interruption()
	}
	if req.Method == http.MethodDelete && strings.HasSuffix(req.URL.Path, "/deployments/boards") {
		Expect(s.board == nil || s.allowed).To(BeTrue(), "%s removed the controller of a Board", s.id)
	}
	if s.crashed.Load() {
		return s.crash(true)(req, send)
	}
	return send()
}

func (s *changes) checkedChangeStep() {
	s.step()
	if two := claim(s.id, "two"); len(s.claims) == 1 && presenceOf(s.cluster, two) == present {
		s.claims = append(s.claims, two)
	}
	expectAll(present, s.cluster, s.claims...)
	if s.board != nil {
		expectAll(present, s.cluster, s.board)
	}
	colourless := slices.ContainsFunc(read(s.cluster, s.noteCRD()).Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return len(v.Schema.OpenAPIV3Schema.Properties["spec"].Properties) == 1
	})
	for name, fields := range s.written {
		if colourless && s.allowed {
			delete(fields, "colour")
		}
		Expect(colourless && fields["colour"] != nil).To(BeFalse(), "%s dropped the colour of %s", s.id, name)
		live := s.note(name)
		// The server may be between two states of the CRD.
		Eventually(func() bool {
			err := s.cluster.Get(ctx, client.ObjectKeyFromObject(live), live)
			Expect(apierrors.IsNotFound(err)).To(BeFalse(), "%s lost %s", s.id, name)
			return err == nil
		}).Should(BeTrue(), "%s cannot read %s", s.id, name)
		for field, value := range fields {
			Expect(live.Object["spec"]).To(HaveKeyWithValue(field, value), "%s lost a field of %s", s.id, name)
		}
	}
	s.allowed = s.allowed && read(s.onboarding, s.service()).Annotations[s.group.AllowUpgrade()] != ""
}
