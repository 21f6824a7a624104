package objects

import (
	"context"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
)

const (
	// concurrency is how many requests for one service are under way at once.
	concurrency = 8
	// MaxSequential objects are not worth handling side by side.
	MaxSequential = 2
)

// InParallel calls do for items side by side, or one by one if they are Few. The results are in the order
// of items. After a failure no more calls begin: a cluster that hangs would do so for each.
func InParallel[Item, Result any](items []Item, do func(Item) (Result, error)) ([]Result, error) {
	results := make([]Result, len(items))
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(concurrency)
	if len(items) <= MaxSequential {
		group.SetLimit(1)
	}
	for i, item := range items {
		group.Go(func() (err error) {
			if failed.Err() == nil {
				results[i], err = do(item)
			}
			return err
		})
	}
	return results, group.Wait()
}

// batchable is an Entry or an Object.
type batchable interface {
	canJoin(wave Wave) bool
	wave() Wave
}

func (e Entry) wave() Wave { return e.Wave }

// canJoin is false for custom resources, which may depend on each other.
func (e Entry) canJoin(wave Wave) bool { return e.Wave == wave && wave != WaveCustom }

// canJoin is also false for a token Secret, which needs its ServiceAccount to exist.
func (obj Object) canJoin(wave Wave) bool {
	return obj.Entry.canJoin(wave) && obj.Content.Object["type"] != string(corev1.SecretTypeServiceAccountToken)
}

// Batches splits items, in order, into groups whose members can be handled in parallel. A group never spans two waves.
func Batches[Item batchable](items []Item) (batches [][]Item) {
	start := 0
	for i := range items {
		if i+1 == len(items) || !items[i+1].canJoin(items[start].wave()) {
			batches, start = append(batches, items[start:i+1]), i+1
		}
	}
	return batches
}
