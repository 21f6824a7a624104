package provider

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// laggingCache stands in for the manager's cache. Like an informer, each kind falls behind
// the API server at times, independently of the other kinds, and never goes back in time.
// A kind that lags is read from the API server's own history, at the resourceVersion of
// the last read that was up to date.
//
// A driver keeps its cache over a restart, because a new informer may be filled by an
// API server that is itself behind.
type laggingCache struct {
	live client.Client

	mu     sync.Mutex
	random *rand.Rand
	kinds  map[schema.GroupVersionKind]*cachedKind
	// caughtUp ends all lag for good.
	caughtUp bool
	// staleReads counts the answers that differed from the API server's current state.
	staleReads int
}

type cachedKind struct {
	resourceVersion string
	// lag is the number of reads that will still be answered at that resourceVersion.
	lag int
}

func newLaggingCache(live client.Client, seed int) *laggingCache {
	return &laggingCache{live: live, random: rand.New(rand.NewPCG(uint64(seed), 2)), kinds: map[schema.GroupVersionKind]*cachedKind{}}
}

// catchUp makes every later read return the current state.
func (c *laggingCache) catchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.caughtUp = true
}

func (c *laggingCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	kind, err := c.live.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.List(ctx, list, client.InNamespace(key.Namespace), client.MatchingFields{"metadata.name": key.Name}); err != nil {
		return err
	}
	if len(list.Items) == 0 {
		return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: strings.ToLower(kind.Kind) + "s"}, key.Name)
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(list.Items[0].Object, obj)
}

func (c *laggingCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	listKind, err := c.live.GroupVersionKindFor(list)
	if err != nil {
		return err
	}
	kind := c.kinds[listKind]
	if kind == nil {
		kind = &cachedKind{}
		c.kinds[listKind] = kind
	}

	if kind.lag > 0 && !c.caughtUp {
		kind.lag--
		// The API server compacts its history every few minutes. An informer then lists again.
		if err := c.listAt(ctx, kind.resourceVersion, list, opts); !apierrors.IsResourceExpired(err) {
			return err
		}
	}
	if err := c.live.List(ctx, list, opts...); err != nil {
		return err
	}
	kind.resourceVersion, kind.lag = list.GetResourceVersion(), 0
	if c.random.IntN(3) == 0 {
		kind.lag = 1 + c.random.IntN(8)
	}
	return nil
}

// listAt lists the objects as they were at a resourceVersion, and counts the read if they have changed since.
func (c *laggingCache) listAt(ctx context.Context, resourceVersion string, list client.ObjectList, opts []client.ListOption) error {
	current := list.DeepCopyObject().(client.ObjectList)
	if err := c.live.List(ctx, current, opts...); err != nil {
		return err
	}
	past := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: resourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact}}
	if err := c.live.List(ctx, list, append(slices.Clone(opts), past)...); err != nil {
		return err
	}
	if !slices.Equal(resourceVersions(list), resourceVersions(current)) {
		c.staleReads++
	}
	return nil
}

func resourceVersions(list client.ObjectList) (versions []string) {
	Expect(meta.EachListItem(list, func(item runtime.Object) error {
		versions = append(versions, item.(client.Object).GetResourceVersion())
		return nil
	})).To(Succeed())
	return versions
}

var _ = It("The cache of the crash and random tests returns old states at times, never goes back in time, and catches up", Label("random"), func() {
	w := newWorld()
	cache, counter := newLaggingCache(w.platform, 1), w.configMap("counter")
	create(w.platform, counter)
	var stale int
	var last string
	for n := range 30 {
		written := strings.Repeat("x", n+1)
		patch(w.platform, counter, `{"data":{"count":%q}}`, written)
		cached := &corev1.ConfigMap{}
		Expect(cache.Get(ctx, client.ObjectKeyFromObject(counter), cached)).To(Succeed())
		Expect(cached.Data["count"]).To(BeElementOf(last, written))
		if last = cached.Data["count"]; last != written {
			stale++
		}
	}
	Expect(stale).To(And(BeNumerically("~", 15, 14), Equal(cache.staleReads)))

	remove(w.platform, counter)
	cache.catchUp()
	Expect(cache.Get(ctx, client.ObjectKeyFromObject(counter), counter)).To(MatchError(apierrors.IsNotFound, "is not found"))
})
