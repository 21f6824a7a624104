package impact

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// resourcePage is the page size for lists of whole resources.
const resourcePage = 200

// schemaChanges prunes and validates copies of the live resources as the API server would after each change of a CRD.
func (r *review) schemaChanges(ctx context.Context) error {
	for _, change := range r.writes.CRDs {
		unread := len(r.found.Unread)
		var err error
		if change.Strands() {
			err = r.noteResources(ctx, change.Live, Loss{Harm: Unmigratable}, func(resource) (bool, error) { return true, nil })
		} else {
			err = r.trySchemas(ctx, change)
		}
		switch {
		case err != nil:
			return err
		case len(r.found.Unread) > unread && !r.Consent.allows(r.found.Unread[unread], r.found.all()):
			r.found.Postponed = append(r.found.Postponed, Postponed{change.Live.Name, r.found.Unread[unread].Detail})
		default:
			r.found.CRDs = append(r.found.CRDs, change)
		}
	}
	return nil
}

func (r *review) trySchemas(ctx context.Context, change crds.Change) error {
	for _, trial := range change.Prepare() {
		kind, list := change.Kind().WithVersion(trial.Version), &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		_, err := kube.EachItem(ctx, r.clusters.ControlPlane, list, resourcePage, func(obj *unstructured.Unstructured) error {
			return r.trySchema(ctx, trial, obj, resource{obj, kind, api.LocationControlPlane})
		})
		if err != nil {
			return r.listed(change.Kind(), err)
		}
	}
	return nil
}

func (r *review) trySchema(ctx context.Context, trial crds.Trial, live *unstructured.Unstructured, obj resource) error {
	if r.Scope.Exempts(obj.kind.GroupKind(), obj) {
		return nil
	}
	users, err := r.isUsers(ctx, obj)
	if err != nil {
		return err
	}
	// Of what the plan or the service's controller has made, only the fields that someone else has added count.
	var content map[string]any
	switch {
	case r.isOurs(obj):
		content, _ = fields.WrittenByOthers(live, r.Owner.Manager())
	case users:
		content = trial.Content(live)
	default:
		makers, _ := fields.Writers(obj)
		content, _ = fields.WrittenByOthers(live, makers.UnsortedList()...)
	}
	if dropped := trial.Dropped(content); len(dropped) > 0 {
		r.found.note(Loss{Harm: FieldsDropped}, obj, dropped...)
	}
	if !users || r.isOurs(obj) {
		return nil
	}
	var paths []string
	refusals := trial.Refusals(ctx, live)
	for _, refusal := range refusals {
		paths = append(paths, strings.TrimPrefix(refusal.Field, "<nil>"))
	}
	if len(refusals) > 0 {
		r.found.note(Loss{Harm: Invalid, Detail: refusals[0].Detail}, obj, slices.DeleteFunc(paths, func(path string) bool { return path == "" })...)
	}
	return nil
}
