package e2e

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/landscape"
)

const depotGroup = "depot.services.open-control-plane.io"

type objects = []*unstructured.Unstructured

// state is what the clusters have of the provider depot at one moment, with no credentials.
type state struct {
	Onboarding   objects `json:"onboarding"`
	Platform     objects `json:"platform"`
	ControlPlane objects `json:"controlPlane"`
}

// record is the part of a stored record that specs look at.
type record struct {
	Stage   string
	Entries []entry
}

type entry struct {
	Kind, Name, Fingerprint string
	Dropped, Foreign        bool
}

// parseRecord reads format 1, which is flat, and format 2, which has parts.
func parseRecord(data string) record {
	GinkgoHelper()
	var stored struct {
		record
		Format    int
		Inventory struct{ Entries []entry }
		Teardown  struct{ Stage string }
	}
	Expect(json.Unmarshal([]byte(data), &stored)).To(Succeed())
	Expect(stored.Format).To(BeElementOf(1, 2), "the specs cannot read this format of the record")
	if stored.Format == 1 {
		return stored.record
	}
	return record{Stage: stored.Teardown.Stage, Entries: stored.Inventory.Entries}
}

func (s state) record() record {
	GinkgoHelper()
	return parseRecord(field(find(s.Platform, "ConfigMap", "--record"), "data", "record.json"))
}

func (s state) password() string {
	GinkgoHelper()
	return field(find(s.ControlPlane, "Secret", "login"), "data", "password")
}

// pendingPassword returns the password that the chart has rendered for an unfinished upgrade.
func (s state) pendingPassword() string {
	GinkgoHelper()
	packed := field(find(s.Platform, "Secret", "--pending"), "data", "chart.depot")
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	Expect(err).NotTo(HaveOccurred())
	var rendered struct{ Objects objects }
	Expect(json.NewDecoder(reader).Decode(&rendered)).To(Succeed())
	return base64.StdEncoding.EncodeToString([]byte(field(find(rendered.Objects, "Secret", "login"), "stringData", "password")))
}

// storedVersions returns the API versions in which the resources of a CRD may be stored.
func storedVersions(crd *unstructured.Unstructured) []string {
	stored, _, _ := unstructured.NestedStringSlice(crd.Object, "status", "storedVersions")
	return stored
}

// find returns the object of a kind whose name ends in suffix.
func find(objs objects, kind, suffix string) *unstructured.Unstructured {
	GinkgoHelper()
	i := slices.IndexFunc(objs, func(obj *unstructured.Unstructured) bool {
		return obj.GetKind() == kind && strings.HasSuffix(obj.GetName(), suffix)
	})
	Expect(i).NotTo(Equal(-1), "no %s *%s among %v", kind, suffix, names(objs))
	return objs[i]
}

func field(obj *unstructured.Unstructured, path ...string) string {
	GinkgoHelper()
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	Expect(value).NotTo(BeEmpty(), "%s has no %v", obj.GetName(), path)
	return value
}

func names(objs objects) (all []string) {
	for _, obj := range objs {
		all = append(all, obj.GetKind()+"/"+obj.GetName())
	}
	return all
}

// capture reads the state, in an order in which it can be created.
func (p platform) capture(ctx context.Context) state {
	GinkgoHelper()
	const admission = "admissionregistration.k8s.io/v1 "
	return state{
		Onboarding: depotObjects(ctx, p.Onboarding, depotGroup+"/v1alpha1 Depot"),
		Platform:   depotObjects(ctx, p.Platform, depotGroup+"/v1alpha1 ProviderConfig", "v1 ConfigMap", "v1 Secret", "clusters.openmcp.cloud/v1alpha1 AccessRequest"),
		ControlPlane: depotObjects(ctx, p.ControlPlane, "v1 Namespace", "apiextensions.k8s.io/v1 CustomResourceDefinition", "v1 Secret", "apps/v1 Deployment",
			"batch/v1 Job", "depot.example.com/v1 Crate", "depot.example.com/v1 Pallet",
			admission+"ValidatingWebhookConfiguration", admission+"ValidatingAdmissionPolicy", admission+"ValidatingAdmissionPolicyBinding"),
	}
}

func depotObjects(ctx context.Context, cluster landscape.Cluster, kinds ...string) (found objects) {
	GinkgoHelper()
	for _, kind := range kinds {
		version, kind, _ := strings.Cut(kind, " ")
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(version)
		list.SetKind(kind + "List")
		if err := cluster.Client.List(ctx, list); !meta.IsNoMatchError(err) {
			Expect(client.IgnoreNotFound(err)).To(Succeed())
		}
		for _, obj := range list.Items {
			ours := strings.Contains(version+obj.GetNamespace()+obj.GetName(), "depot") || strings.HasPrefix(obj.GetName(), "spr-fence-")
			_, credentials, _ := unstructured.NestedString(obj.Object, "data", "kubeconfig")
			forProcess := kind == "AccessRequest" && obj.GetNamespace() == landscape.PodNamespace
			if ours && !credentials && !forProcess {
				found = append(found, &obj)
			}
		}
	}
	return found
}

