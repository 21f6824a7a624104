package provider

import (
	"slices"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file has what the tenant and the service's controller add to a running service. Each addition tells the oracle
// what is now the tenant's.

func (t *timeline) asTenant() client.Client { return client.WithFieldOwner(t.cluster, "tenant") }
func (t *timeline) asController() client.Client {
	return client.WithFieldOwner(t.cluster, "controller")
}

func (t *timeline) addSomething() { oneOf(t.random, oneOf(t.random, t.themes).additions)(t) }

// liveKind returns the schema that the cluster has for one of the running version's kinds.
func (t *timeline) liveKind() *kindModel { return t.oracle.schema(t.someKind(t.running).Name) }

// createUserResource also has the controller write a status, which is not the tenant's.
func (t *timeline) createUserResource(kind string, values map[string]string) *holding {
	id := objectID{kind, t.newName("mine")}
	t.logf("the tenant creates %s with %v", id, values)
	create(t.asTenant(), t.withValues(id, values))
	status := client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Running"}}`))
	Eventually(func() error { return t.asController().Status().Patch(ctx, t.blank(id), status) }).Should(Succeed(), t.id)
	return t.oracle.hold(id, userResource)
}

func (t *timeline) addUserResource() {
	kind, values := t.liveKind(), map[string]string{}
	if field := kind.field(t.someField()); field != nil {
		values[field.Name] = oneOf(t.random, append([]string{customValue, customValue}, defaultValues...))
	}
	t.createUserResource(kind.Name, values)
}

// addBareResource sets no optional field, so a default that is added later shows in it without being stored.
func (t *timeline) addBareResource() { t.createUserResource(t.someKind(t.running).Name, nil) }

func (t *timeline) addBoard() {
	if t.running.kind(kindBoard) != nil {
		t.createUserResource(kindBoard, nil)
	}
}

func (t *timeline) addForbiddenResource() {
	kind := t.liveKind()
	if field := kind.field(t.someField()); field != nil && field.Rule == noRule {
		t.createUserResource(kind.Name, map[string]string{field.Name: forbiddenValue})
	}
}

func (t *timeline) addFinalizedResource() {
	id := t.createUserResource(t.someKind(t.running).Name, nil).id
	t.logf("the controller adds a finalizer to %s", id)
	t.write(t.asController(), id, `{"metadata":{"finalizers":["example.com/controller"]}}`)
}

func (t *timeline) addStoreKey() {
	if obj := oneWhere(t.random, t.running.Objects, isStoreModel); obj != nil {
		t.addKey(t.asTenant(), *obj, t.someField(), "")
	}
}

func (t *timeline) fillSecret() {
	if obj := oneWhere(t.random, t.running.Objects, func(o objectModel) bool { return o.ID.Kind == kindSecret }); obj != nil {
		t.addKey(t.asController(), *obj, emptyKey, "")
	}
}

func (t *timeline) setResourceField() {
	kind := t.liveKind()
	obj := oneWhere(t.random, t.running.Objects, func(o objectModel) bool { return o.ID.Kind == kind.Name })
	if field := kind.field(t.someField()); obj != nil && field != nil {
		t.addKey(t.asTenant(), *obj, field.Name, field.Default)
	}
}

// addKey writes into one of the plan's objects, if the key is still unset. Changing a key that the plan sets would be
// drift.
func (t *timeline) addKey(writer client.Client, obj objectModel, key, unset string) {
	live := t.oracle.find(obj.ID)
	if live == nil || slices.Contains(obj.Keys, key) || valuesIn(obj.ID, live)[key] != unset {
		return
	}
	t.logf("someone adds %s to %s", key, obj.ID)
	t.setValue(writer, obj.ID, key, customValue)
	class := planResource
	if obj.ID.isStore() {
		class = planStore
	}
	t.oracle.hold(obj.ID, class, key)
}

func (t *timeline) setValue(writer client.Client, id objectID, key, value string) {
	section := id.section()
	if id.Kind == kindSecret {
		section = "stringData"
	}
	t.write(writer, id, `{%q:{%q:%q}}`, section, key, value)
}

// ownerChain has the controller create up to two objects below one of the plan's. It returns that object of the plan,
// and a reference to the end of the chain. ok is false if the plan has no suitable object.
func (t *timeline) ownerChain(clusterScoped bool) (root objectID, end metav1.OwnerReference, ok bool) {
	// Custom resources are the usual owners.
	resourcesOnly := t.chance(50)
	found := oneWhere(t.random, t.running.owners(), func(id objectID) bool {
		if clusterScoped {
			return id.clusterScoped()
		}
		return !resourcesOnly || t.running.kind(id.Kind) != nil
	})
	if found == nil || t.oracle.find(*found) == nil {
		return root, end, false
	}
	root, end = *found, t.ref(t.blank(*found))
	for range t.random.IntN(3) {
		link := objectID{oneOf(t.random, []string{kindNote, kindConfigMap}), t.newName("link")}
		if clusterScoped {
			link.Kind = kindBoard
			if t.running.kind(kindBoard) == nil {
				break
			}
		}
		t.createOwnedBy(t.withValues(link, nil), link, end)
		end = t.ref(t.blank(link))
	}
	return root, end, true
}

func (t *timeline) createOwnedBy(obj client.Object, id objectID, owners ...metav1.OwnerReference) {
	for _, owner := range owners {
		t.logf("the controller creates %s for %s %s", id, owner.Kind, owner.Name)
	}
	obj.SetOwnerReferences(owners)
	create(t.asController(), obj)
}

// addOwnedClaim sometimes gives the claim two owners, of which the garbage collector needs both to be deleted.
func (t *timeline) addOwnedClaim() {
	var roots []objectID
	var owners []metav1.OwnerReference
	for range oneOf(t.random, []int{1, 1, 1, 2}) {
		if root, end, ok := t.ownerChain(false); ok && !slices.Contains(owners, end) {
			roots, owners = append(roots, root), append(owners, end)
		}
	}
	if len(owners) > 0 {
		id := objectID{kindClaim, t.newName("volume")}
		t.createOwnedBy(claim(t.id, id.Name), id, owners...)
		t.oracle.hold(id, ownedClaim).roots = roots
	}
}

func (t *timeline) addAdoptedResource() {
	if root, end, ok := t.ownerChain(false); ok {
		adopted := t.createUserResource(kindNote, nil)
		adopted.roots = []objectID{root}
		t.logf("the controller adopts %s for %s %s", adopted.id, end.Kind, end.Name)
		t.write(t.asController(), adopted.id, `{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q}]}}`, end.APIVersion, end.Kind, end.Name, end.UID)
	}
}

// addOwnedCRD does what Crossplane does for a Provider. The CRD is harmless to lose until it has a resource.
func (t *timeline) addOwnedCRD() {
	id := objectID{kindCRD, t.partCRD().Name}
	if t.partRoot == nil {
		root, end, ok := t.ownerChain(true)
		if !ok {
			return
		}
		t.createOwnedBy(t.partCRD(), id, end)
		t.partRoot = &root
	}
	if t.chance(80) && t.oracle.survives(t.blank(id)) {
		t.createUserResource(kindPart, nil).roots = []objectID{*t.partRoot}
	}
}

// addControllersResource adds a resource that is not the tenant's, and so must block nothing.
func (t *timeline) addControllersResource() {
	if _, end, ok := t.ownerChain(false); ok {
		id := objectID{kindNote, t.newName("derived")}
		t.createOwnedBy(t.withValues(id, map[string]string{t.someField(): customValue}), id, end)
		t.derived = append(t.derived, id)
	}
}
