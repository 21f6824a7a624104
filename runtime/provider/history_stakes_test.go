package provider

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
)

// This file is for the other side of the check: an upgrade with nothing at stake must not be blocked. It never excuses
// a loss, so where it is in doubt it says that something is at stake.

// atStake returns the holdings that an upgrade to target might harm.
func (s *snapshot) atStake(target *serviceModel) []reading {
	return slices.DeleteFunc(slices.Clone(s.readings), func(r reading) bool {
		return !s.losesOwner(r, target) && !s.losesValue(r, target) && !s.losesController(r, target)
	})
}

func keepsWorkload(target *serviceModel, live appsv1.Deployment) bool {
	planned := target.workload(live.Name)
	return planned != nil && planned.Selector == live.Spec.Selector.MatchLabels["app"]
}

func (s *snapshot) losesOwner(r reading, target *serviceModel) bool {
	return slices.ContainsFunc(r.roots, func(root objectID) bool {
		replaced := slices.ContainsFunc(s.workloads, func(d appsv1.Deployment) bool {
			return root == objectID{kindDeployment, d.Name} && !keepsWorkload(target, d)
		})
		return replaced || !slices.Contains(target.owners(), root)
	})
}

func (s *snapshot) losesValue(r reading, target *serviceModel) bool {
	kind, planned := target.kind(r.id.Kind), target.object(r.id)
	if r.class == releaseValue || r.class == planResource && planned == nil {
		return true
	}
	for key, value := range r.values {
		if planned != nil && slices.Contains(planned.Keys, key) {
			return true
		}
		if kind == nil || key == permanentField {
			continue
		}
		old, next := s.schemas[kind.Name][0].field(key), kind.field(key)
		if next == nil && (old == nil || value != old.Default) || next != nil && next.Rule == ruleAtRoot && value == forbiddenValue {
			return true
		}
	}
	return false
}

func (s *snapshot) losesController(r reading, target *serviceModel) bool {
	if r.class != userResource || r.id.Kind == kindPart {
		return false
	}
	if target.kind(r.id.Kind) == nil {
		return r.hasFinalizer || slices.ContainsFunc(s.workloads, func(d appsv1.Deployment) bool { return !keepsWorkload(target, d) })
	}
	managed := slices.ContainsFunc(target.Workloads, func(w workloadModel) bool { return w.Account == managerAccount })
	return r.finalizable && (!managed || target.Unbound || !slices.Contains(target.Updates, r.id.Kind))
}
