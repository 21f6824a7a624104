// Package providerconfig reads the ProviderConfig, and runs the reconciler that keeps the config,
// and the Secrets and ConfigMaps that it names, from being deleted while services depend on them.
package providerconfig

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

var (
	secretKind    = corev1.SchemeGroupVersion.WithKind("Secret")
	configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")
)

// Source reads a provider's config and the objects that the config names.
type Source struct {
	Platform platform.Platform
	// Cache serves the config, and the metadata of Secrets and ConfigMaps.
	Cache client.Reader
	Kind  schema.GroupVersionKind
	New   func() api.Config
	// Name is the config's name, and Namespace is the provider's namespace.
	Name, Namespace string
	// Build identifies the provider's executable.
	Build   string
	Earlier *record.Configs
	// Names returns the Secrets and ConfigMaps that a config names.
	Names func(api.Config) (secrets, configMaps []string)
	// AlsoRefers reports whether a config depends on a Secret or ConfigMap that Names omits. It may be nil.
	AlsoRefers func(ctx context.Context, cfg api.Config, kind string, metadata metav1.ObjectMeta) bool
}

// Read returns the config as the cache has it.
func (s Source) Read(ctx context.Context) (Current, error) {
	cfg, err := s.get(ctx, s.Cache, s.Name)
	return s.With(cfg), err
}

// With is Read for a config that has been read already.
func (s Source) With(cfg api.Config) Current { return Current{Object: cfg, source: s} }

func (s Source) Refers(ctx context.Context, kind schema.GroupVersionKind, obj *metav1.PartialObjectMetadata) bool {
	if obj.Namespace != s.Namespace {
		return false
	}
	cfg, _ := s.get(ctx, s.Cache, s.Name)
	return cfg != nil && s.refers(ctx, cfg, kind, obj)
}

func (s Source) Holds() Holds {
	return Holds{Client: s.Platform.Client, Group: api.Group(s.Kind.Group)}
}

// get returns nil if there is no such config.
func (s Source) get(ctx context.Context, from client.Reader, name string) (api.Config, error) {
	cfg := s.New()
	if err := kube.Get(ctx, from, s.Kind, client.ObjectKey{Name: name}, cfg); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return cfg, nil
}

func (s Source) refers(ctx context.Context, cfg api.Config, kind schema.GroupVersionKind, obj *metav1.PartialObjectMetadata) bool {
	return slices.Contains(s.references(cfg), reference{kind, obj.Name}) ||
		s.AlsoRefers != nil && s.AlsoRefers(ctx, cfg, kind.Kind, *obj.ObjectMeta.DeepCopy())
}

// reference is an object in the provider's namespace that a config names.
type reference struct {
	kind schema.GroupVersionKind
	name string
}

func (r reference) String() string { return r.kind.Kind + " " + r.name }

func (s Source) references(cfg api.Config) []reference {
	var refs []reference
	add := func(kind schema.GroupVersionKind, names []string) {
		for _, name := range names {
			if ref := (reference{kind, name}); name != "" && !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
	}
	secrets, configMaps := s.Names(cfg)
	add(secretKind, secrets)
	add(configMapKind, configMaps)
	return refs
}

// DefaultPoll is the poll interval if the config sets none.
const DefaultPoll = time.Minute

type Current struct {
	// Object is nil if there is none.
	Object api.Config
	source Source
}

func (c Current) Name() string { return c.source.Name }

// Poll returns how often a service is compared with its plan.
func (c Current) Poll() time.Duration {
	if c.Object == nil || c.Object.GetConfigSpec().PollInterval == nil {
		return DefaultPoll
	}
	return max(c.Object.GetConfigSpec().PollInterval.Duration, time.Second)
}

func (c Current) Require() error {
	if c.Object == nil {
		return status.Waiting(status.WaitingForConfig, "The platform operator has to create the ProviderConfig %s", c.Name()).UntilChange()
	}
	return nil
}

// Admit returns a Stop if the config, or an object that it names, is being deleted. The config must exist.
func (c Current) Admit(ctx context.Context) error {
	if c.Object.GetDeletionTimestamp() != nil {
		return status.Waiting(status.WaitingForConfig, "The ProviderConfig %s is being deleted, and takes no new services", c.Name())
	}
	for _, ref := range c.source.references(c.Object) {
		obj := kube.Metadata(ref.kind)
		if err := c.source.Platform.Client.Get(ctx, client.ObjectKey{Namespace: c.source.Namespace, Name: ref.name}, obj); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading the %s: %w", ref, err)
		}
		if obj.DeletionTimestamp != nil {
			return status.Waiting(status.WaitingForConfig, "The %s, which the ProviderConfig names, is being deleted, and takes no new services", ref)
		}
	}
	return nil
}

// AwaitHold returns a Stop until the config has a hold, unless it will never get one. The config must exist.
func (c Current) AwaitHold() error {
	holds := c.source.Holds()
	if holds.Held(c.Object) || holds.Waived(c.Object) || kube.Operation(c.Object) == api.OperationIgnore {
		return nil
	}
	return status.Waiting(status.WaitingForConfig, "The service is being registered with the ProviderConfig %s", c.Name())
}

// Secret reads a Secret in the provider's namespace. It refuses the platform's credentials, because a tenant may have chosen
// the name and may receive the content.
func (c Current) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := c.read(ctx, reference{secretKind, name}, secret); err != nil {
		return &corev1.Secret{}, err
	}
	issued, err := c.source.Platform.Issued(ctx, secret)
	if issued {
		err = fmt.Errorf("the Secret %s holds credentials that the platform issued, which no plan may read; name another", name)
	}
	if err != nil {
		return &corev1.Secret{}, err
	}
	return secret, nil
}

// CABundle returns the certificates that the config names, if any. The config must exist.
func (c Current) CABundle(ctx context.Context) (string, error) {
	ref := c.Object.GetConfigSpec().CABundleRef
	if ref == nil {
		return "", nil
	}
	configMap := &corev1.ConfigMap{}
	if err := c.read(ctx, reference{configMapKind, ref.Name}, configMap); err != nil {
		return "", err
	}
	if configMap.Data[ref.Key] == "" {
		return "", status.Failing(status.WaitingForConfig, "The platform operator has to put the CA bundle under the key %q of the ConfigMap %s", ref.Key, ref.Name).UntilChange()
	}
	return configMap.Data[ref.Key], nil
}

func (c Current) read(ctx context.Context, ref reference, into client.Object) error {
	err := c.source.Platform.Client.Get(ctx, client.ObjectKey{Namespace: c.source.Namespace, Name: ref.name}, into)
	if apierrors.IsNotFound(err) {
		return status.Failing(status.WaitingForConfig, "The platform operator has to create the %s in the namespace %s", ref, c.source.Namespace)
	} else if err != nil {
		return fmt.Errorf("reading the %s: %w", ref, err)
	}
	return nil
}
