package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Gate is asked just before an object is deleted, and so side by side for those of one wave.
// An error stops the removal, except for ErrSpare.
type Gate func(ctx context.Context, e Entry) error

// ErrSpare is a Gate's way to leave one object in place and go on.
var ErrSpare = errors.New("the object is spared")

var errKept = errors.New("the live object asks to be kept")

// Remove gives up entries, last first, and those of one wave side by side. Only an object that
// carries our mark and no other is deleted. From a shared one we withdraw; kept objects stay,
// whether the plan or the live object says so. gate may be nil.
//
// It returns those that are Terminating, and a namespace on the workload cluster that
// is Retained for its volume claims. A namespace that goes is not awaited.
func (c Clusters) Remove(ctx context.Context, entries []Entry, gate Gate) ([]Outcome, error) {
	var pending []Outcome
	holdsKept := map[ID]bool{}
	entries = slices.Clone(entries)
	slices.Reverse(entries)
	for _, batch := range Batches(entries) {
		results, err := InParallel(batch, func(e Entry) (removal, error) { return c.giveUp(ctx, e, holdsKept[e.ID], gate) })
		for i, result := range results {
			if result.kept {
				holdsKept[batch[i].Home()] = true
			} else if result.Phase != "" {
				pending = append(pending, result.Outcome)
			}
		}
		if err != nil {
			return pending, err
		}
	}
	return pending, nil
}

// removal is the zero value for an object that is nothing to wait for or to speak of.
type removal struct {
	Outcome
	// kept is set if the live object asks to stay.
	kept bool
}

func (c Clusters) giveUp(ctx context.Context, e Entry, holdsKept bool, gate Gate) (removal, error) {
	if e.Wave == WaveNamespace && e.Location == api.LocationWorkload {
		claims, err := c.retainForClaims(ctx, e)
		if err != nil {
			return removal{}, err
		}
		if len(claims) > 0 {
			return removal{Outcome: Outcome{ID: e.ID, Phase: api.ResourceRetained, Message: "holds the volume claims " + text.List(claims, 5)}}, nil
		}
	}
	if e.Keep || holdsKept {
		return removal{}, nil
	}
	switch wait, err := c.remove(ctx, e, gate); {
	case errors.Is(err, errKept):
		return removal{kept: true}, nil
	case wait == "" || e.Wave == WaveNamespace:
		return removal{}, err
	default:
		return removal{Outcome: Outcome{ID: e.ID, Phase: api.ResourceTerminating, Message: wait}}, nil
	}
}

// remove returns what the object still waits for, if anything.
func (c Clusters) remove(ctx context.Context, e Entry, gate Gate) (string, error) {
	const attempts = 3
	for attempt := 0; ; attempt++ {
		live, err := c.Metadata(ctx, e)
		switch {
		case err != nil || live == nil || !c.Owner.Owns(live):
			return "", err
		case AskedToKeep(live) && live.DeletionTimestamp == nil:
			return "", errKept
		case live.DeletionTimestamp != nil && len(live.Finalizers) > 0:
			return "waits for " + strings.Join(live.Finalizers, " "), nil
		case live.DeletionTimestamp != nil:
			return "is terminating", nil
		case attempt == attempts:
			return "keeps changing", nil
		case c.Owner.Shared(live):
			err = c.withdraw(ctx, e, live)
		default:
			if gate != nil {
				if err := gate(ctx, e); errors.Is(err, ErrSpare) {
					return "", nil
				} else if err != nil {
					return "", err
				}
			}
			err = c.delete(ctx, e, live)
		}
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return "", fmt.Errorf("removing %s: %w", e, err)
		}
	}
}

// delete fails if the object has changed, since it may have gained another owner.
func (c Clusters) delete(ctx context.Context, e Entry, live *metav1.PartialObjectMetadata) error {
	propagation := metav1.DeletePropagationBackground
	if e.Wave == WaveWorkload {
		// The workload then outlasts its pods, which need their roles until they stop.
		propagation = metav1.DeletePropagationForeground
	}
	return c.At(e.ID).Delete(ctx, live, client.PropagationPolicy(propagation),
		client.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion})
}

// withdraw drops our mark and our claim on the fields, and leaves their values.
// Of two owners that leave at once, the lock makes one see that it is the last.
func (c Clusters) withdraw(ctx context.Context, e Entry, live *metav1.PartialObjectMetadata) error {
	patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
	delete(live.Annotations, c.Owner.annotationKey())
	live.ManagedFields = slices.DeleteFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == c.Owner.Manager()
	})
	return c.At(e.ID).Patch(ctx, live, patch)
}
