package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/status/text"
)

// makers are the well-known kinds whose controllers write a Secret in their own namespace,
// and the field that names it. Where that is empty, the Secret takes the object's name.
var makers = map[string][]string{
	"Certificate.cert-manager.io":             {"spec", "secretName"},
	"ExternalSecret.external-secrets.io":      {"spec", "target", "name"},
	"SealedSecret.bitnami.com":                {"spec", "template", "metadata", "name"},
	"VaultStaticSecret.secrets.hashicorp.com": {"spec", "destination", "name"},
}

// Lacking names, in sorted sentences, each ServiceAccount, Secret, ConfigMap and volume
// claim that a pod cannot start without, and that is not in the plan. It takes objects
// that have not been relocated.
func Lacking(objs []objects.Object) []string {
	made := map[objects.ID]bool{}
	var workloads []workload
	for _, obj := range objs {
		made[obj.ID] = true
		if path, ok := makers[obj.GroupKind().String()]; ok {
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
	rights := rightsIn(objs)
	for id, names := range users {
		verdict := "nothing in the plan makes it"
		if maker := likelyMaker(id, workloads, rights); maker != "" {
			verdict = "it is not in the plan, though " + maker + " may make it when it runs"
		}
		slices.Sort(names)
		sentences = append(sentences, fmt.Sprintf("%s is needed by %s, and %s", id, text.List(names, 3), verdict))
	}
	return slices.Sorted(slices.Values(sentences))
}

// workload is an object that runs pods.
type workload struct {
	objects.Object
	spec corev1.PodSpec
}

// specOf leaves it to the API server to name a mistake.
func specOf(obj objects.Object) corev1.PodSpec {
	var spec corev1.PodSpec
	content, _ := templateOf(obj)["spec"].(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &spec)
	return spec
}

func accountOf(spec corev1.PodSpec) string {
	return cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
}

func sibling(obj objects.Object, kind, name string) objects.ID {
	return objects.ID{Location: obj.Location, Kind: kind, Namespace: obj.Namespace, Name: name}
}

// needs leaves out what Kubernetes puts in every namespace, and pull secrets: a kubelet tries without them.
func (w workload) needs() []objects.ID {
	var ids []objects.ID
	if account := accountOf(w.spec); account != "default" {
		ids = append(ids, sibling(w.Object, "ServiceAccount", account))
	}
	// A StatefulSet's claim template takes the place of a volume of its name.
	spec, _ := w.Content.Object["spec"].(map[string]any)
	mounted := w.spec
	mounted.ImagePullSecrets = nil
	mounted.Volumes = slices.DeleteFunc(slices.Clone(w.spec.Volumes), func(v corev1.Volume) bool {
		return slices.ContainsFunc(fields(spec).items("volumeClaimTemplates"), func(claim fields) bool {
			name, _, _ := unstructured.NestedString(claim, "metadata", "name")
			return name == v.Name
		})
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

// likelyMaker names a workload that can start without the object, and whose roles let it
// create one. Of several, it prefers one whose arguments name the object, and then a Job.
func likelyMaker(id objects.ID, workloads []workload, rights []right) string {
	best, bestRank := "", 0
	for _, w := range workloads {
		account := sibling(w.Object, "ServiceAccount", accountOf(w.spec))
		if slices.Contains(w.needs(), id) || !slices.ContainsFunc(rights, func(r right) bool { return r.account == account && r.creates(id) }) {
			continue
		}
		rank := 1
		if w.IsJob() {
			rank++
		}
		if slices.ContainsFunc(words(w.spec), func(word string) bool { return strings.Contains(word, id.Name) }) {
			rank += 2
		}
		if rank > bestRank {
			best, bestRank = w.ID.String(), rank
		}
	}
	return best
}
