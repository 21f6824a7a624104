package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

// Configs keeps the earlier specs of the ProviderConfig that records still refer to. A service is planned with its earlier
// spec until a rollout reaches it. Each spec is a ControllerRevision in the provider's namespace, named by its digest.
type Configs struct {
	// Client must be uncached.
	Client client.Client
	Group  api.Group
	// Name is the config's name, and Namespace is the provider's namespace.
	Name, Namespace string

	// specs caches a storedSpec for each digest. A revision never changes.
	specs sync.Map
}

type storedSpec struct {
	// spec is nil if the revision does not exist.
	spec  json.RawMessage
	owner metav1.OwnerReference
}

func (c *Configs) digestLabel() string { return string(c.Group) + "/config-revision" }

func (c *Configs) revision(digest string) *appsv1.ControllerRevision {
	return &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{
		Namespace: c.Namespace, Name: platform.Shorten(c.Name, 200) + "-config-" + digest, Labels: map[string]string{c.digestLabel(): digest},
	}}
}

// Keep stores a spec, unless it is stored already. It is garbage-collected with owner, which is the config.
func (c *Configs) Keep(ctx context.Context, digest string, spec json.RawMessage, owner metav1.OwnerReference) error {
	stored, err := c.load(ctx, digest)
	if err != nil || stored.owner.UID == owner.UID {
		return err
	}
	revision := c.revision(digest)
	revision.OwnerReferences, revision.Data.Raw = []metav1.OwnerReference{owner}, spec
	if stored.spec != nil { // It belongs to a deleted config of this name, and would be collected.
		err = client.IgnoreNotFound(c.Client.Delete(ctx, c.revision(digest)))
	}
	if err == nil {
		err = client.IgnoreAlreadyExists(c.Client.Create(ctx, revision))
	}
	if err != nil {
		return fmt.Errorf("storing the ControllerRevision %s: %w", revision.Name, err)
	}
	c.specs.Store(digest, storedSpec{spec, owner})
	return nil
}

// Spec returns nil if no spec of that digest is stored.
func (c *Configs) Spec(ctx context.Context, digest string) (json.RawMessage, error) {
	stored, err := c.load(ctx, digest)
	return stored.spec, err
}

func (c *Configs) load(ctx context.Context, digest string) (storedSpec, error) {
	if cached, ok := c.specs.Load(digest); ok {
		return cached.(storedSpec), nil
	}
	live := &appsv1.ControllerRevision{}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(c.revision(digest)), live); client.IgnoreNotFound(err) != nil {
		return storedSpec{}, fmt.Errorf("reading a revision of the ProviderConfig: %w", err)
	}
	stored := storedSpec{spec: live.Data.Raw}
	if len(live.OwnerReferences) > 0 {
		stored.owner = live.OwnerReferences[0]
	}
	cached, _ := c.specs.LoadOrStore(digest, stored)
	return cached.(storedSpec), nil
}

// Prune deletes the specs that are not in use.
func (c *Configs) Prune(ctx context.Context, inUse func(digest string) bool) error {
	list := kube.MetadataList(appsv1.SchemeGroupVersion.WithKind("ControllerRevision"))
	err := c.Client.List(ctx, list, client.InNamespace(c.Namespace), client.HasLabels{c.digestLabel()})
	for _, item := range list.Items {
		if digest := item.Labels[c.digestLabel()]; item.Name == c.revision(digest).Name && !inUse(digest) {
			err = errors.Join(err, client.IgnoreNotFound(c.Client.Delete(ctx, c.revision(digest))))
			c.specs.Delete(digest)
		}
	}
	return err
}
