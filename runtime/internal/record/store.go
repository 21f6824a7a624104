package record

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

const recordKey = "record.json"

// Records says where one provider keeps its records on the platform cluster.
type Records struct {
	Group api.Group
	// Controller is the name under which the provider makes requests for tenants.
	Controller string
}

func (r Records) Labels() labels.Set {
	return labels.Set{string(r.Group) + "/record": "true", platform.ManagedByLabel: platform.ManagedBy(r.Controller)}
}

// ownerAnnotation names a record's service object, because the record's namespace has only a hash of that name.
func (r Records) ownerAnnotation() string { return string(r.Group) + "/service" }

// Owner returns the service object of a ConfigMap, or false if the ConfigMap is not one of these records.
func (r Records) Owner(configMap metav1.Object) (types.NamespacedName, bool) {
	namespace, name, ok := strings.Cut(configMap.GetAnnotations()[r.ownerAnnotation()], "/")
	return types.NamespacedName{Namespace: namespace, Name: name}, ok && r.Labels().AsSelector().Matches(labels.Set(configMap.GetLabels()))
}

func (r Records) Key(service types.NamespacedName) client.ObjectKey {
	return client.ObjectKey{Namespace: platform.TenantNamespace(service), Name: platform.RequestName(r.Controller, service.Name, "record")}
}

// Store returns the store for one service object's record. c must be uncached. If known is set, Load uses it instead of
// reading.
func (r Records) Store(c client.Client, service types.NamespacedName, known Snapshot) *Store {
	return &Store{client: c, key: r.Key(service), labels: r.Labels(), annotations: map[string]string{r.ownerAnnotation(): service.String()}, stored: known}
}

// Store keeps one record in a ConfigMap. A write fails if the ConfigMap has changed since Load, so two processes cannot both
// act on one stage.
type Store struct {
	client              client.Client
	key                 client.ObjectKey
	labels, annotations map[string]string
	stored              Snapshot
	// unchanged is the stored record in the current format. Save compares with it, so a record is never written only to migrate it.
	unchanged []byte
	// live is nil until the ConfigMap has been read or written.
	live *corev1.ConfigMap
	last *Record
}

// Last returns the record that was last loaded or given to Save, or nil if there is none.
func (s *Store) Last() *Record { return s.last }

// Snapshot is a record as it was stored. It has no ResourceVersion if there was none.
type Snapshot struct {
	ResourceVersion string
	text            string
}

func SnapshotOf(rec *corev1.ConfigMap) Snapshot {
	return Snapshot{rec.ResourceVersion, rec.Data[recordKey]}
}

func (s *Store) Snapshot() Snapshot { return s.stored }

func (s *Store) configMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.key.Namespace, Name: s.key.Name}}
}

// Load returns the record, or nil if there is none. A damaged record counts as lost.
func (s *Store) Load(ctx context.Context) (*Record, error) {
	if s.stored.ResourceVersion == "" {
		live := &corev1.ConfigMap{}
		if err := s.client.Get(ctx, s.key, live); apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the record %s: %w", s.key, err)
		}
		s.stored, s.live = SnapshotOf(live), live
	}

	rec, err := decode([]byte(s.stored.text))
	if errors.Is(err, errDamaged) {
		return Lost(), nil
	} else if err != nil {
		return nil, fmt.Errorf("the record %s %w", s.key, err)
	}
	s.last = rec
	s.unchanged, err = json.Marshal(rec)
	return rec, err
}

// Save writes the record if it has changed.
func (s *Store) Save(ctx context.Context, rec *Record) error {
	rec.Format, s.last = recordFormat, rec
	data, err := json.Marshal(rec)
	if err != nil || bytes.Equal(s.unchanged, data) {
		return err
	}
	next, err := s.write(ctx, map[string]string{recordKey: string(data)})
	if err != nil {
		return fmt.Errorf("writing the record %s: %w", s.key, err)
	}
	s.stored, s.live, s.unchanged = SnapshotOf(next), next, data
	return nil
}

func (s *Store) write(ctx context.Context, data map[string]string) (*corev1.ConfigMap, error) {
	next := s.configMap()
	switch {
	case s.stored.ResourceVersion == "":
		next.Labels, next.Annotations, next.Data = s.labels, s.annotations, data
		return next, s.client.Create(ctx, next)
	case s.live != nil:
		next = s.live.DeepCopy()
	default:
		// Others may have added labels or finalizers, which an update must keep.
		if err := s.client.Get(ctx, s.key, next); err != nil {
			return nil, err
		}
	}
	next.ResourceVersion, next.Data = s.stored.ResourceVersion, data
	return next, s.client.Update(ctx, next)
}

func (s *Store) Delete(ctx context.Context) error {
	if s.stored.ResourceVersion == "" {
		return nil
	}
	if err := s.client.Delete(ctx, s.configMap()); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the record %s: %w", s.key, err)
	}
	s.stored, s.live, s.unchanged, s.last = Snapshot{}, nil, nil, nil
	return nil
}
