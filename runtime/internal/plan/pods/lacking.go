package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// secretGenerators maps well-known kinds whose controllers create a Secret to the field that names the Secret. If that
// field is empty, the Secret has the object's name.
var secretGenerators = map[string][]string{
	"Certificate.cert-manager.io":             {"spec", "secretName"},
	"ExternalSecret.external-secrets.io":      {"spec", "target", "name"},
	"SealedSecret.bitnami.com":                {"spec", "template", "metadata", "name"},
	"VaultStaticSecret.secrets.hashicorp.com": {"spec", "destination", "name"},
}

// Lacking returns a sentence for each ServiceAccount, Secret, ConfigMap and volume claim that a pod needs to start and
// that is not in the plan. Call it before Relocate.
func Lacking(objs []objects.Object) []string {
	made := map[objects.ID]bool{}
	var workloads []workload
	for _, obj := range objs {
		made[obj.ID] = true
		if path, ok := secretGenerators[obj.GroupKind().String()]; ok {
			name, _, _ := unstructured.NestedString(obj.Content.Object, path...)
			made[sibling(obj, "Secret", cmp.Or(name, obj.Name))] = true
		}
		if templateOf(obj) != nil {
			workloads = append(workloads, workload{obj, specOf(obj)})
		}
	}
	users := map[objects.ID][]string{}
	for _, w := range workloads {
		for _, id := range w.needs() {
			if !made[id] && !slices.Contains(users[id], w.ID.String()) {
				users[id] = append(users[id], w.ID.String())
			}
		}
	}
	var sentences []string
	grants := grantsIn(objs)
	for id, names := range users {
		verdict := "nothing in the plan makes it"
		if creator := likelyCreator(id, workloads, grants); creator != "" {
			verdict = "it is not in the plan, though " + creator + " may make it when it runs"
		}
		slices.Sort(names)
		sentences = append(sentences, fmt.Sprintf("%s is needed by %s, and %s", id, text.List(names, 3), verdict))
	}
	return slices.Sorted(slices.Values(sentences))
}

type workload struct {
	objects.Object
	spec corev1.PodSpec
}

// specOf returns the pod spec of a workload. It ignores decoding errors, which the API server will report.
func specOf(obj objects.Object) corev1.PodSpec {
	content, _ := templateOf(obj)["spec"].(map[string]any)
	return *kube.Typed[corev1.PodSpec](&unstructured.Unstructured{Object: content})
}

func accountOf(spec corev1.PodSpec) string {
	return cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
}

func sibling(obj objects.Object, kind, name string) objects.ID {
	return objects.ID{Location: obj.Location, Kind: kind, Namespace: obj.Namespace, Name: name}
}

// needs returns the objects that the pods cannot start without. It leaves out those that Kubernetes creates in every
// namespace, and pull secrets, which the kubelet treats as optional.
func (w workload) needs() []objects.ID {
	var ids []objects.ID
	if account := accountOf(w.spec); account != "default" {
		ids = append(ids, sibling(w.Object, "ServiceAccount", account))
	}
	// A StatefulSet's claim template overrides a volume with the same name.
	mounted := w.spec
	mounted.ImagePullSecrets = nil
	mounted.Volumes = slices.DeleteFunc(slices.Clone(w.spec.Volumes), func(v corev1.Volume) bool {
		return slices.Contains(claimTemplates(w.Object), v.Name)
	})
	for _, u := range uses(mounted) {
		if !ptr.Deref(u.optional, false) && u.name != "" && (u.kind != "ConfigMap" || u.name != rootCA) {
			ids = append(ids, sibling(w.Object, u.kind, u.name))
		}
	}
	for _, v := range mounted.Volumes {
		if v.PersistentVolumeClaim != nil {
			ids = append(ids, sibling(w.Object, "PersistentVolumeClaim", v.PersistentVolumeClaim.ClaimName))
		}
	}
	return ids
}

// likelyCreator names a workload that can start without the object, and whose RBAC lets it create the object. It
// prefers a workload whose arguments name the object, and then a Job.
func likelyCreator(id objects.ID, workloads []workload, grants []grant) string {
	best, bestRank := "", 0
	for _, w := range workloads {
		account := sibling(w.Object, "ServiceAccount", accountOf(w.spec))
		if slices.Contains(w.needs(), id) || !slices.ContainsFunc(grants, func(r grant) bool { return r.account == account && r.creates(id) }) {
			continue
		}
		rank := 1
		if w.IsJob() {
			rank++
		}
		if slices.ContainsFunc(argsAndEnv(w.spec), func(word string) bool { return strings.Contains(word, id.Name) }) {
			rank += 2
		}
		if rank > bestRank {
			best, bestRank = w.ID.String(), rank
		}
	}
	return best
}
