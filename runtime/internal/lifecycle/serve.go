package lifecycle

import (
	"context"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/report"
)

// requireCluster halts unless the ControlPlane has a cluster. It first lets go of one
// that has gone, whose request would otherwise hold the tenant's namespace for ever.
func (m Machine) requireCluster(ctx context.Context, obj Object, record *inventory.Record) (*inventory.Record, error) {
	hasCluster, err := m.Access.HasCluster(ctx)
	if err != nil {
		return record, err
	}
	if record != nil && !hasCluster && !record.Stage.Final() {
		if err := m.take(ctx, way{exit: clusterLost}, obj, record); err != nil {
			return record, err
		}
	}
	if record != nil && record.Stage.Final() {
		if err := m.release(ctx, record); err != nil {
			return record, err
		}
		if err := m.Records.Delete(ctx); err != nil {
			return record, err
		}
		record = nil
	}
	if !hasCluster {
		return nil, report.Waiting(api.ReasonWaitingForControlPlane,
			"The ControlPlane %s does not exist, or has no cluster. A service object needs a ControlPlane of the same namespace and name", obj.Key).UntilWoken()
	}
	return record, nil
}

// admit makes the service a dependent of the config, which its record does, and
// waits for the hold that follows.
func (m Machine) admit(ctx context.Context, obj Object, record *inventory.Record) (*inventory.Record, error) {
	if err := m.Config.Require(); err != nil {
		return record, err
	}
	if record == nil {
		if err := m.Config.Admit(ctx); err != nil {
			return nil, err
		}
		record = &inventory.Record{UID: obj.UID}
		if err := m.Records.Save(ctx, record); err != nil {
			return nil, err
		}
	}
	if record.Started || record.Lost {
		return record, nil
	}
	return record, m.Config.AwaitHold()
}

// install brings the service to its plan. Of an unmanaged one it changes nothing.
func (m Machine) install(ctx context.Context, obj Object, record *inventory.Record) error {
	on, err := m.connect(ctx, record)
	if err != nil {
		return err
	}
	if err := m.Fence.Find(ctx, record, on); err != nil {
		return err
	}
	if err := m.Fence.Lift(ctx, record, on); err != nil {
		return err
	}
	if !obj.Unmanaged {
		err = m.Installer.Apply(ctx, record, on)
	}
	if !obj.Unmanaged && err == nil {
		err = m.Check.WarnOfUnknownKinds(ctx, on)
	}
	if unready := m.Observer.Observe(ctx, record, on); !obj.Unmanaged && err == nil {
		err = unready
	}
	if obj.Preview {
		m.Check.Preview(ctx, record, on)
	}
	return err
}
