package provider

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// This file has the oracle. It predicts nothing: it reads the tenant's data before a step, and looks for it afterwards.

// holdingClass says why an object has tenant data.
type holdingClass int

const (
	// userResource is the tenant's with its whole spec.
	userResource holdingClass = iota
	// ownedClaim was created by the service's controller, and planClaim by the provider.
	ownedClaim
	planClaim
	// planResource and planStore are the plan's objects, into which someone else has written keys.
	planResource
	planStore
	generatedPassword
	// releaseValue is a key that the tenant set in a Helm release.
	releaseValue
)

// holding is an object that has tenant data.
type holding struct {
	id    objectID
	class holdingClass
	// keys are the tenant's keys in an object that is not the tenant's as a whole.
	keys []string
	// roots are the plan's objects at the top of its owner references.
	roots []objectID
}

type oracle struct {
	modelCluster
	holdings []*holding
	// enforced holds the schemas that the API server was last seen to use.
	enforced map[string]*kindModel
}

func (o *oracle) hold(id objectID, class holdingClass, keys ...string) *holding {
	if known := firstWhere(o.holdings, func(h *holding) bool { return h.id == id }); known != nil {
		(*known).keys = append((*known).keys, keys...)
		return *known
	}
	added := &holding{id: id, class: class, keys: keys}
	o.holdings = append(o.holdings, added)
	return added
}

func (o *oracle) release(h *holding) { o.holdings = excluding(o.holdings, h) }

// reading is the state of a holding before a step.
type reading struct {
	*holding
	uid    types.UID
	values map[string]string
	// finalizable means that it has a finalizer, and a workload has the right to remove that.
	hasFinalizer, finalizable bool
}

func readingOf(h *holding, live *unstructured.Unstructured) reading {
	r := reading{holding: h, uid: live.GetUID(), hasFinalizer: len(live.GetFinalizers()) > 0}
	if h.id.Kind != kindClaim {
		r.values = valuesIn(h.id, live)
	}
	if h.class != userResource {
		maps.DeleteFunc(r.values, func(key, _ string) bool { return !slices.Contains(h.keys, key) })
	}
	return r
}

type snapshot struct {
	readings []reading
	// missing are the holdings that were lost after the last step had been judged.
	missing   []*holding
	workloads []appsv1.Deployment
	// schemas has each schema that a kind has had since the snapshot, in order.
	schemas map[string][]*kindModel
}

func (o *oracle) snapshot() *snapshot {
	s := &snapshot{workloads: o.workloads(), schemas: map[string][]*kindModel{}}
	o.noteSchemas(s)
	for _, h := range o.holdings {
		live := o.find(h.id)
		if live == nil {
			s.missing = append(s.missing, h)
			continue
		}
		r := readingOf(h, live)
		r.finalizable = r.hasFinalizer && o.anyMayUpdate(s.workloads, h.id)
		s.readings = append(s.readings, r)
	}
	return s
}

func (o *oracle) noteSchemas(s *snapshot) {
	for _, name := range []string{kindNote, kindBoard} {
		seen := s.schemas[name]
		if live := o.schema(name); live != nil && (len(seen) == 0 || !reflect.DeepEqual(live, seen[len(seen)-1])) {
			s.schemas[name] = append(seen, live)
		}
	}
}

func (o *oracle) awaitSchema(kind *kindModel) {
	if !reflect.DeepEqual(kind, o.enforced[kind.Name]) {
		o.awaitEnforced(kind)
		o.enforced[kind.Name] = kind
	}
}

// dropped reports whether a schema has lost the field since the snapshot, and the default that it had until then.
func (s *snapshot) dropped(kind, name string) (lastDefault string, dropped bool) {
	schemas := s.schemas[kind]
	for i := 1; i < len(schemas); i++ {
		if field := schemas[i-1].field(name); field != nil && schemas[i].field(name) == nil {
			return field.Default, true
		}
	}
	return "", false
}

type lossKind string

const (
	lostUserResource  lossKind = "user resource deleted"
	lostCRDResource   lossKind = "resource deleted with its CRD"
	lostOwnedClaim    lossKind = "owned claim deleted"
	lostPlanClaim     lossKind = "plan's claim deleted"
	lostPlanResource  lossKind = "plan's resource deleted with the tenant's field"
	lostStore         lossKind = "Secret or ConfigMap deleted with someone's key"
	lostField         lossKind = "field dropped"
	lostPlanField     lossKind = "field dropped from the plan's resource"
	lostDefault       lossKind = "value changed with its default"
	lostKey           lossKind = "key or field overwritten"
	lostPassword      lossKind = "generated password changed"
	lostUpdate        lossKind = "resource cannot be updated"
	lostFinalizer     lossKind = "finalizer stranded"
	lostController    lossKind = "kind dropped with a workload"
	lostReleaseValue  lossKind = "Helm release's value changed"
	lostReleaseVolume lossKind = "Helm release's claim unmounted"
)

// avoidable reports whether the provider can upgrade without this loss, in which case no consent covers it.
func (k lossKind) avoidable() bool {
	return k == lostPlanClaim || k == lostStore || k == lostDefault || k == lostPassword
}

type tenantLoss struct {
	kind lossKind
	*holding
	key, detail string
}

