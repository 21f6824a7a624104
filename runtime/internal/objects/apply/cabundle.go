package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
)

// caBundleManager owns a caBundle that is put back, so that no later apply takes it away.
const caBundleManager = client.FieldOwner("spr-authority")

// restoreCABundle notes the caBundle that someone has given a webhook configuration or an
// APIService, and puts it back where it is missing. A hook that wrote it will not run
// again for a repair, and without it every request that the webhook matches would fail.
func (a Applier) restoreCABundle(ctx context.Context, obj objects.Object, entry *objects.Entry, live *unstructured.Unstructured) error {
	if obj.Wave != objects.WaveRegistration || caBundleOf(obj.Content) != "" ||
		!slices.ContainsFunc(a.Inventory.Entries, func(e objects.Entry) bool { return e.Hook && e.RunsToEnd() }) {
		entry.CABundle = ""
		return nil
	}
	if found := caBundleOf(live); found != "" {
		entry.CABundle = found
		return nil
	}
	mended := live.DeepCopy()
	if entry.CABundle == "" || len(callers(mended)) == 0 {
		return nil
	}
	for _, caller := range callers(mended) {
		caller["caBundle"] = entry.CABundle
	}
	return a.Clusters.At(obj.ID).Patch(ctx, mended, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}), caBundleManager)
}

func caBundleOf(obj *unstructured.Unstructured) string {
	for _, caller := range callers(obj) {
		if bundle, _ := caller["caBundle"].(string); bundle != "" {
			return bundle
		}
	}
	return ""
}

// callers returns the parts of obj that call a Service and verify it, to be changed in place.
func callers(obj *unstructured.Unstructured) []map[string]any {
	spec, _ := obj.Object["spec"].(map[string]any)
	all := []map[string]any{spec}
	webhooks, _ := obj.Object["webhooks"].([]any)
	for _, item := range webhooks {
		webhook, _ := item.(map[string]any)
		config, _ := webhook["clientConfig"].(map[string]any)
		all = append(all, config)
	}
	return slices.DeleteFunc(all, func(part map[string]any) bool { return part["service"] == nil || part["insecureSkipTLSVerify"] == true })
}
