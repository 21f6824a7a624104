package objects

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// normalize removes the fields that the cluster fills in. Applying them would overwrite the cluster's values in every
// reconcile.
func normalize(obj *unstructured.Unstructured) {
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
		moveStringData(obj)
	}
}

func dropEmptyCABundle(fields map[string]any, path ...string) {
	// "Cg==" is a newline: the placeholder that Kubebuilder projects ship.
	if value, _, _ := unstructured.NestedFieldNoCopy(fields, path...); value == nil || value == "" || value == "Cg==" {
		unstructured.RemoveNestedField(fields, path...)
	}
}

// moveStringData moves a Secret's stringData to data. The API server does the same, but records no owner for the
// resulting fields, so their drift would not be detected.
func moveStringData(secret *unstructured.Unstructured) {
	plain, _, err := unstructured.NestedStringMap(secret.Object, "stringData")
	if err != nil || len(plain) == 0 {
		return // The API server reports invalid stringData.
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

type item = map[string]any

// listMergers says, for each keyed list in a pod spec, how to merge two items that have the same key. kubectl accepts
// such duplicates, but server-side apply does not.
var listMergers = map[string]struct {
	key func(item) string
	// merge changes the later items so that first can be dropped. It returns false if that is impossible.
	merge func(first item, rest []any, second item) bool
}{
	"env":              {keyOf("name"), mergeEnv},
	"imagePullSecrets": {keyOf("name"), func(item, []any, item) bool { return true }},
	"hostAliases":      {keyOf("ip"), mergeHosts},
	"ports":            {portKey, mergePort},
}

// mergeDuplicates removes the duplicate list items from a workload without changing its meaning.
func mergeDuplicates(node any) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			mergeDuplicates(child)
		}
	case item:
		for name, child := range node {
			mergeDuplicates(child)
			if list, ok := child.([]any); ok && listMergers[name].key != nil {
				node[name] = mergeList(name, list)
			}
		}
	}
}

func mergeList(name string, list []any) []any {
	how, out := listMergers[name], list[:0:0]
	for i, value := range list {
		first, ok := value.(item)
		next := slices.IndexFunc(list[i+1:], func(other any) bool {
			second, isItem := other.(item)
			return ok && isItem && how.key(second) == how.key(first)
		})
		if next < 0 || !how.merge(first, list[i+1:i+2+next], list[i+1+next].(item)) {
			out = append(out, value)
		}
	}
	return out
}

func keyOf(field string) func(item) string {
	return func(i item) string { return fmt.Sprint(i[field]) }
}

func portKey(port item) string {
	protocol, _ := port["protocol"].(string)
	return fmt.Sprint(port["containerPort"], cmp.Or(protocol, string(corev1.ProtocolTCP)))
}

// mergeEnv lets the last value win, as the kubelet does. A $(NAME) reference up to that item expands to the first value.
func mergeEnv(first item, rest []any, _ item) bool {
	reference := fmt.Sprintf("$(%s)", first["name"])
	literal, _ := first["value"].(string)
	for _, value := range rest {
		later, _ := value.(item)
		if text, _ := later["value"].(string); strings.Contains(text, reference) {
			if first["valueFrom"] != nil {
				return false
			}
			later["value"] = strings.NewReplacer("$$", "$$", reference, literal).Replace(text)
		}
	}
	return true
}

func mergeHosts(first item, _ []any, second item) bool {
	before, _ := first["hostnames"].([]any)
	after, _ := second["hostnames"].([]any)
	second["hostnames"] = slices.Concat(before, after)
	return true
}

// mergePort fails if the ports disagree on a field. For example, a Service may refer to either of two names.
func mergePort(first item, _ []any, second item) bool {
	for field, value := range first {
		if other, ok := second[field]; ok && fmt.Sprint(other) != fmt.Sprint(value) {
			return false
		}
		second[field] = value
	}
	return true
}

// Convert returns an unstructured copy of obj with apiVersion and kind set.
func Convert(obj client.Object, scheme *runtime.Scheme) (*unstructured.Unstructured, error) {
	if obj == nil || reflect.ValueOf(obj).IsNil() {
		return nil, errors.New("it has a nil object")
	}
	gvk, err := apiutil.GVKForObject(obj, scheme)
	if err != nil {
		return nil, err
	}
	if obj.GetName() == "" {
		return nil, fmt.Errorf("it has a %s with no name", gvk.Kind)
	}
	content := &unstructured.Unstructured{}
	if given, ok := obj.(*unstructured.Unstructured); ok && isPlainJSON(given.Object) {
		content = given.DeepCopy() // Every poll converts every CRD, and a JSON round trip is far slower.
	} else {
		// The round trip also turns a hand-written int, on which DeepCopy panics, into an int64.
		data, err := json.Marshal(obj)
		if err == nil {
			err = json.Unmarshal(data, &content.Object)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", gvk.Kind, obj.GetName(), err)
		}
	}
	content.SetGroupVersionKind(gvk)
	return content, nil
}

// isPlainJSON reports whether a JSON round trip would leave value unchanged.
func isPlainJSON(value any) bool {
	switch value := value.(type) {
	case nil, bool, int64:
		return true
	case string:
		return utf8.ValidString(value)
	case []any:
		return value != nil && !slices.ContainsFunc(value, func(item any) bool { return !isPlainJSON(item) })
	case map[string]any:
		for key, item := range value {
			if !utf8.ValidString(key) || !isPlainJSON(item) {
				return false
			}
		}
		return value != nil
	default:
		return false
	}
}
