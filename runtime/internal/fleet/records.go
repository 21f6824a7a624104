package fleet

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/kube"
)

// recordsPerPage is small because a record may hold 1 MiB.
const recordsPerPage = 100

// readRecords finds out who runs what, long before each service has had a pass.
func (s *Survey) readRecords(ctx context.Context) error {
	var asOrdered []types.NamespacedName
	for next, more := "", true; more; more = next != "" {
		page := &corev1.ConfigMapList{}
		if err := s.Platform.List(ctx, page, client.MatchingLabels(s.Records.Labels()), client.Limit(recordsPerPage), client.Continue(next)); err != nil {
			return fmt.Errorf("listing the records: %w", err)
		}
		for i := range page.Items {
			key, ours := s.Records.Owner(&page.Items[i])
			if !ours || !s.Census.lacksVersion(key) {
				continue
			}
			// One that cannot be read has no version, and its pass says why.
			record, _ := s.Records.Store(s.Platform, key, inventory.SnapshotOf(&page.Items[i])).Load(ctx)
			s.Census.keepSample(record)
			if r, told := recorded(record); told {
				s.Census.fillVersion(key, r)
			} else {
				asOrdered = append(asOrdered, key)
			}
		}
		next = page.Continue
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
