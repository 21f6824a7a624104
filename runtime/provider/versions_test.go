package provider

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/manifest"
)

// objectList has one version of a service.
type objectList = []client.Object

// offers gives the plan the versions 1, 2 and so on.
func (w *world) offers(versions ...objectList) *world {
	w.planWith(func(obj *widget, t Target) error {
		n, err := strconv.Atoi(obj.Spec.Version)
		if err != nil || n > len(versions) {
			return &manifest.UnknownVersionError{Version: obj.Spec.Version}
		}
		t.Add(versions[n-1]...)
		return nil
	})
	return w
}

// withPasswordPerVersion adds a password that is generated again for each version, as a chart's would be.
func (w *world) withPasswordPerVersion() *world {
	plan := w.provider.Plan
	w.provider.Plan = func(ctx context.Context, obj *widget, cfg *settings, p *Plan) error {
		objs, err := p.Once(ctx, "password", obj.Spec.Version, func() ([]client.Object, error) {
			return objectList{&corev1.Secret{ObjectMeta: w.meta("password"), StringData: map[string]string{"password": rand.Text()}}}, nil
		})
		if err != nil {
			return err
		}
		p.ControlPlane(w.id).Add(objs...)
		return plan(ctx, obj, cfg, p)
	}
	return w
}

func (w *world) pendingObjects() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: w.onPlatform("pending")}
}

func (w *world) awaitApplied(version string) {
	GinkgoHelper()
	w.awaitReason(api.ReasonReconcileSuccess, "Version "+version)
	Expect(w.status().AppliedVersion).To(Equal(version))
	Expect(w.status().Conditions).NotTo(ContainElement(HaveField("Type", api.ConditionUpgradeBlocked)))
}

func (w *world) changeTo(version string) {
	GinkgoHelper()
	w.setVersion(version)
	w.awaitApplied(version)
}

func (w *world) awaitUpgradeBlocked(reason string, parts ...string) {
	GinkgoHelper()
	Eventually(w.condition).WithArguments(api.ConditionUpgradeBlocked).Should(And(HaveField("Status", metav1.ConditionTrue), haveReason(reason, parts...)),
		func() string { return fmt.Sprint(w.condition(api.ConditionReady)) })
}

// expectRefusal sets a version, and asserts that the change is blocked and writes nothing to the ControlPlane.
func (w *world) expectRefusal(version, reason string, parts ...string) {
	GinkgoHelper()
	applied := w.status().AppliedVersion
	w.net.forget()
	w.setVersion(version)
	w.awaitUpgradeBlocked(reason, parts...)
	Expect(w.condition(api.ConditionReady)).To(haveReason(reason, parts...))
	Expect(w.status().AppliedVersion).To(Equal(applied))
	w.expectIdle()
	Expect(w.net.seen(controlPlaneWrites)).To(BeEmpty())
}

// expectIdle asserts that further reconciles write nothing.
func (w *world) expectIdle() {
	GinkgoHelper()
	writes := func() []string {
		before := len(w.net.seen(serviceWrites))
		w.reconcile()
		return w.net.seen(serviceWrites)[before:]
	}
	w.reconcile()
	// The landscape marks a workload as ready asynchronously, which causes further status writes and Events.
	Eventually(writes).WithTimeout(20 * time.Second).ShouldNot(ContainElement(Or(HaveSuffix("/status"), ContainSubstring("/events"))))
	Expect(writes()).To(HaveEach(HaveSuffix("/widgets/dev")), "only the operation annotation may be removed")
}

var consentToken = regexp.MustCompile(`allow-upgrade=(loss-\S+)$`)

// offeredToken returns the token that the blocked upgrade asks for, or "".
func (w *world) offeredToken() string {
	GinkgoHelper()
	if match := consentToken.FindStringSubmatch(w.condition(api.ConditionUpgradeBlocked).Message); match != nil {
		return match[1]
	}
	return ""
}

// allowUpgrade accepts the loss that blocks the upgrade, and returns the token.
func (w *world) allowUpgrade() string {
	GinkgoHelper()
	token := w.offeredToken()
	Expect(token).NotTo(BeEmpty(), "%s offers no token: %v", w.id, w.condition(api.ConditionReady))
	w.setConsent(token)
	return token
}

func (w *world) setConsent(value string) {
	GinkgoHelper()
	annotate(w.onboarding, w.service(), w.group.AllowUpgrade(), value)
}

// controller is the Deployment with the image of a version.
func (w *world) controller(version int) *appsv1.Deployment {
	d := w.deployment()
	d.Spec.Template.Spec.Containers[0].Image = fmt.Sprint("example.com/notes:", version)
	return d
}

func (w *world) image() string {
	GinkgoHelper()
	return read(w.cluster, w.deployment()).Spec.Template.Spec.Containers[0].Image
}

// notesWith is the CRD of Notes whose spec has these string fields, in the versions given. The first is stored.
func (w *world) notesWith(fields []string, versions ...string) *apiextensionsv1.CustomResourceDefinition {
	c := w.noteCRD()
	c.Spec.Versions = nil
	for i, name := range versions {
		spec := apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{}}
		for _, field := range fields {
			spec.Properties[field] = apiextensionsv1.JSONSchemaProps{Type: "string"}
		}
		version := crdVersion(name, true, i == 0)
		version.Schema.OpenAPIV3Schema.Properties["spec"] = spec
		c.Spec.Versions = append(c.Spec.Versions, version)
	}
	return c
}

var (
	textOnly      = []string{"text"}
	textAndColour = []string{"text", "colour"}
)

// noteIn returns a Note in an API version. The value of each field is its name.
func (w *world) noteIn(version, name string, fields ...string) *unstructured.Unstructured {
	note, spec := w.note(name), map[string]any{}
	note.SetAPIVersion(w.userGroup() + "/" + version)
	for _, field := range fields {
		spec[field] = field
	}
	note.Object["spec"] = spec
	return note
}

func (w *world) specOf(note *unstructured.Unstructured) map[string]any {
	GinkgoHelper()
	spec, _ := read(w.cluster, note).Object["spec"].(map[string]any)
	return spec
}

// applyAs writes with server-side apply, as a GitOps tool does.
func applyAs(c client.Client, manager string, obj *unstructured.Unstructured) error {
	return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj.DeepCopy()), client.FieldOwner(manager), client.ForceOwnership)
}

// with applies change to obj, and returns obj.
func with[T client.Object](obj T, change func(T)) T {
	change(obj)
	return obj
}
