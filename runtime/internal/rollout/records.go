package rollout

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
)

// recordsPerPage is small because a record may hold 1 MiB.
const recordsPerPage = 100

// readRecords finds out who runs what, long before each service has had a pass.
func (s *Survey) readRecords(ctx context.Context) error {
	var asOrdered []types.NamespacedName
	_, err := kube.EachItem(ctx, s.Platform, &corev1.ConfigMapList{}, recordsPerPage, func(configMap *corev1.ConfigMap) error {
		key, ours := s.Records.Owner(configMap)
		if !ours || !s.Census.lacksVersion(key) {
			return nil
		}
		// A record that cannot be read has no version. The service's own reconcile reports the error.
		rec, _ := s.Records.Store(s.Platform, key, record.SnapshotOf(configMap)).Load(ctx)
		s.Census.keepSample(rec)
		if r, told := recorded(rec); told {
			s.Census.fillVersion(key, r)
		} else {
			asOrdered = append(asOrdered, key)
		}
		return nil
	}, client.MatchingLabels(s.Records.Labels()))
	if err != nil {
		return fmt.Errorf("listing the records: %w", err)
	}
	return s.readOrders(ctx, asOrdered)
}

// readOrders is for the services whose record has no version.
func (s *Survey) readOrders(ctx context.Context, keys []types.NamespacedName) error {
	for _, key := range keys {
		if !s.Census.lacksVersion(key) {
			continue
		}
		service, err := s.Service(ctx, key)
		if err == nil {
			s.Census.fillVersion(key, ordered(service))
		} else if client.IgnoreNotFound(err) != nil && !errors.Is(err, kube.ErrUndecodable) {
			return fmt.Errorf("reading the service object %s: %w", key, err)
		}
	}
	return nil
}
