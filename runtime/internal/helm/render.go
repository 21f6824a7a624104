package helm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// firstBackoff is how long a failed heavy render is not retried. It doubles with each failure.
const firstBackoff = time.Minute

// renders schedules all renders of the process. Its timeouts add up to less than the 30 seconds that a plan gets.
var renders = &scheduler{
	light:    lane{limits{3 * time.Second, 128 << 20}, make(chan struct{}, 4)},
	heavy:    lane{limits{20 * time.Second, 512 << 20}, make(chan struct{}, 2)},
	patience: 5 * time.Second,
	known:    lru.New(10_000),
	clock:    clock.RealClock{},
}

// scheduler starts each render in the light lane. A render that exceeds those limits starts again in the heavy lane, so
// that expensive charts and slow clusters delay only each other.
type scheduler struct {
	light, heavy lane
	// patience is how long a render waits for a slot in the heavy lane. It blocks a reconcile worker meanwhile.
	patience time.Duration
	// known maps the inputs of each heavy render that has not succeeded yet to its history.
	known *lru.Cache
	clock clock.PassiveClock
}

type lane struct {
	limits
	slots chan struct{}
}

// history is the last failure of a heavy render, if any.
type history struct {
	failure error
	at      time.Time
	backoff time.Duration
}

func (s *scheduler) render(ctx context.Context, j job, cluster *rest.Config) ([]client.Object, error) {
	var host string
	if cluster != nil {
		host = cluster.Host
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %q %d %t %s", (&Chart{Files: j.Files}).Digest(), host, j.Name, j.Namespace, j.Revision, j.SkipSchema, j.Values))
	entry, heavy := s.known.Get(key)
	past, _ := entry.(history)
	if !heavy {
		objs, err := s.light.render(ctx, ctx, j, cluster)
		if !errors.As(err, new(limitError)) {
			return objs, err
		}
		s.known.Add(key, history{})
	}
	if s.clock.Since(past.at) < past.backoff {
		return nil, past.failure
	}

	wait, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	objs, err := s.heavy.render(ctx, wait, j, cluster)
	switch {
	case err == nil:
		s.known.Remove(key)
	case errors.Is(err, errBusy) && past.failure != nil:
		return nil, past.failure
	case !errors.Is(err, errBusy) && !errors.As(err, new(clusterError)) && ctx.Err() == nil:
		s.known.Add(key, history{failure: err, at: s.clock.Now(), backoff: max(2*past.backoff, firstBackoff)})
	}
	return objs, err
}

// templateError means that the chart itself failed to render, for example by calling `fail`.
type templateError struct {
	error
	// guesses are UpgradeError.Guesses.
	guesses []string
}

var errBusy = errors.New("the chart is waiting for other renders that take much time or memory")

// render runs j once the lane has a free slot. It returns errBusy if wait ends first.
func (l lane) render(ctx, wait context.Context, j job, cluster *rest.Config) ([]client.Object, error) {
	lookups := &relay{}
	if cluster != nil {
		var err error
		lookups, err = newRelay(cluster)
		if err != nil {
			return nil, err
		}
	}
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-wait.Done():
		return nil, errBusy
	}

	start := time.Now()
	last, err := l.run(ctx, j, lookups)
	slow := lookups.slow(time.Since(start))
	switch {
	case errors.As(err, new(limitError)) && slow && time.Since(start) >= l.time:
		return nil, clusterError{limitError{fmt.Errorf("the ControlPlane did not answer the chart's lookups within the time limit of %s", l.time)}}
	case err != nil:
		return nil, err
	case last.Failure != "" && slow:
		return nil, clusterError{errors.New(last.Failure)}
	case last.Failure != "":
		return nil, templateError{errors.New(last.Failure), last.Guesses}
	}
	return decode(last.Objects)
}

func decode(data []byte) ([]client.Object, error) {
	var contents []map[string]any
	if err := utiljson.Unmarshal(data, &contents); err != nil {
		return nil, err
	}
	objs := make([]client.Object, len(contents))
	for i, content := range contents {
		objs[i] = &unstructured.Unstructured{Object: content}
	}
	return objs, nil
}
