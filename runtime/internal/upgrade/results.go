package upgrade

import (
	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// maxNames is how many objects are named in one Event, and how many DriftRepaired Events one reconcile sends.
const maxNames = 10

// noteResults puts the state of each object into status, and sends Events for what the tenant should know about.
func noteResults(notes *status.Notes, results []objects.Outcome) {
	notes.Saw(results...)
	notes.Metrics.CountRepairs(results)
	var definitions, claims, secrets []string
	repairs := 0
	for _, o := range results {
		switch {
		case o.Replaced != "":
			notes.EventAbout(o.ID, "Replaced", o.ID.String()+" is recreated, because "+o.Replaced)
		case o.Repaired != "" && repairs < maxNames:
			repairs++
			notes.EventAbout(o.ID, "DriftRepaired", o.ID.String()+" was put back: "+o.Repaired)
		case o.Unrepaired != "":
			notes.Warn("DriftNotRepaired", o.ID.String()+" has been changed, and is not put back, because "+o.Unrepaired)
		case o.Phase != api.ResourceRetained:
		case o.HoldsKeys() && !o.Hook:
			secrets = append(secrets, o.ID.String())
		case o.IsNamespace():
			notes.Warn("VolumeClaimsKept", "The namespace "+o.Name+" stays on the workload cluster, because it "+o.Message)
		case o.IsVolume():
			claims = append(claims, text.Name(o.Namespace, o.Name))
		case o.IsCRD():
			definitions = append(definitions, o.Name)
		}
	}
	if len(definitions) > 0 {
		notes.Warn("CRDRetained", "These CRDs are not part of this version; they stay, and any resources of theirs still block deletion: "+text.List(definitions, 5))
	}
	if len(secrets) > 0 {
		notes.Warn("DataRetained", "These are not part of this version; they stay with their data until they or the service are deleted: "+text.List(secrets, 5))
	}
	if len(claims) > 0 {
		notes.Warn("VolumeRetained", "These volumes are not part of this version; they stay with their data until they or the service are deleted: "+text.List(claims, 5))
	}
}

// notReady returns the Stop for the worst of the results, or nil if all objects are ready.
func notReady(results []objects.Outcome) *status.Stop {
	for _, o := range objects.InPhase(results, api.ResourceTerminating) {
		if o.IsNamespace() && o.Location == api.LocationControlPlane {
			return status.Failing(status.NamespaceTerminating, "The namespace %s is being deleted, so the service cannot run, nor finalize the resources in it. "+
				"Remove their finalizers by hand, and the service comes back. The namespace %s", o.Name, text.Truncate(o.Message, 300))
		}
	}
	if failed := objects.InPhase(results, api.ResourceFailed); len(failed) > 0 {
		return status.Failing(status.ResourcesFailed, "Failed: %s", status.Describe(failed))
	}
	if foreign := objects.InPhase(results, api.ResourceConflict); len(foreign) > 0 {
		return status.Failing(status.ResourceConflict, "In the way: %s", status.Describe(foreign))
	}
	if pending := objects.InPhase(results, api.ResourceProgressing, api.ResourceTerminating); len(pending) > 0 {
		return status.Waiting(status.WaitingForResources, "Waiting for %s", status.Describe(pending))
	}
	return nil
}
