package lifecycle

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/internal/teardown"
)

// State says how far the deletion of a service object has come.
type State int

const (
	Living State = iota
	// Deleted means that the object has a deletionTimestamp and still has our finalizer.
	Deleted
	// Gone means that it no longer exists, or no longer waits for us. If it left a record, someone removed the finalizer by
	// hand.
	Gone
)

// Object is what a reconcile needs from the service object. Nothing comes from status, so an edit takes effect at once.
type Object struct {
	Key   types.NamespacedName
	UID   types.UID
	State State
	// Preview is set by the annotation preview-deletion.
	Preview bool
	teardown.Request
}

// Terms are the provider's settings that decide how a service object is read.
type Terms struct {
	Group             api.Group
	Finalizer         string
	NoOrphan, NoForce bool
}

// Read interprets a service object. For an object that does not exist, pass one with a name and no UID.
func (t Terms) Read(service api.Service) Object {
	annotations, managed := service.GetAnnotations(), service.GetServiceSpec().Managed
	obj := Object{
		Key: client.ObjectKeyFromObject(service), UID: service.GetUID(), Preview: annotations[t.Group.PreviewDeletion()] == "true",
		Request: teardown.Request{Group: t.Group, Unmanaged: managed != nil && !*managed, AllowUnfenced: annotations[t.Group.AllowUnfenced()] == "true"},
	}
	switch deleted := service.GetDeletionTimestamp() != nil; {
	case obj.UID == "" || deleted && !slices.Contains(service.GetFinalizers(), t.Finalizer):
		obj.State, obj.Abandoned = Gone, true
		return obj
	case deleted:
		obj.State = Deleted
	}

	value, annotated := annotations[t.Group.DeletionPolicy()]
	policy := api.PolicyDelete
	if annotated {
		policy = strings.ToLower(strings.TrimSpace(value))
	}
	switch {
	case !slices.Contains(t.policies(), policy):
		obj.InvalidPolicy = status.Failing(status.InvalidDeletionPolicy, "The annotation %s is %q, which holds deletion. Remove it, or set one of: %s",
			t.Group.DeletionPolicy(), text.Truncate(value, 64), strings.Join(t.policies(), ", ")).UntilChange()
	case !obj.Unmanaged || policy == api.PolicyForce:
		obj.Policy = policy
	case !t.NoOrphan:
		obj.Policy = api.PolicyOrphan
	case annotated || obj.State == Deleted:
		obj.InvalidPolicy = status.Failing(status.InvalidDeletionPolicy, "This provider cannot leave an unmanaged service behind. Set spec.managed to true to have it removed").UntilChange()
	}
	return obj
}

func (t Terms) policies() []string {
	offered := []string{api.PolicyDelete}
	if !t.NoOrphan {
		offered = append(offered, api.PolicyOrphan)
	}
	if !t.NoForce {
		offered = append(offered, api.PolicyForce)
	}
	return offered
}
