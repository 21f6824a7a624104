// Package landscape runs a small OpenControlPlane on one machine, for `make dev`
// and for tests: real kube-apiserver and etcd processes on loopback, with RBAC,
// and stand-ins for the platform's operator and for the kubelet.
//
// No pods run. Workloads are marked available unless an image is from a registry under .invalid, and admission
// webhooks are off. For real pods, give it a cluster with nodes in [Options.ControlPlaneKubeconfig].
// ControlPlanes share one API server, except those from [Landscape.StartControlPlane].
package landscape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/platform"
)

// PodNamespace is the namespace of providers on the platform cluster.
const PodNamespace = "openmcp-system"

// Options change how a landscape starts. The zero value is ready to use.
type Options struct {
	// PlatformCRDs is a folder with the platform's own CRDs, to use in place of
	// the built-in ones, which accept any content.
	PlatformCRDs string
	// Workload starts a workload cluster too. Without one, requests for it stay pending.
	// It has a gateway that accepts every route and carries no traffic. The ControlPlanes are then workerless.
	Workload bool
	// Workers keeps the APIs for pods in the ControlPlanes, although there is a workload cluster.
	Workers bool
	// Samples are a project's. The CRDs in their folder crds are installed in each ControlPlane that has no real pods, in place
	// of a service that installs them itself.
	Samples fs.FS
	// AdmissionWebhooks makes the ControlPlane call the webhooks registered in it.
	AdmissionWebhooks bool
	// ControlPlaneKubeconfig is the path of a kubeconfig whose current context has an
	// administrator's access to a cluster. That cluster is then the ControlPlane, and
	// nothing stands in for its nodes. Stop takes back the access that was granted in
	// it; a service that is still installed stays.
	ControlPlaneKubeconfig string
	// WorkloadKubeconfig is the same for the workload cluster. With Workload, set both
	// or neither. They may name one cluster. A provider with DEV_DEBUG=true in its
	// environment gives its pods an address of the ControlPlane that is not on loopback.
	WorkloadKubeconfig string
	// Log takes progress messages and the stand-ins' errors. Nil discards them.
	Log io.Writer
}

// Cluster is an administrator's access to one API server.
type Cluster struct {
	Config     *rest.Config
	Kubeconfig []byte
	// Client reads live. It knows the built-in kinds and CRDs; use unstructured
	// objects for others.
	Client client.Client
	// Given is true for a cluster that came from a kubeconfig in Options.
	Given bool

	// workerless is set if the server has no APIs for pods.
	workerless bool
	// server is the part of a kubeconfig that says how to reach it.
	server *clientcmdapi.Cluster
}

// Landscape is a running landscape.
type Landscape struct {
	Platform, Onboarding, ControlPlane Cluster
	// Workload is the zero value unless Options.Workload is set.
	Workload Cluster

	// CollectsGarbage is true if kube-controller-manager runs. Without it, owner references have no effect. A deleted
	// namespace then disappears only on the workload cluster, and its content stays.
	CollectsGarbage bool

	// Kubectl is the path of the kubectl that came with the servers, if one did.
	Kubectl string
	// ServiceCRDs are those of Options.Samples.
	ServiceCRDs []*apiextensionsv1.CustomResourceDefinition

	// outstanding has the given Cluster for the UID of each AccessRequest that has access to one.
	outstanding sync.Map
	// separate has the Cluster of each ControlPlane with a server of its own, by its namespace on the platform cluster.
	separate sync.Map
	binaries binaries
	options  Options

	mu             sync.Mutex
	stops, servers []func() error
}

// Start returns when the landscape is ready. ctx bounds the start alone: the
// landscape runs until Stop.
//
// The binaries come from the folder that KUBEBUILDER_ASSETS names. Without that,
// they are installed once into the user's cache: with micromamba if it is on the
// PATH, and else by envtest's download, which lacks kube-controller-manager.
func Start(ctx context.Context, opts Options) (*Landscape, error) {
	opts.Log = cmp.Or(opts.Log, io.Discard)
	l := &Landscape{}
	if err := opts.checkClusters(); err != nil {
		return nil, err
	}
	if err := l.ControlPlane.connect(ctx, "CONTROLPLANE", opts.ControlPlaneKubeconfig); err != nil {
		return nil, err
	}
	if err := l.Workload.connect(ctx, "WORKLOAD", opts.WorkloadKubeconfig); err != nil {
		return nil, err
	}
	bin, err := findBinaries(ctx, opts.Log)
	if err != nil {
		return nil, err
	}
	crds, err := platformCRDs(opts.PlatformCRDs)
	if err != nil {
		return nil, err
	}
	if l.ServiceCRDs, err = readServiceCRDs(opts.Samples); err != nil {
		return nil, err
	}

	l.CollectsGarbage, l.Kubectl = bin.find("kube-controller-manager") != "", bin.find("kubectl")
	l.binaries, l.options = bin, opts
	l.onStop(l.revokeOutstanding)
	var servers errgroup.Group
	servers.Go(func() error { return l.startCluster(&l.Platform, bin, crds[platformRole], false) })
	servers.Go(func() error { return l.startCluster(&l.Onboarding, bin, crds[onboardingRole], false) })
	if !l.ControlPlane.Given {
		l.ControlPlane.workerless = opts.Workload && !opts.Workers
		servers.Go(func() error { return l.startCluster(&l.ControlPlane, bin, l.ServiceCRDs, opts.AdmissionWebhooks) })
	}
	if opts.Workload && !l.Workload.Given {
		servers.Go(func() error { return l.startCluster(&l.Workload, bin, gatewayCRDs(), false) })
	}
	err = cmp.Or(servers.Wait(), ctx.Err())
	if err == nil {
		err = ensureNamespace(ctx, l.Platform.Client, PodNamespace)
	}
	if err == nil && l.Workload.Given {
		err = l.publishEndpoint(ctx)
	} else if err == nil && opts.Workload {
		err = addGateway(ctx, l.Workload.Client)
	}
	if err == nil {
		err = l.startStandIns(ctx, opts.Log)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the landscape: %w", err), l.Stop())
	}
	return l, nil
}

