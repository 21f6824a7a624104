package objects

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// leaveToCluster removes the fields that the cluster fills in. To apply them
// would undo its work on every pass.
func leaveToCluster(obj *unstructured.Unstructured) {
	delete(obj.Object, "status")
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	switch obj.GroupVersionKind().GroupKind().String() {
	case "ClusterRole.rbac.authorization.k8s.io":
		if obj.Object["aggregationRule"] != nil {
			delete(obj.Object, "rules")
		}
	case crdKind.String():
		dropEmptyCABundle(obj.Object, "spec", "conversion", "webhook", "clientConfig", "caBundle")
	case "APIService.apiregistration.k8s.io":
		dropEmptyCABundle(obj.Object, "spec", "caBundle")
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		webhooks, _ := obj.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			if fields, ok := webhook.(map[string]any); ok {
				dropEmptyCABundle(fields, "clientConfig", "caBundle")
			}
		}
	case "Secret":
		foldStringData(obj)
	}
}

func dropEmptyCABundle(fields map[string]any, path ...string) {
	// "Cg==" is a newline: the placeholder that Kubebuilder projects ship.
	if value, _, _ := unstructured.NestedFieldNoCopy(fields, path...); value == nil || value == "" || value == "Cg==" {
		unstructured.RemoveNestedField(fields, path...)
	}
}

// foldStringData moves stringData to data. The server does the same, but without
// tracking who owns the result, so that drift there would go unseen.
func foldStringData(secret *unstructured.Unstructured) {
	plain, _, err := unstructured.NestedStringMap(secret.Object, "stringData")
	if err != nil || len(plain) == 0 {
		return // The server will say what is wrong with it.
	}
	data, ok := secret.Object["data"].(map[string]any)
	if !ok {
		data = map[string]any{}
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	secret.Object["data"] = data
	delete(secret.Object, "stringData")
}
