package inventory

import (
	"context"

	"golang.org/x/sync/errgroup"
)

const (
	// concurrency is how many requests for one service are under way at once.
	concurrency = 8
	// Few objects are not worth handling side by side.
	Few = 2
)

// Abreast calls do for items side by side, or one by one if they are Few. The results are in the order
// of items. After a failure no more calls begin: a cluster that hangs would do so for each.
func Abreast[Item, Result any](items []Item, do func(Item) (Result, error)) ([]Result, error) {
	results := make([]Result, len(items))
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(concurrency)
	if len(items) <= Few {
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
