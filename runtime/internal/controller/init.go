package controller

import (
	"context"
	"encoding/json"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/randfill"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/manifest"
)

const (
	clusterLabel      = "openmcp.cloud/cluster"
	platformCluster   = "platform"
	onboardingCluster = "onboarding"
)

func (p *Process) initialize(ctx context.Context) error {
	own, err := p.readCRDs()
	if err != nil {
		return err
	}
	if err := requireSupported(platformCluster, p.bounded(p.platformConfig)); err != nil {
		return err
	}
	serviceProvider := kube.Metadata(platform.ServiceProviderKind)
	if err := p.platform.Client.Get(ctx, client.ObjectKey{Name: p.name}, serviceProvider); err != nil {
		return fmt.Errorf("reading the ServiceProvider that --provider-name names: %w", err)
	}
	serviceProvider.SetGroupVersionKind(platform.ServiceProviderKind)

	cfg, err := p.connectOnboarding(ctx, p.rightsToInstall(own)...)
	if err != nil {
		return err
	}
	if err := requireSupported(onboardingCluster, p.bounded(cfg)); err != nil {
		return err
	}
	onboarding, err := p.LiveClient(cfg)
	if err != nil {
		return err
	}
	if err := p.installCRDs(ctx, own, onboarding, serviceProvider.Annotations); err != nil {
		return err
	}
	if err := (providerconfig.Holds{Client: p.platform.Client, Group: p.Group}).InstallPolicy(ctx, serviceProvider); err != nil {
		return err
	}
	// Register last: a registered kind that is not served blocks the deletion of every ControlPlane on the platform.
	if err := p.register(ctx, serviceProvider); err != nil {
		return fmt.Errorf("registering the kind with the ServiceProvider: %w", err)
	}
	log.FromContext(ctx).Info("Installed the CRDs and registered the service kind", "kind", p.ServiceKind.Kind)
	return nil
}

// oldestKubernetes is the first version that serves admission policies as v1. Holds and fences are such policies.
var oldestKubernetes = version.MajorMinor(1, 30)

func requireSupported(cluster string, cfg *rest.Config) error {
	server, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return fmt.Errorf("asking the %s cluster for its version: %w", cluster, err)
	}
	if running, err := version.ParseGeneric(info.GitVersion); err == nil && running.LessThan(oldestKubernetes) {
		return fmt.Errorf("the %s cluster runs Kubernetes %s, and the provider needs %s or later", cluster, info.GitVersion, oldestKubernetes)
	}
	return nil
}

func (p *Process) readCRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	files, err := manifest.Files(p.CRDs, ".")
	if err != nil {
		return nil, err
	}
	objs, err := manifest.Parse(files...)
	if err != nil {
		return nil, err
	}
	var own []*apiextensionsv1.CustomResourceDefinition
	clusters := map[schema.GroupKind]string{}
	for _, obj := range objs {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := p.Scheme.Convert(obj, crd, nil); err != nil {
			return nil, fmt.Errorf("%s is not a CRD: %w", obj.GetName(), err)
		}
		cluster := crd.Labels[clusterLabel]
		if cluster != platformCluster && cluster != onboardingCluster {
			return nil, fmt.Errorf("the CRD %s needs the label %s=%s or =%s", crd.Name, clusterLabel, platformCluster, onboardingCluster)
		}
		if err := crds.RequireConvertible(crd); err != nil {
			return nil, err
		}
		if err := p.requireCurrentStatus(crd); err != nil {
			return nil, err
		}
		clusters[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = cluster
		own = append(own, crd)
	}
	if clusters[p.ServiceKind.GroupKind()] != onboardingCluster || clusters[p.ConfigKind.GroupKind()] != platformCluster {
		return nil, fmt.Errorf("the CRDs must define %s for the onboarding cluster and %s for the platform cluster; run `make generate`", p.ServiceKind.Kind, p.ConfigKind.Kind)
	}
	return own, nil
}

// requireCurrentStatus refuses a CRD that was generated with an older runtime. The API server would drop the
// status fields that such a CRD lacks, and the provider would send them again on every reconcile.
func (p *Process) requireCurrentStatus(crd *apiextensionsv1.CustomResourceDefinition) error {
	var obj client.Object
	var kind schema.GroupVersionKind
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(func(s *string, _ randfill.Continue) { *s = "x" })
	switch (schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}) {
	case p.ServiceKind.GroupKind():
		service, full := p.NewService(), api.ServiceStatus{}
		filler.Fill(&full)
		service.SetServiceStatus(full)
		obj, kind = service, p.ServiceKind
	case p.ConfigKind.GroupKind():
		config, full := p.NewConfig(), api.ConfigStatus{}
		filler.Fill(&full)
		config.SetConfigStatus(full)
		obj, kind = config, p.ConfigKind
	default:
		return nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		if dropped := crds.Pruned(map[string]any{"status": content["status"]}, nil, crds.Structure(&version)); version.Name == kind.Version && len(dropped) > 0 {
			return fmt.Errorf("the CRD %s is out of date: it lacks %s. Run `make generate`, and build the provider again", crd.Name, text.List(dropped, 5))
		}
	}
	return nil
}

func (p *Process) register(ctx context.Context, serviceProvider client.Object) error {
	resources := []metav1.GroupVersionKind{metav1.GroupVersionKind(p.ServiceKind)}
	data, err := json.Marshal(map[string]any{"status": map[string]any{"resources": resources}})
	if err != nil {
		return err
	}
	return p.platform.Client.Status().Patch(ctx, serviceProvider, client.RawPatch(types.MergePatchType, data))
}
