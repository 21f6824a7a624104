package plan

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

// minGenerated is the length from which a generated value is also looked for inside other text.
const minGenerated = 8

// keepPasswords renders a chart, and gives its Secrets the generated values that they had in the previous render. Helm
// would make new ones unless the chart uses `lookup`, and the application would be locked out of its own data.
//
// A value counts as generated if it differs in a second render. Certificates are renewed, together with their keys.
func keepPasswords(previous []client.Object, render func() ([]client.Object, error)) ([]client.Object, error) {
	objs, err := render()
	old, now := secretValues(previous), secretValues(objs)
	maps.DeleteFunc(old, func(key secretKey, value string) bool { return value == "" || now[key] == "" || now[key] == value })
	if err != nil || len(old) == 0 {
		return objs, err
	}
	second, err := render()
	if err != nil {
		return nil, err
	}
	again, generated := secretValues(second), map[secretKey]string{}
	for key, value := range now {
		if again[key] != "" && again[key] != value {
			generated[key] = value
		}
	}
	// replacements maps each new text to the old one.
	replacements := map[string]string{}
	for key, value := range generated {
		switch {
		case old[key] == "", isPartOfCertificate(key, generated), containsAnother(value, generated):
		case isPEM(value) || !strings.Contains(strings.TrimSpace(value), "\n"):
			replacements[value] = old[key]
		default:
			maps.Copy(replacements, generatedLines(value, again[key], old[key]))
		}
	}
	var pairs []string
	for _, value := range slices.Sorted(maps.Keys(replacements)) {
		if len(value) >= minGenerated {
			pairs = append(pairs, value, replacements[value], encode(value), encode(replacements[value]))
		}
	}
	inText := strings.NewReplacer(pairs...)
	for _, obj := range objs {
		content := obj.(*unstructured.Unstructured)
		values := secretValues([]client.Object{obj})
		replaceIn(content.Object, inText)
		for key, value := range values {
			if kept := cmp.Or(replacements[value], inText.Replace(value)); kept != value {
				unstructured.RemoveNestedField(content.Object, "stringData", key.key)
				data, _ := content.Object["data"].(map[string]any)
				data = maps.Collect(maps.All(data))
				data[key.key], content.Object["data"] = encode(kept), data
			}
		}
	}
	return objs, nil
}

type secretKey struct{ namespace, name, key string }

func secretValues(objs []client.Object) map[secretKey]string {
	values := map[secretKey]string{}
	for _, obj := range objs {
		if content, ok := obj.(*unstructured.Unstructured); ok && content.GroupVersionKind().GroupKind().String() == "Secret" {
			secret := kube.Typed[corev1.Secret](content)
			for key, value := range secret.Data {
				values[secretKey{obj.GetNamespace(), obj.GetName(), key}] = string(value)
			}
			for key, value := range secret.StringData {
				values[secretKey{obj.GetNamespace(), obj.GetName(), key}] = value
			}
		}
	}
	return values
}

func encode(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

func isPEM(value string) bool { return strings.HasPrefix(strings.TrimSpace(value), "-----BEGIN ") }

// isPartOfCertificate reports whether a value is a certificate, or a private key in a Secret that has one.
func isPartOfCertificate(key secretKey, generated map[secretKey]string) bool {
	for other, value := range generated {
		if other.namespace == key.namespace && other.name == key.name && isPEM(generated[key]) && strings.Contains(value, "-----BEGIN CERTIFICATE-----") {
			return true
		}
	}
	return false
}

// containsAnother reports whether a value, such as a URL, is built around a generated one.
func containsAnother(value string, generated map[secretKey]string) bool {
	for _, other := range generated {
		if len(other) >= minGenerated && other != value && strings.Contains(value, other) {
			return true
		}
	}
	return false
}

var settingName = regexp.MustCompile(`^\s*[^:=\s]+\s*[:= ]`)

// generatedLines pairs each line of a configuration file that differs in again with the old line for the same setting. If
// several lines have that setting, they pair in their order.
func generatedLines(now, again, old string) map[string]string {
	pairs, againLines, oldLines := map[string]string{}, strings.Split(again, "\n"), map[string][]string{}
	for line := range strings.SplitSeq(old, "\n") {
		name := settingName.FindString(line)
		oldLines[name] = append(oldLines[name], line)
	}
	for _, line := range strings.Split(now, "\n") {
		name := settingName.FindString(line)
		if candidates := oldLines[name]; name != "" && len(candidates) > 0 {
			if oldLines[name] = candidates[1:]; !slices.Contains(againLines, line) {
				pairs[line] = candidates[0]
			}
		}
	}
	return pairs
}

func replaceIn(node any, replacer *strings.Replacer) any {
	switch node := node.(type) {
	case string:
		return replacer.Replace(node)
	case map[string]any:
		for key, value := range node {
			node[key] = replaceIn(value, replacer)
		}
	case []any:
		for i, item := range node {
			node[i] = replaceIn(item, replacer)
		}
	}
	return node
}
