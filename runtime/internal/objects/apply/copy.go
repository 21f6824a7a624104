package apply

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// copyable excludes Jobs and hooks, which must not run again, and CRDs, which must not be written without an upgrade's checks.
func copyable(e objects.Entry) bool {
	return (!e.Dropped || e.Leaving && !e.IsAdmission()) && !e.IsJob() && !e.Hook && e.Wave != objects.WaveCRD
}

// Copy reads the fields that we applied back from the live objects, for a service whose applied plan can no longer be
// built. It saves the fingerprints of the copies in the inventory, so that unchanged objects are not written again.
func Copy(ctx context.Context, clusters objects.Clusters, inv *objects.Inventory) ([]client.Object, error) {
	var copies []client.Object
	for i, e := range inv.Entries {
		if !copyable(e) {
			continue
		}
		live := kube.Untyped(e.GroupKind().WithVersion(e.Version))
		err := clusters.At(e.ID).Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: e.Name}, live)
		if err != nil && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) && e.Wave != objects.WaveCustom {
			return nil, fmt.Errorf("reading %s: %w", e, err)
		}
		content := fields.Extract(live, clusters.Owner.Manager())
		if content == nil && e.IsNamespace() {
			content = objects.NewNamespace(e.Location, e.Name).Content
			clusters.Owner.Annotate(content)
		}
		if content != nil && clusters.Owner.Owns(content) {
			inv.Entries[i].Copied = objects.Object{Entry: e, Content: content}.FingerprintOn(live, clusters.Owner)
			copies = append(copies, content)
		}
	}
	return copies, nil
}

// Copies turns the result of Copy into Objects. It returns a failed Outcome for each entry that has no copy.
func Copies(inv *objects.Inventory, copies []client.Object) (objs []objects.Object, lacking []objects.Outcome) {
	contents := map[objects.ID]*unstructured.Unstructured{}
	for _, obj := range copies {
		content := obj.(*unstructured.Unstructured)
		// The location can be ignored, because the two clusters use different namespace names.
		contents[objects.NewObject("", content).ID] = content
	}
	for _, e := range inv.Entries {
		id := e.ID
		id.Location = ""
		if content := contents[id]; content != nil && copyable(e) {
			objs = append(objs, objects.Object{Entry: e, Content: content})
		} else if copyable(e) && e.Fingerprint != "" && !e.Dropped {
			lacking = append(lacking, unapplied(e.ID, api.ResourceFailed, "was missing when the wait began, and the provider no longer has its plan"))
		}
	}
	return objs, lacking
}
