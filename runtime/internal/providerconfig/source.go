// Package providerconfig reads the ProviderConfig, and runs the reconciler that keeps the config,
// and the Secrets and ConfigMaps that it names, from being deleted while services depend on them.
package providerconfig

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

var (
	secretKind    = corev1.SchemeGroupVersion.WithKind("Secret")
	configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")
)

// Source is where a provider's config, and what it names, come from.
type Source struct {
	Platform platform.Platform
	// Cache serves the config, and the metadata of Secrets and ConfigMaps.
	Cache client.Reader
	Kind  schema.GroupVersionKind
	New   func() api.Config
	// Name is that of the config, and Namespace the provider's own.
	Name, Namespace string
	// Names returns the Secrets and ConfigMaps that a config names.
	Names func(api.Config) (secrets, configMaps []string)
	// AlsoRefers says whether a config depends on a further one. It may be nil.
	AlsoRefers func(ctx context.Context, cfg api.Config, kind string, metadata metav1.ObjectMeta) bool
}

// Read returns the config as the cache has it.
func (s Source) Read(ctx context.Context) (Current, error) {
	cfg, err := s.get(ctx, s.Cache, s.Name)
	return Current{Object: cfg, source: s}, err
}

// Refers reports whether the config depends on a Secret or ConfigMap.
func (s Source) Refers(ctx context.Context, kind schema.GroupVersionKind, obj *metav1.PartialObjectMetadata) bool {
	if obj.Namespace != s.Namespace {
		return false
	}
	cfg, _ := s.get(ctx, s.Cache, s.Name)
	return cfg != nil && s.refers(ctx, cfg, kind, obj)
}

// Holds are those of the provider.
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
