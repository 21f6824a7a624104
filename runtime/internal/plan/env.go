package plan

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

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
	mode       mode
	seen       references.Seen
	// from is set during a take-over. Once then reuses live values, and stores nothing.
	from *Predecessor
	// places are the objects of the inventory, or of an earlier run of the plan. They tell where a built object will be.
	places []objects.ID
	// outdated names the stored results that Once must compare with the clusters.
	outdated map[string]generated.Occasion

	mu          sync.Mutex
	used        []usedResult
	pending     []string
	unstored    []record.StoredResult
	releases    []record.Release
	charts      []RenderedChart
	credentials []string
	// differs is set if Once has been asked, while comparing, for a result that is not stored.
	differs bool
}

// mode says what a run of the plan is for, which decides what Once does.
type mode int

const (
	// making builds a result that is not stored, and stores it.
	making mode = iota
	// drafting builds it, and does not store it.
	drafting
	// comparing fails instead.
	comparing
	// reproducing returns the applied result, whatever its inputs.
	reproducing
)

func (l *liveEnv) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret, err := l.Current.Secret(ctx, name)
	for _, value := range secret.Data {
		l.noteCredential(string(value))
	}
	return secret, err
}

func (l *liveEnv) CABundle(ctx context.Context) (string, error) {
	bundle, err := l.Current.CABundle(ctx)
	l.noteCredential(bundle)
	return bundle, err
}

func (l *liveEnv) noteCredential(value string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.credentials = append(l.credentials, value)
}

func (l *liveEnv) ControlPlaneConfig() *rest.Config { return rest.CopyConfig(l.on.ControlPlane.Config) }

func (l *liveEnv) Tenant() references.Reader { return l.references }

func (l *liveEnv) AppliedVersion() string { return l.rec.Upgrade.Applied.Version }

func (l *liveEnv) Workload() *platform.Cluster { return l.on.Workload }

func (l *liveEnv) Warn(reason, message string) {
	if l.mode == making {
		l.notes.WarningEvent(reason, message)
	}
}