// Stop ends all processes and removes their data.
func (l *Landscape) Stop() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var errs []error
	for _, stop := range slices.Backward(l.stops) {
		errs = append(errs, stop())
	}
	// The servers go last, and together, because each takes seconds to stop.
	var servers errgroup.Group
	for _, stop := range l.servers {
		servers.Go(stop)
	}
	l.stops, l.servers = nil, nil
	return errors.Join(append(errs, servers.Wait())...)
}

func (l *Landscape) onStop(stop func() error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stops = append(l.stops, stop)
}

// AddProvider creates the ServiceProvider that a provider's `init` expects.
func (l *Landscape) AddProvider(ctx context.Context, name string) error {
	provider := object(platform.ServiceProviderKind, types.NamespacedName{Name: name})
	provider.Object["spec"] = map[string]any{"image": "example.com/" + name + ":dev"}
	if err := l.Platform.Client.Create(ctx, provider); err != nil {
		return err
	}
	return l.Platform.Client.Status().Patch(ctx, provider, client.RawPatch(types.MergePatchType, []byte(`{"status":{"observedGeneration":1}}`)))
}

// AddControlPlane creates a ControlPlane, and its namespace if that is missing.
// Its cluster is assigned a moment later.
func (l *Landscape) AddControlPlane(ctx context.Context, key types.NamespacedName) error {
	if err := ensureNamespace(ctx, l.Onboarding.Client, key.Namespace); err != nil {
		return err
	}
	controlPlane := object(platform.ControlPlaneKind, key)
	controlPlane.Object["spec"] = map[string]any{"iam": map[string]any{}}
	return l.Onboarding.Client.Create(ctx, controlPlane)
}

// StartControlPlane is like AddControlPlane, and starts an API server for that ControlPlane alone. The server runs until Stop.
func (l *Landscape) StartControlPlane(ctx context.Context, key types.NamespacedName) (Cluster, error) {
	cluster, err := l.startAnother(ctx, Cluster{workerless: l.ControlPlane.workerless})
	if err != nil {
		return cluster, err
	}
	return cluster, l.AddControlPlaneOn(ctx, key, cluster)
}

// StartWorkerlessCluster starts an API server for AddControlPlaneOn. As in Gardener, it has no APIs for pods. It runs until Stop.
func (l *Landscape) StartWorkerlessCluster(ctx context.Context) (Cluster, error) {
	return l.startAnother(ctx, Cluster{workerless: true})
}

// AddControlPlaneOn is like AddControlPlane, and assigns that cluster.
func (l *Landscape) AddControlPlaneOn(ctx context.Context, key types.NamespacedName, cluster Cluster) error {
	l.separate.Store(platform.TenantNamespace(key), cluster)
	return l.AddControlPlane(ctx, key)
}

func (l *Landscape) startAnother(ctx context.Context, cluster Cluster) (Cluster, error) {
	err := l.startCluster(&cluster, l.binaries, l.ServiceCRDs, l.options.AdmissionWebhooks)
	if err == nil {
		err = l.run(ctx, errorsTo(l.options.Log), cluster, kubelet(cluster)...)
	}
	if err != nil {
		return cluster, fmt.Errorf("starting another API server: %w", err)
	}
	return cluster, nil
}

// DeleteControlPlane starts the deletion of a ControlPlane. As on the platform, its services are deleted first, then its
// cluster, and then its tenant namespace.
func (l *Landscape) DeleteControlPlane(ctx context.Context, key types.NamespacedName) error {
	return l.Onboarding.Client.Delete(ctx, object(platform.ControlPlaneKind, key))
}

func object(kind schema.GroupVersionKind, key types.NamespacedName) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	return obj
}

func ensureNamespace(ctx context.Context, c client.Client, name string) error {
	return client.IgnoreAlreadyExists(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}