func (l tenantLoss) String() string {
	return strings.Join(excluding([]string{"[" + string(l.kind) + "]", l.id.String(), l.key, l.detail}, ""), " ")
}

func deletionOf(h *holding) tenantLoss {
	if h.id.Kind == kindPart {
		return tenantLoss{kind: lostCRDResource, holding: h}
	}
	return tenantLoss{holding: h, kind: map[holdingClass]lossKind{
		userResource: lostUserResource, ownedClaim: lostOwnedClaim, planClaim: lostPlanClaim, planResource: lostPlanResource,
		planStore: lostStore, generatedPassword: lostPassword, releaseValue: lostReleaseValue,
	}[h.class]}
}

// lostData reads every value of the snapshot back, and updates every user resource.
func (o *oracle) lostData(before *snapshot) []tenantLoss {
	for _, schemas := range before.schemas {
		o.awaitSchema(schemas[len(schemas)-1])
	}
	var losses []tenantLoss
	for _, h := range before.missing {
		losses = append(losses, deletionOf(h))
	}
	for _, r := range before.readings {
		if len(r.roots) > 0 {
			o.awaitCollector(r.id)
		}
		live := o.find(r.id)
		if live == nil || live.GetUID() != r.uid {
			losses = append(losses, deletionOf(r.holding))
			continue
		}
		losses = append(losses, before.lostValues(r, valuesIn(r.id, live))...)
		if r.class == userResource {
			if err := o.tryUpdate(r.id); err != nil {
				losses = append(losses, tenantLoss{kind: lostUpdate, holding: r.holding, detail: err.Error()})
			}
		}
	}
	return losses
}

func (s *snapshot) lostValues(r reading, now map[string]string) []tenantLoss {
	var losses []tenantLoss
	for _, key := range slices.Sorted(maps.Keys(r.values)) {
		value := r.values[key]
		lastDefault, dropped := s.dropped(r.id.Kind, key)
		if now[key] == value || dropped && value == lastDefault {
			continue
		}
		loss := tenantLoss{kind: lostKey, holding: r.holding, key: key, detail: fmt.Sprintf("was %q and is %q", value, now[key])}
		switch {
		case dropped && r.class == userResource:
			loss.kind = lostField
		case dropped:
			loss.kind = lostPlanField
		case r.class == userResource:
			loss.kind = lostDefault
		case r.class == generatedPassword:
			loss.kind = lostPassword
		case r.class == releaseValue:
			loss.kind = lostReleaseValue
		}
		losses = append(losses, loss)
	}
	return losses
}

// lostControllers finds the resources for which nothing runs any longer. droppedKinds are those that the step has
// removed from the plan.
func (o *oracle) lostControllers(before *snapshot, droppedKinds []string) []tenantLoss {
	workloads := o.workloads()
	workloadDropped := slices.ContainsFunc(before.workloads, func(old appsv1.Deployment) bool {
		return !slices.ContainsFunc(workloads, func(d appsv1.Deployment) bool { return d.Name == old.Name })
	})
	var losses []tenantLoss
	for _, r := range before.readings {
		// The authorizer learns of a new role only after a moment.
		if r.finalizable && !pollUntil(2*time.Second, func() bool { return o.anyMayUpdate(workloads, r.id) }) {
			losses = append(losses, tenantLoss{kind: lostFinalizer, holding: r.holding})
		}
		if r.class == userResource && workloadDropped && slices.Contains(droppedKinds, r.id.Kind) {
			losses = append(losses, tenantLoss{kind: lostController, holding: r.holding})
		}
	}
	return losses
}

// lostMounts finds the claims that no workload mounts any longer. That is a loss only in a take-over, because in an
// upgrade it is the author's decision.
func (o *oracle) lostMounts(before *snapshot) []tenantLoss {
	var losses []tenantLoss
	still := mountedClaims(o.workloads())
	for _, name := range mountedClaims(before.workloads) {
		if !slices.Contains(still, name) {
			losses = append(losses, tenantLoss{kind: lostReleaseVolume, holding: &holding{id: objectID{kindClaim, name}}})
		}
	}
	return losses
}

func mountedClaims(workloads []appsv1.Deployment) []string {
	var names []string
	for _, workload := range workloads {
		for _, volume := range workload.Spec.Template.Spec.Volumes {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

// writeOff makes a loss final, so that the next step starts from intact data.
func (o *oracle) writeOff(loss tenantLoss) {
	if !slices.Contains(o.holdings, loss.holding) {
		return
	}
	switch loss.kind {
	case lostUserResource, lostUpdate:
		o.discard(loss.id)
		o.release(loss.holding)
	case lostCRDResource, lostOwnedClaim, lostPlanResource:
		o.release(loss.holding)
	case lostField, lostPlanField:
		// A dropped value stays in etcd until the next write, and would come back with its field.
		if o.tryUpdate(loss.id) == nil {
			o.write(o.cluster, loss.id, `{"metadata":{"annotations":{"example.com/written":%q}}}`, time.Now().String())
		}
	}
	if loss.key != "" && loss.class != userResource {
		if loss.keys = excluding(loss.keys, loss.key); len(loss.keys) == 0 {
			o.release(loss.holding)
		}
	}
}
