package provider

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file starts a history with a Helm release, which the provider is to take over.

// generatedRelease is a Helm release of the service, with what the tenant has made of it.
type generatedRelease struct {
	model *serviceModel
	// values are the release's own Helm values, and overrides are the objects as those values render them.
	values    map[string]any
	overrides objectList
	// edited means that the tenant has changed a Secret by hand.
	edited bool
	// differs means that the release is not the same as the first version.
	differs bool
}

// releaseVariants each give the take-over at most one cause to wait, so that no cause hides another.
var releaseVariants = []func(*timeline, *generatedRelease){
	func(t *timeline, r *generatedRelease) {
		r.values = map[string]any{"admin": customValue}
		r.overrides = objectList{t.withValues(credentialsID, map[string]string{"admin": customValue})}
		t.oracle.hold(credentialsID, releaseValue, "admin")
	},
	func(t *timeline, r *generatedRelease) {
		r.edited = true
		t.oracle.hold(credentialsID, releaseValue, "admin")
	},
	func(t *timeline, r *generatedRelease) {
		name := t.newName("persistence")
		r.model.Claims, r.model.Workloads[0].Claim, r.differs = append(r.model.Claims, name), name, true
	},
	func(t *timeline, r *generatedRelease) {
		// The plan changes the one key, and lacks the other.
		key, data := oneOf(t.random, []string{"mode", "extra"}), map[string]string{"mode": plannedValue}
		data[key] = customValue
		r.values, r.overrides = map[string]any{key: customValue}, objectList{t.withValues(settingsID, data)}
		t.oracle.hold(settingsID, releaseValue, key)
	},
	func(_ *timeline, r *generatedRelease) { r.values = map[string]any{"unused": true} },
	(*timeline).useAnotherVersion,
}

func (t *timeline) useAnotherVersion(r *generatedRelease) {
	first := r.model
	r.model, _ = t.nextVersion(first)
	r.differs = true
	// A take-over leaves custom resources and Secret keys that the plan lacks, and it is open whose they are then.
	r.model.Objects = slices.DeleteFunc(r.model.Objects, func(o objectModel) bool { return isResourceModel(o) && first.object(o.ID) == nil })
	for i, obj := range r.model.Objects {
		if planned := first.object(obj.ID); planned != nil {
			r.model.Objects[i].Keys = slices.Clone(planned.Keys)
		}
	}
}

func (t *timeline) installRelease(variant int) {
	r := &generatedRelease{model: t.target().deepCopy()}
	releaseVariants[variant%len(releaseVariants)](t, r)
	t.logf("Helm installs %s with the values %v", r.model, r.values)

	objs := append(t.render(r.model), t.oldPassword())
	for i, obj := range objs {
		if override := firstWhere(r.overrides, func(o client.Object) bool { return o.GetName() == obj.GetName() }); override != nil {
			objs[i] = *override
		}
	}
	t.installWithValues(nil, r.values, objs...)
	if r.edited {
		t.logf("the tenant changes admin in %s", credentialsID)
		t.setValue(t.asTenant(), credentialsID, "admin", customValue)
	}
	t.releaseDiffers = r.differs
	t.nowRunning(r.model)
}
