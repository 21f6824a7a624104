package provider

import (
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file restores what the provider stores from an earlier point of a history, and checks that a Ready service is its plan.

// backup is the state of the platform cluster and of the spec at some point.
type backup struct {
	objects []saved
	ordered int
}

func (t *timeline) takeBackup() {
	t.backups = append(t.backups, backup{t.backUpAll(), t.ordered})
}

// restoreSomething restores each part from a backup of its own, or leaves it as it is.
func (t *timeline) restoreSomething() {
	from := t.random.IntN(len(t.backups))
	for i := range t.backups[from].objects {
		if t.chance(25) {
			from = t.random.IntN(len(t.backups))
		}
		if part := t.backups[from].objects[i]; t.chance(70) {
			t.logf("%s is restored from backup %d (existed: %t)", part.name.GetName(), from, part.content != nil)
			t.restore(part)
		}
	}
	if t.chance(60) {
		t.orderVersion(t.backups[from].ordered)
	}
	t.count("restores")
	t.restored = true
	t.crashed.Store(t.crashed.Load() || t.chance(50))
	t.requestReconcile()
}

// expectPlan compares the cluster with the version that the provider calls Ready.
func (t *timeline) expectPlan() {
	planned := t.rendered[t.ordered-1]
	for _, obj := range planned {
		wanted := &unstructured.Unstructured{}
		Expect(t.cluster.Scheme().Convert(clone(obj), wanted, nil)).To(Succeed())
		live := t.get(wanted)
		delete(wanted.Object, "metadata")
		delete(wanted.Object, "status")
		switch {
		case live == nil:
			t.failf("[not the plan] %s %s is missing", wanted.GetKind(), obj.GetName())
		case wanted.GetKind() == kindCRD && t.widened, wanted.GetKind() == kindWebhook:
		case !containsAll(live.Object, wanted.Object):
			t.failf("[not the plan] %s %s is %v", wanted.GetKind(), obj.GetName(), live.Object)
		}
	}
	// Claims, Secrets, ConfigMaps and CRDs may be retained.
	for _, kind := range []string{kindDeployment, kindWebhook, kindNote} {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(t.blank(objectID{Kind: kind}).GroupVersionKind())
		Expect(t.cluster.List(ctx, list, client.InNamespace(t.id))).To(Succeed(), t.id)
		for _, live := range list.Items {
			ours := live.Annotations[string(t.group)+"/spr-owner"] == "v1/"+t.key.String()
			if ours && !slices.ContainsFunc(planned, func(obj client.Object) bool { return obj.GetName() == live.Name }) {
				t.failf("[not the plan] %s %s is left over", kind, live.Name)
			}
		}
	}
}

// containsAll reports whether live has every value that wanted sets.
func containsAll(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for name, value := range wanted {
			if !containsAll(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(items, wanted, containsAll)
	default:
		return wanted == nil || wanted == "" || wanted == live
	}
}

// mayAskAgain reports whether the block is about Boards whose controller an earlier version dropped. A restored record still lists
// that controller, and the provider cannot tell whether it was pruned or the cluster has lost it.
func (t *timeline) mayAskAgain(blocked *metav1.Condition) bool {
	return t.restored && t.current.mustPass == nothingAtStake && t.running != nil && t.running.kind(kindBoard) == nil &&
		strings.Contains(blocked.Message, "drops the controller of resources") && strings.Contains(blocked.Message, kindBoard)
}
