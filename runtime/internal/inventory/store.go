package inventory

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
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

const (
	recordKey    = "record.json"
	recordFormat = 1
)

// Records says where one provider keeps its records on the platform cluster.
type Records struct {
	Group api.Group
	// Controller is the name under which the provider makes requests for tenants.
	Controller string
}

// Labels are on every record.
func (r Records) Labels() labels.Set {
	return labels.Set{string(r.Group) + "/record": "true", platform.ManagedByLabel: platform.ManagedBy(r.Controller)}
}

// ownerAnnotation names a record's service object, which its namespace hides in a hash.
func (r Records) ownerAnnotation() string { return string(r.Group) + "/service" }

// Owner returns the service object of a ConfigMap that is one of these records.
func (r Records) Owner(configMap metav1.Object) (types.NamespacedName, bool) {
	namespace, name, ok := strings.Cut(configMap.GetAnnotations()[r.ownerAnnotation()], "/")
	return types.NamespacedName{Namespace: namespace, Name: name}, ok && r.Labels().AsSelector().Matches(labels.Set(configMap.GetLabels()))
}

// Store returns the store for the record of one service object. The client must read live.
func (r Records) Store(c client.Client, key types.NamespacedName) *Store {
	return &Store{client: c, configMap: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace:   platform.TenantNamespace(key),
		Name:        platform.RequestName(r.Controller, key.Name, "record"),
		Labels:      r.Labels(),
		Annotations: map[string]string{r.ownerAnnotation(): key.String()},
	}}}
}

// Store keeps one record in a ConfigMap. A write fails if the ConfigMap has
// changed since Load, so two processes cannot both act on one stage.
type Store struct {
	client    client.Client
	configMap *corev1.ConfigMap
}

// Load returns the record, or nil if there is none. A damaged one counts as lost.
func (s *Store) Load(ctx context.Context) (*Record, error) {
	key, live := client.ObjectKeyFromObject(s.configMap), &corev1.ConfigMap{}
	if err := s.client.Get(ctx, key, live); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the record %s: %w", key, err)
	}
	s.configMap = live

	record := &Record{}
	err := json.Unmarshal([]byte(live.Data[recordKey]), record)
	switch {
	case record.Format > recordFormat:
		return nil, fmt.Errorf("the record %s has format %d, from a later release of the provider; run that release", key, record.Format)
	case err != nil || record.Format != recordFormat:
		return LostRecord(), nil //nolint:nilerr // It can be rebuilt.
	case !slices.Contains(stages, record.Stage):
		return nil, fmt.Errorf("the record %s has the unknown stage %q", key, record.Stage)
	}
	return record, nil
}

// Save writes the record if it has changed.
func (s *Store) Save(ctx context.Context, record *Record) error {
	record.Format = recordFormat
	data, err := json.Marshal(record)
	if err != nil || s.configMap.Data[recordKey] == string(data) {
		return err
	}
	next := s.configMap.DeepCopy()
	next.Data = map[string]string{recordKey: string(data)}
	if next.ResourceVersion == "" {
		err = s.client.Create(ctx, next)
	} else {
		err = s.client.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("writing the record %s: %w", client.ObjectKeyFromObject(next), err)
	}
	s.configMap = next
	return nil
}

// Delete removes the record, if it exists.
func (s *Store) Delete(ctx context.Context) error {
	if s.configMap.ResourceVersion == "" {
		return nil
	}
	if err := s.client.Delete(ctx, s.configMap); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the record %s: %w", client.ObjectKeyFromObject(s.configMap), err)
	}
	s.configMap.ResourceVersion, s.configMap.UID, s.configMap.Data = "", "", nil
	return nil
}
