package objects

import (
	"context"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
)

const (
	// concurrency is the most requests that are in flight for one service.
	concurrency = 8
	// MaxSequential is the number of objects up to which parallel requests are not worth it.
	MaxSequential = 2
)

// InParallel calls do for each item, and returns the results in the order of items. After a failure it starts no more
// calls, because each of them would wait for the timeout if the cluster hangs.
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