// restore creates the objects of a state, and removes what is left of them after the spec.
// No provider may run meanwhile.
func (p platform) restore(ctx context.Context, s state) {
	GinkgoHelper()
	service := restoreObject(ctx, p.Onboarding.Client, s.Onboarding[0])
	for _, obj := range s.Platform {
		// The stage belongs to one service object, and the API server has chosen a new UID for it.
		data, err := obj.MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
		obj := &unstructured.Unstructured{}
		Expect(obj.UnmarshalJSON([]byte(strings.ReplaceAll(string(data), string(s.Onboarding[0].GetUID()), string(service.GetUID()))))).To(Succeed())
		restoreObject(ctx, p.Platform.Client, obj)
	}
	// A CRD that is being migrated first gets its old storage version, so that its resources are stored in that.
	for _, obj := range s.ControlPlane {
		restoreObject(ctx, p.ControlPlane.Client, beforeMigration(obj))
	}
	for _, obj := range s.ControlPlane {
		if len(storedVersions(obj)) > 1 {
			mergePatch(ctx, p.ControlPlane.Client, obj.DeepCopy(), map[string]any{"spec": obj.Object["spec"], "metadata": map[string]any{"managedFields": obj.GetManagedFields()}})
		}
	}
}

// beforeMigration returns a CRD as it was before its storage version changed, and any other object as it is.
func beforeMigration(obj *unstructured.Unstructured) *unstructured.Unstructured {
	stored := storedVersions(obj)
	if len(stored) < 2 {
		return obj
	}
	crd := obj.DeepCopy()
	delete(crd.Object, "status")
	for _, version := range crd.Object["spec"].(map[string]any)["versions"].([]any) {
		version := version.(map[string]any)
		version["storage"] = version["name"] == stored[0]
	}
	return crd
}

func mergePatch(ctx context.Context, c client.Client, obj *unstructured.Unstructured, patch map[string]any) {
	GinkgoHelper()
	data, err := json.Marshal(patch)
	Expect(err).NotTo(HaveOccurred())
	Expect(c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, data))).To(Succeed())
}

func restoreObject(ctx context.Context, c client.Client, stored *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	obj := stored.DeepCopy()
	obj.SetUID("")
	obj.SetManagedFields(nil)
	if obj.GetKind() == "Job" {
		// The API server derives the selector and these labels from the new UID.
		unstructured.RemoveNestedField(obj.Object, "spec", "selector")
		unstructured.RemoveNestedField(obj.Object, "spec", "template", "metadata", "labels")
		obj.SetLabels(nil)
	}
	if obj.GetKind() == "Namespace" {
		// It outlasts each spec, and must not keep what today's provider has written to it.
		Expect(client.IgnoreAlreadyExists(c.Create(ctx, obj.DeepCopy()))).To(Succeed())
		mergePatch(ctx, c, obj, map[string]any{"metadata": map[string]any{"annotations": map[string]any{depotGroup + "/spr-applied": nil}}})
		return obj
	}
	// A new CRD takes a moment to be served, and a lifted fence to stop refusing.
	Eventually(func() error { return c.Create(ctx, obj) }).WithTimeout(time.Minute).Should(Succeed())
	DeferCleanup(removeObject, c, obj)
	if managers := stored.GetManagedFields(); managers != nil {
		// A create makes its sender the manager of every field, so the recorded managers need a second write.
		mergePatch(ctx, c, obj, map[string]any{"metadata": map[string]any{"managedFields": managers}})
	}
	if status, ok := stored.Object["status"]; ok {
		obj.Object["status"] = status
		Expect(c.Status().Update(ctx, obj)).To(Succeed())
	}
	if stored.GetDeletionTimestamp() != nil {
		Expect(c.Delete(ctx, obj)).To(Succeed())
	}
	return obj
}

// removeObject deletes an object whatever holds it.
func removeObject(ctx context.Context, c client.Client, obj *unstructured.Unstructured) {
	GinkgoHelper()
	release := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null,"labels":null}}`))
	Eventually(func() error {
		if err := c.Patch(ctx, obj, release); err != nil {
			return err
		}
		return c.Delete(ctx, obj)
	}).WithTimeout(time.Minute).Should(MatchError(apierrors.IsNotFound, "is gone"))
}
