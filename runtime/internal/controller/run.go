package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/spr/spr/runtime/internal/controller/migrated"
	"github.com/spr/spr/runtime/internal/controller/queue"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/status"
)

// run implements the command `run`. The manager and its Lease are on the platform cluster, where the provider has its
// namespace.
func (p *Process) run(ctx context.Context) error {
	onboarding, err := p.onboardingCluster(ctx)
	if ctx.Err() != nil {
		return nil // Being stopped while waiting for access is not a failure.
	} else if err != nil {
		return err
	}
	if err := errors.Join(requireKind(onboarding.GetClient(), p.ServiceKind), requireKind(p.platform.Client, p.ConfigKind)); err != nil {
		return err
	}

	mgr, err := manager.New(p.platformConfig, manager.Options{
		Scheme:                        p.Scheme,
		Logger:                        log.FromContext(ctx),
		Cache:                         p.platformCache(),
		LeaderElection:                p.leaderElect,
		LeaderElectionID:              p.identity(),
		LeaderElectionNamespace:       p.namespace,
		LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress:        p.probeAddress,
		PprofBindAddress:              p.pprofAddress,
		Metrics:                       metricsserver.Options{BindAddress: p.metricsAddress, SecureServing: p.metricsSecure},
		Controller:                    ctrlconfig.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return fmt.Errorf("setting up the manager: %w", err)
	}
	var code *migrated.Code
	if p.Adapter != nil && p.Adapter.Start != nil {
		service, err := p.Adapter.Start(ctx, mgr, migrated.Process{Name: p.name, Environment: p.environment, Platform: p.platformConfig, Onboarding: onboarding.GetConfig()})
		if err != nil {
			return fmt.Errorf("building the provider's reconciler: %w", err)
		}
		code = migrated.NewCode(service, p.Adapter.Concurrent)
	}
	live, err := p.LiveClient(onboarding.GetConfig())
	if err != nil {
		return fmt.Errorf("connecting to the onboarding cluster: %w", err)
	}
	services, configs := p.NewReconcilers(ctx, live, mgr.GetCache(), onboarding.GetEventRecorder(p.identity()), mgr.GetEventRecorder(p.identity()), code)
	defer services.Close()
	services.survey.Announce = configs.Show(services.survey)
	status.Metrics(p.name).Begin(ownVersion(), runtimeVersion)
	watches := queue.Watches{
		ServiceKind: p.ServiceKind, ConfigKind: p.ConfigKind, Services: onboarding.GetCache(),
		Records: p.Records(), Refers: configs.Refers, Begin: services.census.Begin,
		TenantKinds: p.TenantKinds, References: services.references,
	}

	err = errors.Join(
		mgr.Add(onboarding),
		watches.Complete(ctx, mgr, services.queue, services),
		mgr.Add(services.survey),
		configs.Watch(mgr),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("caches", synced(mgr.GetCache(), onboarding.GetCache())),
	)
	if err != nil {
		return fmt.Errorf("setting up the controllers: %w", err)
	}
	return mgr.Start(ctx)
}

func (p *Process) onboardingCluster(ctx context.Context) (cluster.Cluster, error) {
	rules := []rbacv1.PolicyRule{
		{APIGroups: []string{string(p.Group)}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch", "patch"}},
		{APIGroups: []string{"events.k8s.io"}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}},
	}
	namesOnly := map[client.Object]cache.ByObject{}
	for _, kind := range p.TenantKinds {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{strings.ToLower(string(kind)) + "s"}, Verbs: []string{"get", "list", "watch"}})
		namesOnly[kind.Metadata()] = cache.ByObject{Transform: references.NameOnly}
	}
	cfg, err := p.connectOnboarding(ctx, platform.Permission{Rules: rules})
	if err != nil {
		return nil, err
	}
	return cluster.New(cfg, func(o *cluster.Options) {
		o.Scheme = p.Scheme
		o.Logger = log.FromContext(ctx)
		o.Cache = cache.Options{DefaultTransform: cache.TransformStripManagedFields(), ByObject: namesOnly}
	})
}

// identity names the Lease and the source of Events. Together with a pod name, it must fit the 128 bytes of
// reportingInstance.
func (p *Process) identity() string { return platform.Shorten("sp-"+p.name, 63) }

func requireKind(c client.Client, kind schema.GroupVersionKind) error {
	if _, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err != nil {
		return fmt.Errorf("looking up %s, which `init` installs: %w", kind.Kind, err)
	}
	return nil
}

// platformCache caches only the objects that concern this provider. Secrets and ConfigMaps are watched as metadata.
func (p *Process) platformCache() cache.Options {
	ours := labels.SelectorFromSet(labels.Set{platform.ManagedByLabel: platform.ManagedBy(p.TenantController)})
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&platform.AccessRequest{}: {Label: ours},
			&corev1.Secret{}:          {Namespaces: map[string]cache.Config{p.namespace: {}}},
			&corev1.ConfigMap{}: {Namespaces: map[string]cache.Config{
				p.namespace:         {LabelSelector: labels.Everything()},
				cache.AllNamespaces: {LabelSelector: labels.SelectorFromSet(p.Records().Labels())},
			}},
		},
	}
}

func synced(caches ...cache.Cache) healthz.Checker {
	return func(req *http.Request) error {
		ctx, cancel := context.WithTimeout(req.Context(), 500*time.Millisecond)
		defer cancel()
		for _, c := range caches {
			if !c.WaitForCacheSync(ctx) {
				return errors.New("the caches have not synced")
			}
		}
		return nil
	}
}
