package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/spr/spr/runtime/internal/objects"
)

// Uses reports whether the pods of a workload refer to a Secret or a ConfigMap.
func Uses(workload objects.Object, id objects.ID) bool {
	var spec corev1.PodSpec
	content, _ := templateOf(workload)["spec"].(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &spec) // The API server will name a mistake.
	return id.Home() == workload.Home() && slices.ContainsFunc(uses(spec), func(u use) bool { return u.kind == id.Kind && u.name == id.Name })
}
