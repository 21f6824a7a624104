// Package lifecycle is the states of one service object, and the ways between them.
//
// [Machine.Run] is the whole flow. exits.go has the table of the ways out. teardown.go
// carries out those that remove the service from the ControlPlane, and withdraw.go the
// others. The package does no I/O: neighbours.go declares all that it asks of others.
package lifecycle

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/text"
)

// Run runs one pass, and says how it ended.
func (m Machine) Run(ctx context.Context, obj Object) report.Outcome {
	record, err := m.begin(ctx, obj)
	m.Traits = m.Traits.of(record)
	switch {
	case err != nil:
	case obj.State == Living:
		record, err = m.serve(ctx, obj, record)
	default:
		err = m.end(ctx, obj, record)
	}
	if obj.State == Gone || obj.State == Deleted && err == nil {
		return report.Outcome{Halt: report.Explain(err, api.ReasonReconcileError), Over: true}
	}
	halt := report.Explain(m.renewTokens(ctx, obj, record, err), unexplained(obj, record))
	return report.Outcome{Halt: halt, Record: record, Block: m.timeBlock(ctx, obj, record, halt), Unmanaged: obj.Unmanaged}
}

// serve is the pass for a living object. It returns the record as it then is.
func (m Machine) serve(ctx context.Context, obj Object, record *inventory.Record) (*inventory.Record, error) {
	if obj.Mistake != nil {
		m.Notes.Warn(api.ReasonInvalidDeletionPolicy, obj.Mistake.Message)
	}
	if obj.Unmanaged && record == nil {
		return nil, nil
	}
	record, err := m.requireCluster(ctx, obj, record)
	if err == nil && !obj.Unmanaged {
		record, err = m.admit(ctx, obj, record)
	}
	if err != nil || record == nil {
		return record, err
	}
	return record, m.install(ctx, obj, record)
}

// end is the pass for an object that is deleted or gone.
func (m Machine) end(ctx context.Context, obj Object, record *inventory.Record) error {
	if record == nil || !record.Stage.Final() {
		way, err := m.chooseExit(ctx, obj, record)
		if err == nil {
			err = m.take(ctx, way, obj, record)
		}
		if err != nil {
			return err
		}
	}
	if err := m.release(ctx, record); err != nil {
		return err
	}
	return m.letGo(ctx, obj)
}

// begin adds the finalizer and reads the record, which is nil only if nothing can have
// been installed. The record is written before access is requested and removed after
// it is released, so a request with no record means that the record was lost.
func (m Machine) begin(ctx context.Context, obj Object) (*inventory.Record, error) {
	if obj.State != Gone {
		if err := m.Finalizer.Add(ctx); err != nil {
			return nil, err
		}
	}
	record, err := m.Records.Load(ctx)
	if err != nil {
		return nil, err
	}
	if record == nil {
		requested, err := m.Access.HasRequest(ctx)
		if predates := m.Traits.MayPredateRecord && obj.State == Deleted; err != nil || !requested && !predates {
			return nil, err
		}
		record = inventory.LostRecord()
	}
	// What was installed passes to a new object of that name; a deletion does not.
	if obj.State != Gone && record.UID != obj.UID {
		record.Restart()
		record.UID, record.Block, record.Attempt = obj.UID, inventory.Block{}, ""
	}
	return record, nil
}

// connect gets access to the clusters that the service is on, or is meant to be on.
func (m Machine) connect(ctx context.Context, record *inventory.Record) (on access.Clusters, err error) {
	// No request may exist without a record; see begin.
	if err := m.Records.Save(ctx, record); err != nil {
		return on, err
	}
	on.ControlPlane, err = m.Access.ControlPlane(ctx)
	if err == nil && (m.Traits.Workload || m.Installer.UsesWorkload(record)) {
		on.Workload, err = m.Access.Workload(ctx)
	}
	return on, err
}

// release gives up all that we have on the platform cluster but the record, which
// holds the config, and says that the release has begun.
func (m Machine) release(ctx context.Context, record *inventory.Record) error {
	if record == nil {
		return nil
	}
	if err := m.Access.Release(ctx); err != nil {
		return err
	}
	if record.Stage == inventory.StageDone {
		return m.Installer.Forget(ctx)
	}
	return nil
}

// letGo removes the record and then the finalizer, so that nothing outlasts the object.
// Where a finalizer with no record would pass for a running service, the record goes last.
func (m Machine) letGo(ctx context.Context, obj Object) error {
	if obj.State == Gone {
		return m.Records.Delete(ctx)
	}
	first, last := m.Records.Delete, m.Finalizer.Remove
	if m.Traits.MayPredateRecord {
		first, last = last, first
	}
	if err := first(ctx); err != nil {
		return err
	}
	return last(ctx)
}

// renewTokens runs whatever outcome the pass had: pods need a token for as long as they
// run, with or without a plan or a config. It returns that outcome, or its own failure
// if there was none.
func (m Machine) renewTokens(ctx context.Context, obj Object, record *inventory.Record, outcome error) error {
	// Past the workloads, only a hook has pods.
	if record == nil || record.Stage.After(inventory.StageWorkloads) && (record.Stage != inventory.StageAfterTeardown || !record.Applied.DeleteHooks) {
		return outcome
	}
	err := m.Tokens.Renew(ctx, record)
	if err != nil && !errors.Is(err, platform.ErrPending) && (outcome != nil || obj.Unmanaged) {
		m.Notes.Warn("TokenNotRenewed", "The pods' token for the ControlPlane cannot be renewed: "+text.Cause(err))
	}
	if outcome != nil {
		return outcome
	}
	return err
}

// unexplained is the reason for an error that no step explained. While the
// service may still be needed, any error means that we cannot know if it is.
func unexplained(obj Object, record *inventory.Record) string {
	if obj.State == Deleted && (record == nil || !record.Stage.After(inventory.StageWorkloads)) {
		return api.ReasonCheckFailed
	}
	return api.ReasonReconcileError
}

// timeBlock says since when halt has held the deletion, and keeps that on record
// for the next process.
func (m Machine) timeBlock(ctx context.Context, obj Object, record *inventory.Record, halt *report.Halt) inventory.Block {
	var block inventory.Block
	switch {
	case obj.State != Deleted || !halt.Blocks():
	case record != nil && record.Block.Reason == halt.Reason:
		block = record.Block
	case m.Memory.block.Reason == halt.Reason:
		block = m.Memory.block
	default:
		block = inventory.Block{Reason: halt.Reason, Since: metav1.Now().Rfc3339Copy()}
	}
	if halt != nil && halt.Raced {
		return block
	}
	m.Memory.block = block
	if record != nil && !record.Stage.Final() && record.Block.Reason != block.Reason {
		record.Block = block
		_ = m.Records.Save(ctx, record) // The next pass tries again, and the memory serves meanwhile.
	}
	return block
}
