package compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller/migrated"
)

// Cluster is a provider's own handle on a cluster: a *clusters.Cluster of controller-utils. Only the caches of the platform
// and onboarding clusters are started.
type Cluster interface{ Cluster() cluster.Cluster }

// ClusterContext is access to one tenant's clusters. The workload fields are zero if the
// provider uses no such cluster. The keys name the Secrets with the kubeconfigs.
type ClusterContext[K Cluster] struct {
	MCPCluster              K
	MCPAccessSecretKey      client.ObjectKey
	WorkloadCluster         K
	WorkloadAccessSecretKey client.ObjectKey
}

// Reconciler installs and removes a service. Each method gets a copy of the object, and a timeout of five minutes. The
// runtime merges its own status into the status that the method sets, and writes the result.
type Reconciler[S, C any, K Cluster] interface {
	// CreateOrUpdate reports the service as ready unless it fails or sets Ready to false.
	CreateOrUpdate(ctx context.Context, obj S, cfg C, clusters ClusterContext[K]) (reconcile.Result, error)

	// Delete is called until it returns an empty result and no error. If it does so with Ready false and a phase other than
	// Terminating, the runtime assumes that it swallowed an error. That blocks the deletion of a service that has been
	// ready.
	Delete(ctx context.Context, obj S, cfg C, clusters ClusterContext[K]) (reconcile.Result, error)
}

// SecretWatcher says which Secrets in the provider's namespace a config depends on.
// secret has its metadata only.
type SecretWatcher[C any] interface {
	IsReferencedSecret(ctx context.Context, secret *corev1.Secret, cfg C) bool
}

// ConfigMapWatcher is SecretWatcher for ConfigMaps.
type ConfigMapWatcher[C any] interface {
	IsReferencedConfigMap(ctx context.Context, configMap *corev1.ConfigMap, cfg C) bool
}

// Funcs is a Reconciler made of the methods of the template's first version, which
// take the ControlPlane alone.
type Funcs[S, C any, K Cluster] struct {
	OnCreateOrUpdate, OnDelete func(ctx context.Context, obj S, cfg C, controlPlane K) (reconcile.Result, error)
}

// CreateOrUpdate calls OnCreateOrUpdate.
func (f Funcs[S, C, K]) CreateOrUpdate(ctx context.Context, obj S, cfg C, clusters ClusterContext[K]) (reconcile.Result, error) {
	return f.OnCreateOrUpdate(ctx, obj, cfg, clusters.MCPCluster)
}

// Delete calls OnDelete.
func (f Funcs[S, C, K]) Delete(ctx context.Context, obj S, cfg C, clusters ClusterContext[K]) (reconcile.Result, error) {
	return f.OnDelete(ctx, obj, cfg, clusters.MCPCluster)
}

func (p Provider[S, C, K]) start(ctx context.Context, mgr manager.Manager, process migrated.Process) (migrated.Service, error) {
	env := Environment[K]{ProviderName: process.Name, Environment: process.Environment}
	var platformErr, onboardingErr error
	env.Platform, platformErr = p.Connect("platform", process.Platform, p.Platform.Scheme)
	env.Onboarding, onboardingErr = p.Connect("onboarding", process.Onboarding, p.Onboarding.Scheme)
	if err := errors.Join(platformErr, onboardingErr); err != nil {
		return nil, err
	}
	if err := errors.Join(mgr.Add(env.Platform.Cluster()), mgr.Add(env.Onboarding.Cluster())); err != nil {
		return nil, err
	}
	reconciler, err := p.NewReconciler(ctx, env)
	return &service[S, C, K]{provider: p, reconciler: reconciler}, err
}

// service is a Reconciler without its types.
type service[S Service, C api.Config, K Cluster] struct {
	provider   Provider[S, C, K]
	reconciler Reconciler[S, C, K]
}

func (s *service[S, C, K]) CreateOrUpdate(ctx context.Context, obj api.Service, cfg api.Config, clusters migrated.Clusters) (reconcile.Result, error) {
	return s.call(ctx, s.reconciler.CreateOrUpdate, obj, cfg, clusters)
}

func (s *service[S, C, K]) Delete(ctx context.Context, obj api.Service, cfg api.Config, clusters migrated.Clusters) (reconcile.Result, error) {
	return s.call(ctx, s.reconciler.Delete, obj, cfg, clusters)
}

func (s *service[S, C, K]) call(ctx context.Context, method func(context.Context, S, C, ClusterContext[K]) (reconcile.Result, error),
	obj api.Service, cfg api.Config, granted migrated.Clusters,
) (reconcile.Result, error) {
	p := s.provider
	clusters := ClusterContext[K]{MCPAccessSecretKey: granted.ControlPlane.Secret, WorkloadAccessSecretKey: granted.Workload.Secret}
	var err error
	clusters.MCPCluster, err = p.Connect("mcp", granted.ControlPlane.Config, cmp.Or(p.ControlPlane.Scheme, clientgoscheme.Scheme))
	if err == nil && p.Workload != nil {
		clusters.WorkloadCluster, err = p.Connect("workload", granted.Workload.Config, cmp.Or(p.Workload.Scheme, clientgoscheme.Scheme))
	}
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("connecting to the tenant's clusters: %w", err)
	}
	return method(ctx, obj.(S), cfg.(C), clusters)
}

func (s *service[S, C, K]) Refers(ctx context.Context, cfg api.Config, kind string, metadata metav1.ObjectMeta) bool {
	if kind == "Secret" {
		watcher, ok := s.reconciler.(SecretWatcher[C])
		return ok && watcher.IsReferencedSecret(ctx, &corev1.Secret{ObjectMeta: metadata}, cfg.(C))
	}
	watcher, ok := s.reconciler.(ConfigMapWatcher[C])
	return ok && watcher.IsReferencedConfigMap(ctx, &corev1.ConfigMap{ObjectMeta: metadata}, cfg.(C))
}
