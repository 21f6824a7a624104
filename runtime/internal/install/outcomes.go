package install

import (
	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/text"
)

// tell notes the outcomes of a pass, and what in them the tenant should hear of.
func tell(notes *report.Notes, outcomes []inventory.Outcome) {
	notes.Saw(outcomes...)
	notes.Metrics.CountRepairs(outcomes)
	var crds, claims []string
	repairs := 0
	for _, o := range outcomes {
		switch {
		case o.Replaced != "":
			notes.EventAbout(o.ID, "Replaced", o.ID.String()+" is made anew, because "+o.Replaced)
		case o.Repaired != "" && repairs < shown:
			repairs++
			notes.EventAbout(o.ID, "DriftRepaired", o.ID.String()+" was put back: "+o.Repaired)
		case o.Phase != api.ResourceRetained:
		case o.IsNamespace():
			notes.Warn("VolumeClaimsKept", "The namespace "+o.Name+" stays on the workload cluster, because it "+o.Message)
		case o.IsVolume():
			claims = append(claims, text.Name(o.Namespace, o.Name))
		case o.GroupKind() == inventory.CRD(o.Name).GroupKind():
			crds = append(crds, o.Name)
		}
	}
	if len(crds) > 0 {
		notes.Warn("CRDRetained", "These CRDs are not part of this version; they stay, and any resources of theirs still block deletion: "+text.List(crds, 5))
	}
	if len(claims) > 0 {
		notes.Warn("VolumeRetained", "These volumes are not part of this version; they stay with their data until they or the service are deleted: "+text.List(claims, 5))
	}
}

// unready returns the halt for the worst of the outcomes, or nil if all is well.
func unready(outcomes []inventory.Outcome) error {
	for _, o := range inventory.InPhase(outcomes, api.ResourceTerminating) {
		if o.IsNamespace() && o.Location == api.LocationControlPlane {
			return report.Failing(api.ReasonNamespaceTerminating, "The namespace %s is being deleted, so the service cannot run, nor finalize the resources in it. "+
				"Remove their finalizers by hand, and the service comes back. The namespace %s", o.Name, text.Truncate(o.Message, 300))
		}
	}
	if failed := inventory.InPhase(outcomes, api.ResourceFailed); len(failed) > 0 {
		return report.Failing(api.ReasonResourcesFailed, "Failed: %s", report.Describe(failed))
	}
	if foreign := inventory.InPhase(outcomes, api.ResourceConflict); len(foreign) > 0 {
		return report.Failing(api.ReasonResourceConflict, "In the way: %s", report.Describe(foreign))
	}
	if pending := inventory.InPhase(outcomes, api.ResourceProgressing, api.ResourceTerminating); len(pending) > 0 {
		return report.Waiting(api.ReasonWaitingForResources, "Waiting for %s", report.Describe(pending))
	}
	return nil
}
