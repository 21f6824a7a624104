package provider

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	helmcommon "helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/platform"
)

// This file has the tools that install a service before the provider does.

func (w *world) ensureNamespace() {
	Expect(client.IgnoreAlreadyExists(w.cluster.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.id}}))).To(Succeed())
}

func (w *world) history(revision int) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: w.meta(fmt.Sprint("sh.helm.release.v1.shop.v", revision))}
}

// installAsHelm does what Helm 3 does for the release "shop", in its second revision. With a
// HelmRelease it does so as helm-controller.
func (w *world) installAsHelm(by *unstructured.Unstructured, objs ...client.Object) {
	GinkgoHelper()
	w.installWithValues(by, map[string]any{"size": "large"}, objs...)
}

func (w *world) installWithValues(by *unstructured.Unstructured, values map[string]any, objs ...client.Object) {
	GinkgoHelper()
	w.ensureNamespace()
	manager, traces, rendered := "helm", labels.Set{"app.kubernetes.io/managed-by": "Helm"}, ""
	if by != nil {
		manager, traces["helm.toolkit.fluxcd.io/name"], traces["helm.toolkit.fluxcd.io/namespace"] = "helm-controller", by.GetName(), by.GetNamespace()
	}
	for _, obj := range objs {
		obj = clone(obj)
		rendered += asYAML(obj)
		obj.SetLabels(labels.Merge(obj.GetLabels(), traces))
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": w.id}))
		create(client.WithFieldOwner(w.cluster, manager), obj)
	}
	for i, status := range []helmcommon.Status{helmcommon.StatusSuperseded, helmcommon.StatusDeployed} {
		w.store(helmrelease.Release{Version: i + 1, Info: &helmrelease.Info{Status: status}, Manifest: rendered, Config: values})
	}
}

func (w *world) store(r helmrelease.Release) {
	GinkgoHelper()
	r.Name, r.Namespace, r.Chart = "shop", w.id, &helmchart.Chart{Metadata: &helmchart.Metadata{Name: "shop"}}
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	Expect(json.NewEncoder(zip).Encode(r)).To(Succeed())
	Expect(zip.Close()).To(Succeed())
	secret := w.history(r.Version)
	secret.Type, secret.Data = "helm.sh/release.v1", map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, packed.Bytes())}
	secret.Labels = map[string]string{"owner": "helm", "name": "shop", "version": fmt.Sprint(r.Version), "status": r.Info.Status.String()}
	create(w.cluster, secret)
}

func fluxObject(c client.Client, group, kind, namespace, name string, spec map[string]any) *unstructured.Unstructured {
	GinkgoHelper()
	Expect(client.IgnoreAlreadyExists(c.Create(ctx, crd(group, kind, apiextensionsv1.NamespaceScoped)))).To(Succeed())
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": group + "/v1", "kind": kind, "spec": spec}}
	obj.SetNamespace(namespace)
	obj.SetName(name)
	create(c, obj)
	return obj
}

// helmRelease creates a HelmRelease with a finalizer like helm-controller's. No controller runs.
func (w *world) helmRelease(c client.Client, namespace string, spec map[string]any) *unstructured.Unstructured {
	GinkgoHelper()
	spec["releaseName"], spec["targetNamespace"] = "shop", w.id
	obj := fluxObject(c, "helm.toolkit.fluxcd.io", "HelmRelease", namespace, "shop", spec)
	addFinalizer(c, obj)
	return obj
}

// providersHelmRelease creates a HelmRelease and its source on the platform cluster, as other providers do. Its
// kubeconfig is in the named Secret.
func (w *world) providersHelmRelease(secret string) (helmRelease, source *unstructured.Unstructured) {
	GinkgoHelper()
	namespace := platform.TenantNamespace(w.key)
	source = fluxObject(w.platform, "source.toolkit.fluxcd.io", "OCIRepository", namespace, "shop", map[string]any{})
	return w.helmRelease(w.platform, namespace, map[string]any{
		"kubeConfig": map[string]any{"secretRef": map[string]any{"name": secret}},
		"chartRef":   map[string]any{"kind": "OCIRepository", "name": "shop"},
	}), source
}

// finalizeHelmRelease does what helm-controller does with a deleted HelmRelease. That must be suspended, or
// helm-controller would uninstall the release.
func finalizeHelmRelease(c client.Client, helmRelease *unstructured.Unstructured) {
	GinkgoHelper()
	expectAll(terminating, c, helmRelease)
	Expect(read(c, helmRelease).Object["spec"]).To(HaveKeyWithValue("suspend", true))
	removeFinalizers(c, helmRelease)
}

// tool runs a real command against the ControlPlane. The files are in the folder "in" of its working directory.
func (w *world) tool(name string, files map[string]string, args ...string) (string, error) {
	GinkgoHelper()
	if _, err := exec.LookPath(name); err != nil {
		Skip("needs the command " + name)
	}
	dir := GinkgoT().TempDir()
	Expect(os.WriteFile(filepath.Join(dir, "kubeconfig"), land.ControlPlane.Kubeconfig, 0o600)).To(Succeed())
	for file, text := range files {
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, "in", file)), 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "in", file), []byte(strings.ReplaceAll(text, "GROUP", w.userGroup())), 0o600)).To(Succeed())
	}
	cmd := exec.Command(name, append(args, "--kubeconfig=kubeconfig", "--namespace="+w.id)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+dir)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, output)
	}
	return string(output), err
}
