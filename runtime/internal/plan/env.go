package plan

import (
	"sync"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan/generated"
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
	// places are the objects of the inventory, or of an earlier run of the plan. They tell where a built object will be.
	places []objects.ID
	// outdated names the stored results that Once must compare with the clusters.
	outdated map[string]generated.Occasion

	mu       sync.Mutex
	used     []usedResult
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
