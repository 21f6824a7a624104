package plan

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// liveEnv is the Env of a plan that runs during a reconcile.
type liveEnv struct {
	providerconfig.Current
	on         platform.Clusters
	owner      objects.Owner
	rec        *record.Record
	stored     record.StoredObjects
	references references.Reader
	notes      *status.Notes
	// applied is set if Once must return the applied result, and build nothing.
	applied bool
	// from is set during a take-over. Once then reuses live values, and stores nothing.
	from *Predecessor

	mu       sync.Mutex
	pending  []string
	unstored []record.StoredResult
	releases []record.Release
	charts   []RenderedChart
}

func (l *liveEnv) ControlPlaneConfig() *rest.Config { return rest.CopyConfig(l.on.ControlPlane.Config) }

func (l *liveEnv) Tenant() references.Reader { return l.references }

func (l *liveEnv) AppliedVersion() string { return l.rec.Upgrade.Applied.Version }

func (l *liveEnv) workload() client.Client {
	if l.on.Workload == nil {
		return nil
	}
	return l.on.Workload.Client
}

func (l *liveEnv) Warn(reason, message string) { l.notes.WarningEvent(reason, message) }

// Once returns the stored result for the inputs. If there is none, it builds one and stores it.
func (l *liveEnv) Once(ctx context.Context, name, inputs string, build func() ([]client.Object, error)) ([]client.Object, error) {
	if l.from != nil {
		return l.inherit(ctx, name, inputs, "", build)
	}
	if l.applied {
		objs, err := l.stored.Applied(ctx, l.workload(), name)
		if err == nil && objs == nil {
			err = fmt.Errorf("no objects are stored as %q", name)
		}
		return objs, err
	}
	slot, err := l.stored.Find(ctx, l.workload(), name, inputs)
	if slot.Pending {
		l.mu.Lock()
		l.pending = append(l.pending, name)
		l.mu.Unlock()
	}
	if err != nil || slot.Objects != nil {
		return slot.Objects, markConflict(err)
	}
	objs, err := build()
	if err != nil {
		return nil, err
	}
	objs, err = slot.Store(ctx, objs)
	return objs, markConflict(err)
}

// markConflict wraps a write conflict of the runtime in a Stop, so that it is still recognized when the author's Plan
// returns it.
func markConflict(err error) error {
	if kube.IsWriteConflict(err) {
		return status.Explain(err, status.PlanFailed)
	}
	return err
}
