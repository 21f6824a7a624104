package e2e

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/compat/openmcp"
	"github.com/spr/spr/test/fixture"
)

func (f folder) edit(name, old, replacement string) {
	GinkgoHelper()
	Expect(f.read(name)).To(ContainSubstring(old))
	f.write(name, strings.Replace(f.read(name), old, replacement, 1))
}

func migrated(generation string, flags ...string) folder {
	GinkgoHelper()
	project := folder(GinkgoT().TempDir())
	Expect(fixture.Upstream(string(project), generation)).To(Succeed())
	project.run(spr, append([]string{"migrate"}, flags...)...)
	return project
}

var _ = Describe("An existing provider", func() {
	It("passes its tests after an upgrade from older templates, with its author's edits", func() {
		project := folder(GinkgoT().TempDir())
		project.run(olderSpr, "init", "notes", "--dir", ".")
		project.edit("api/v1alpha1/types.go", "type NotesSpec struct {", "type NotesSpec struct {\n\tColours []string `json:\"colours,omitempty\"`")
		project.edit("config/samples/service.yaml", "spec:", "spec:\n  colours: [green]")
		project.edit("plan.go", "\tobjs, err :=", "\tif len(obj.Spec.Colours) == 0 {\n\t\tpanic(`no colours`)\n\t}\n\tobjs, err :=")
		project.edit("main.go", "\tHooks: ", "\tHideBlockerNames: true,\n\tHooks: ")
		project.run("go", "mod", "edit", "-require=github.com/beorn7/perks@v1.0.1")
		project.run("make", "generate")

		Expect(project.run(spr, "upgrade")).To(MatchRegexp(`(?s)Merged:.*_notes.yaml.*main.go.*Kept:.*plan.go`))
		project.expectUnchangedBy("go", "mod", "tidy")
		project.expectUnchangedBy("make", "generate")
		Expect(project.read("main.go")).To(ContainSubstring("HideBlockerNames"))
		project.expectConformance()
	})

	for _, generation := range fixture.Generations {
		It("builds without the upstream modules after a migration from the generation "+generation, func() {
			project := migrated(generation)
			project.run("go", "vet", "./...")
			Expect(project.run("go", "list", "-deps", "./...")).NotTo(MatchRegexp("opencontrolplane-runtime|openmcp-operator"))
			if generation == "v1" {
				Expect(project.fail("go", "run", "./cmd/kettle", "run", "--provider-name=kettle")).To(ContainSubstring("Guard is empty"))
			}
		})
	}
})

const (
	teapots = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"pots.tea.example.com"},"spec":{"group":"tea.example.com",
"scope":"Namespaced","names":{"kind":"Pot","plural":"pots"},"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`
	oldRequest = `
apiVersion: clusters.openmcp.cloud/v1alpha1
kind: AccessRequest
metadata:
  name: kettle--kitchen--cp
  namespace: %[1]s
  finalizers: [clusters.openmcp.cloud/clusteraccess]
  labels: {openmcp.cloud/managed-by: Kettle, openmcp.cloud/managed-purpose: default.kitchen.mcp}
spec:
  requestRef: {name: kitchen, namespace: %[1]s}
  token: {permissions: [{rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}]}
`
)

// migratedProviderKeepsItsTenants is a spec of the container that has the platform.
func migratedProviderKeepsItsTenants(ctx context.Context, p platform) {
	project := migrated("v1", "--guard", "tea.example.com")
	project.write("Makefile", "build:\n\tgo build -o bin/provider ./cmd/kettle\n")
	project.write("config/samples/providerconfig.yaml", `{"apiVersion":"kettle.services.openmcp.cloud/v1alpha1","kind":"ProviderConfig","metadata":{"name":"kettle"},"spec":{"offered":"green"}}`)
	offer := func(tea string) {
		p.kubectl("platform", "patch", "providerconfigs.kettle.services.openmcp.cloud/kettle", "--type=merge", "-p", `{"spec":{"offered":"`+tea+`"}}`)
	}

	By("adopting the request and the finalizer of the old provider")
	tenantNamespace, _ := openmcp.StableMCPNamespace("kitchen", "default")
	requests := func() string {
		return p.kubectl("platform", "get", "accessrequests", "-n", tenantNamespace, "-o", "jsonpath={.items[*].metadata.uid}")
	}
	Expect(p.AddControlPlane(ctx, types.NamespacedName{Namespace: "default", Name: "kitchen"})).To(Succeed())
	p.kubectl("platform", "wait", "--for=create", "namespace/"+tenantNamespace)
	p.apply("platform", fmt.Sprintf(oldRequest, tenantNamespace))
	p.apply("controlplane", teapots)
	seeded := requests()
	d := p.deploy(ctx, "kettle", project, "--cup=bowl")
	p.apply("onboarding", `{"apiVersion":"kettle.services.openmcp.cloud/v1alpha1","kind":"Kettle","metadata":{"name":"kitchen","finalizers":["kettle.example.com/old"]},"spec":{"tea":"green"}}`)
	d.await("kitchen", "Ready +The service is ready")
	Expect(requests()).To(Equal(seeded))
	get := func(path string) string {
		return p.kubectl("onboarding", "get", "kettle/kitchen", "-o", "jsonpath="+path)
	}
	Expect(get("{.metadata.finalizers} {.status.resources} {.spec.managed}")).To(Equal(`["kettle.example.com/old"] ["bowl"] true`))
	Expect(p.kubectl("platform", "get", "accessrequests", "-A")).To(ContainSubstring("kettle.kettle.services.openmcp.cloud--onboarding-run"))

	By("blocking with the rights that it has added, and repairing meanwhile")
	p.apply("controlplane", `{"apiVersion":"tea.example.com/v1","kind":"Pot","metadata":{"name":"blue"}}`)
	p.kubectl("onboarding", "delete", "kettle/kitchen", "--wait=false")
	d.await("kitchen", `Terminating .*1 Pot \(default/blue\)`)
	Expect(get("{.status.blockers[0].examples[0].name}")).To(Equal("blue"))
	p.kubectl("controlplane", "delete", "configmap/bowl")
	d.reconcile("kitchen")
	p.kubectl("controlplane", "get", "configmap/bowl")

	By("refusing force, since Delete decides what is deleted")
	p.kubectl("onboarding", "annotate", "kettle/kitchen", "kettle.services.openmcp.cloud/deletion-policy=force")
	Eventually(get).WithArguments("{.status.conditions[*].reason}").Should(ContainSubstring("InvalidDeletionPolicy"))
	p.kubectl("onboarding", "annotate", "kettle/kitchen", "kettle.services.openmcp.cloud/deletion-policy-")

	By("holding when Delete swallows an error")
	offer("black")
	d.await("kitchen", "cannot be kept in repair")
	p.kubectl("controlplane", "delete", "pot/blue")
	d.await("kitchen", "The service was not removed: that tea is not offered")
	Expect(p.kubectl("controlplane", "get", "validatingadmissionpolicies")).To(ContainSubstring("spr-fence"))

	By("finishing")
	offer("green")
	p.kubectl("onboarding", "wait", "kettle/kitchen", "--for=delete", "--timeout=3m")
	Expect(p.kubectl("controlplane", "get", "configmaps,validatingadmissionpolicies")).NotTo(MatchRegexp("bowl|spr-fence"))
	Expect(requests()).To(BeEmpty())
}
