package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/inventory"
)

// authorityManager owns a caBundle that is put back, so that no later apply takes it away.
const authorityManager = client.FieldOwner("spr-authority")

// keepAuthority notes the caBundle that someone has given a webhook configuration or an
// APIService, and puts it back where it is missing. A hook that wrote it will not run
// again for a repair, and without it every request that the webhook matches would fail.
func (a Applier) keepAuthority(ctx context.Context, obj inventory.Object, entry *inventory.Entry, live *unstructured.Unstructured) error {
	if obj.Wave != inventory.WaveRegistration || authorityOf(obj.Content) != "" ||
		!slices.ContainsFunc(a.Record.Entries, func(e inventory.Entry) bool { return e.Hook && e.RunsToEnd() }) {
		entry.Authority = ""
		return nil
	}
	if found := authorityOf(live); found != "" {
		entry.Authority = found
		return nil
	}
	mended := live.DeepCopy()
	if entry.Authority == "" || len(callers(mended)) == 0 {
		return nil
	}
	for _, caller := range callers(mended) {
		caller["caBundle"] = entry.Authority
	}
	return a.Clusters.At(obj.ID).Patch(ctx, mended, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}), authorityManager)
}

func authorityOf(obj *unstructured.Unstructured) string {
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
