package e2e

import (
	"encoding/base64"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/spr/spr/runtime/landscape"
)

func testChart() string { return testdata("shop") }

const (
	order = `{"apiVersion":"shop.example.com/v1","kind":"Order","metadata":{"name":"books"}}`
	shelf = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: shelves.stock.example.com}
spec:
  group: stock.example.com
  scope: Cluster
  names: {kind: Shelf, plural: shelves}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`
	database = `{"apiVersion":"postgresql.cnpg.io/v1","kind":"Cluster","metadata":{"name":"orders"},"spec":{"instances":1,"storage":{"size":"1Gi"}}}`
)

var _ = Describe("A generated provider's binary", Ordered, ContinueOnFailure, slow, func() {
	var p platform
	BeforeAll(func(ctx SpecContext) { p = startPlatform(ctx) })

	It("has a ServiceProvider sample that the platform's real CRD accepts", func() {
		if realCRDs() == "" {
			Skip("SPR_SHARED is not set, so the platform's CRDs are not at hand")
		}
		sample := generate("accepted").path("config/samples/serviceprovider.yaml")
		Expect(p.kubectl("platform", "create", "--dry-run=server", "--validate=strict", "-f", sample)).To(ContainSubstring("accepted created"))
	})

	It("keeps its tenants when it has been migrated", func(ctx SpecContext) { migratedProviderKeepsItsTenants(ctx, p) })

	for _, release := range releases() {
		Describe("upgraded from "+release.Version(), Label("release"), func() { describeUpgraded(release, &p) })
	}

	It("moves between two versions of CloudNativePG, and back, under a user's Cluster", func(ctx SpecContext) {
		project := generate("cnpg", "--manifests", realService("cnpg-1.29.1.yaml"), "--service-version", "1.29.1")
		project.write("manifests/1.30.0/install.yaml", folder("").read(realService("cnpg-1.30.0.yaml")))
		d := p.deploy(ctx, "cnpg", project)
		d.order(ctx, "postgres")
		d.await("postgres", "Version 1.29.1 is installed")
		p.apply("controlplane", database)
		identity := func() string {
			return p.kubectl("controlplane", "get", "clusters.postgresql.cnpg.io/orders", "-o", "jsonpath={.metadata.uid}{.metadata.deletionTimestamp}")
		}
		before := identity()
		for _, version := range []string{"1.30.0", "1.29.1"} {
			d.setVersion("postgres", version)
			d.await("postgres", "Ready .*Version "+version+" is installed")
			Expect(p.kubectl("controlplane", "get", "deployments", "-n", "cnpg-system", "-o", "wide")).To(ContainSubstring("cloudnative-pg:" + version))
			Expect(identity()).To(Equal(before))
		}
		d.setVersion("postgres", "2")
		d.await("postgres", "UnknownVersion .*one of: 1.29.1, 1.30.0")
	})

	It("installs a chart from a private registry, and outlasts its outage", func(ctx SpecContext) {
		r := startRegistry()
		digest, url := r.push(testChart(), "0.9.0"), "oci://"+r.host+"/charts/shop"
		r.push(testChart(), "1.0.0")

		By("generating with the author's own login and CA")
		author := folder(GinkgoT().TempDir())
		author.write("ca.crt", r.authority())
		author.write("values.yaml", "replicas: 2\ncache: {size: large}\n")
		asAuthor := []string{"HOME=" + string(author), "HELM_CONFIG_HOME=" + string(author), "SSL_CERT_FILE=ca.crt"}
		generate := func(args ...string) []string {
			return slices.Concat(asAuthor, []string{spr, "init", "shop", "--values", "values.yaml", "--chart"}, args)
		}
		Expect(author.fail("env", generate(url)...)).To(ContainSubstring("helm registry login"))
		author.write("registry/config.json", r.login(registryPassword))
		for _, older := range [][]string{{url + ":0.9.0"}, {url + "@" + digest}, {url, "--service-version", "0.9.0"}} {
			Expect(author.run("env", generate(append(older, "--dry-run")...)...)).To(ContainSubstring("installs version 0.9.0"))
		}
		Expect(author.fail("env", generate(url+":1.0.0@"+digest)...)).To(ContainSubstring("and not the pinned one"))
		Expect(author.run("env", generate(url)...)).To(And(ContainSubstring("installs version 1.0.0"), ContainSubstring("Job migrate")))

		By("saying what the provider lacks to pull")
		p.apply("controlplane", shelf)
		p.kubectl("controlplane", "create", "configmap", "theme", "--from-literal=colour=green")
		d := p.deploy(ctx, "shop", folder(author.path("shop")))
		configure := func(path, value string) {
			p.kubectl("platform", "patch", "providerconfigs.shop.services.open-control-plane.io/shop", "--type=json",
				"-p", fmt.Sprintf(`[{"op":"add","path":"/spec/%s","value":%s}]`, path, value))
		}
		login := func(password string) {
			p.apply("platform", fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"charts","namespace":%q},"stringData":{".dockerconfigjson":%q}}`,
				landscape.PodNamespace, r.login(password)))
		}
		r.pulls.Store(0)
		d.order(ctx, "first")
		d.await("first", "PlanFailed .*unknown authority")
		p.kubectl("platform", "create", "configmap", "ca", "-n", landscape.PodNamespace, "--from-file=ca.crt="+author.path("ca.crt"))
		login("wrong-horse")
		configure("caBundleRef", `{"name":"ca","key":"ca.crt"}`)
		configure("versions/0/chartPullSecret", `"charts"`)
		d.await("first", "PlanFailed .*401")
		login(registryPassword)
		d.await("first", "Version 1.0.0 is installed")
		Expect(p.kubectl("platform", "get", "secret/charts", "-n", landscape.PodNamespace, "-o", "jsonpath={.metadata.finalizers}")).To(ContainSubstring("in-use"))

		By("rendering against the ControlPlane, with subcharts and hooks")
		get := func(what, path string) string {
			return p.kubectl("controlplane", "get", what, "-n", "shop-system", "-o", "jsonpath="+path)
		}
		Expect(get("configmap/facts", "{.data.hasShelves} {.data.lookedUp}")).To(Equal("true green"))
		Expect(p.kubectl("controlplane", "get", "--raw", "/version")).To(ContainSubstring(`"` + get("configmap/facts", "{.data.kubernetes}") + `"`))
		Expect(get("configmaps,jobs", "{.items[*].metadata.name}")).To(Equal("cache facts ledger shop-custom-ca-bundle migrate"))
		Expect(get("configmap/cache", "{.data.size}") + get("deployment/shop-server", "{.spec.replicas}")).To(Equal("large2"))

		By("pulling once for all tenants")
		d.order(ctx, "second")
		d.await("second", "ResourceConflict") // It has been rendered, for the same API server.
		Expect(r.pulls.Load()).To(BeEquivalentTo(1))

		By("changing no random value after a restart, and repairing with the registry down")
		key, generation := get("secret/session", "{.data.key}"), get("deployment/shop-server", "{.metadata.generation}")
		r.down.Store(true)
		p.kubectl("controlplane", "delete", "secret/session", "-n", "shop-system")
		d.restart()
		d.reconcile("first")
		d.await("first", "Ready +ReconcileSuccess")
		Expect(get("secret/session", "{.data.key}")).To(Equal(key))
		Expect(get("deployment/shop-server", "{.metadata.generation}")).To(Equal(generation))

		By("showing the outage to a tenant who needs the registry")
		configure("versions/-", fmt.Sprintf(`{"version":"old","chartURL":%q,"chartVersion":"0.9.0@%s","chartPullSecret":"charts","helmValues":{"replicas":"many"}}`, url, digest))
		d.setVersion("first", "old")
		d.await("first", "PlanFailed .*pulling oci://.*503")

		By("checking values against the chart's schema, and following a change of them")
		r.down.Store(false)
		d.await("first", "PlanFailed .*replicas.*want integer")
		Expect(get("deployment/shop-server", "{.metadata.generation}")).To(Equal(generation))
		configure("versions/1/helmValues", `{"mail":{"enabled":true}}`)
		d.await("first", "Version old is installed")
		Expect(get("configmap/facts", "{.data.chart}") + get("configmap/mail", " {.data.size}")).To(Equal("0.9.0 none"))

		By("guarding and deleting with the registry down, and keeping what the chart marks")
		r.down.Store(true)
		d.restart()
		p.apply("controlplane", order)
		p.kubectl("onboarding", "delete", "shop/second")
		p.kubectl("onboarding", "delete", "shop/first", "--wait=false")
		d.await("first", `UserResourcesPresent .*1 Order \(default/books\)`)
		public := d.logs + p.kubectl("onboarding", "get", "events") + p.kubectl("onboarding", "get", "shops", "-o", "yaml") + p.kubectl("platform", "get", "configmaps", "-A", "-o", "yaml")
		p.kubectl("controlplane", "delete", "order/books")
		p.kubectl("onboarding", "wait", "shop/first", "--for=delete", "--timeout=3m")
		Expect(get("configmaps,secrets,deployments", "{.items[*].metadata.name}")).To(Equal("ledger"))
		Expect(p.kubectl("controlplane", "get", "crds")).NotTo(ContainSubstring("orders.shop"))
		Expect(p.kubectl("platform", "get", "secrets", "-A")).NotTo(ContainSubstring("stored"))

		plain, err := base64.StdEncoding.DecodeString(key)
		Expect(err).NotTo(HaveOccurred())
		for _, secret := range []string{"-horse", base64.StdEncoding.EncodeToString([]byte(registryUser + ":" + registryPassword)), key, string(plain)} {
			Expect(public).NotTo(ContainSubstring(secret))
		}
	})
})
