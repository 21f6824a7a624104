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

// State is that of a service object.
type State int

// The states, in order.
const (
	Living State = iota
	// Deleted is an object that waits for our finalizer.
	Deleted
	// Gone is an object that does not. If it left a record, someone removed the finalizer by hand.
	Gone
)

// Object is all that steers a pass. None of it comes from status, so that an edit
// counts from the moment it is made.
type Object struct {
	Key   types.NamespacedName
	UID   types.UID
	State State
	// Preview is set by the annotation preview-deletion.
	Preview bool
	// Request is what deleting the object does.
	teardown.Request
}

// Terms are those that a provider offers its tenants.
type Terms struct {
	Group             api.Group
	Finalizer         string
	NoOrphan, NoForce bool
}

// Read reads a service object. One that does not exist has its name and no UID.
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
