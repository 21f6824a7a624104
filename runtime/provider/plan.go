package provider

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/inventory"
)

// Plan collects the objects of one service.
type Plan struct {
	wishes []inventory.Wish
}

// ControlPlane returns the tenant's cluster as a place for objects. namespace is
// for the namespaced objects that name none. Missing namespaces are created.
func (p *Plan) ControlPlane(namespace string) Target {
	return Target{plan: p, namespace: namespace}
}

// Target is a cluster, and a default namespace in it.
type Target struct {
	plan      *Plan
	namespace string
}

// Add installs objs. One that exists, and that no spr provider made, is reported
// and left alone.
func (t Target) Add(objs ...client.Object) { t.add(inventory.Wish{}, objs) }

// Keep is Add for objects that are never removed, such as a volume claim.
func (t Target) Keep(objs ...client.Object) { t.add(inventory.Wish{Keep: true}, objs) }

// Adopt is Add for objects that are taken over if they exist. From then on they
// are the provider's, and are removed with the service.
func (t Target) Adopt(objs ...client.Object) { t.add(inventory.Wish{Adopt: true}, objs) }

func (t Target) add(wish inventory.Wish, objs []client.Object) {
	for _, obj := range objs {
		wish.Object, wish.Namespace = obj, t.namespace
		t.plan.wishes = append(t.plan.wishes, wish)
	}
}
