package provider

import (
	"context"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/lifecycle"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/report"
)

// lastPass is what a pass that did not fail leaves for the next, which need not read it again
// while nothing has changed. The zero value has nothing.
type lastPass struct {
	// service is the object's resourceVersion, and requests their stamp from before they were read.
	service, requests string
	record            inventory.Snapshot
}

// recall is how much of the last pass still holds.
type recall struct {
	requests string
	// access is set if the credentials do, and record is the zero value unless that does.
	access bool
	record inventory.Snapshot
}

// recall gives nothing to a deletion, nor to a migrated provider's code, which may hide a failure.
func (r *reconciler) recall(ctx context.Context, obj lifecycle.Object, service api.Service, last lastPass) recall {
	if obj.State != lifecycle.Living || r.code != nil {
		return recall{}
	}
	now := recall{requests: r.stamps.Requests(ctx, platform.TenantNamespace(obj.Key))}
	if last.service != service.GetResourceVersion() {
		return now
	}
	// Pods on a workload cluster get the address and the CA of the kubeconfig, which no cache has.
	now.access = now.requests != "" && now.requests == last.requests && !r.workload
	if last.record.ResourceVersion == r.stamps.Record(ctx, r.records().Key(obj.Key)) {
		now.record = last.record
	}
	return now
}

// misled reports whether a pass may have failed for what it recalled, as when the platform has replaced a token.
func (c recall) misled(halt *report.Halt) bool {
	return halt != nil && halt.Failure && (c.access || c.record.ResourceVersion != "")
}

func (c recall) next(service api.Service, halt *report.Halt, records *inventory.Store) lastPass {
	if halt != nil && (halt.Failure || halt.Reason != api.ReasonWaitingForResources) {
		return lastPass{}
	}
	return lastPass{service: service.GetResourceVersion(), requests: c.requests, record: records.Snapshot()}
}
