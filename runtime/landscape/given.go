package landscape

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/platform"
)

const (
	// requestTimeout bounds each request to a given cluster, which may be far away or down.
	requestTimeout = 30 * time.Second

	localAccessAnnotation = "clusters.open-control-plane.io/local-access"
)

var clusterKind = platform.ClustersVersion.WithKind("Cluster")

// checkClusters refuses a combination in which pods would not really run, or could not reach the ControlPlane.
func (o Options) checkClusters() error {
	switch controlPlane, workload := o.ControlPlaneKubeconfig != "", o.WorkloadKubeconfig != ""; {
	case workload && !o.Workload:
		return errors.New("WORKLOAD is given, but the provider uses no workload cluster; give that cluster as CONTROLPLANE")
	case workload && !controlPlane:
		return errors.New("WORKLOAD is given without CONTROLPLANE, and its pods could not reach a ControlPlane on this machine's loopback; give both, which may be one cluster")
	case controlPlane && o.Workload && !workload:
		return errors.New("CONTROLPLANE is given without WORKLOAD, where this provider's pods run; give both, which may be one cluster")
	}
	return nil
}

// connect reads from the cluster of a kubeconfig file, and writes nothing.
func (c *Cluster) connect(ctx context.Context, name, file string) error {
	if file == "" {
		return nil
	}
	kubeconfig, err := loadKubeconfig(file)
	if err == nil {
		c.Kubeconfig, err = clientcmd.Write(*kubeconfig)
	}
	if err == nil {
		c.Config, err = clientcmd.RESTConfigFromKubeConfig(c.Kubeconfig)
	}
	if err != nil {
		return fmt.Errorf("%s must be the path of one kubeconfig file, and %q cannot be used: %w", name, file, err)
	}
	c.Given, c.server = true, kubeconfig.Clusters[kubeconfig.Contexts[kubeconfig.CurrentContext].Cluster]
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	bounded := rest.CopyConfig(c.Config)
	bounded.Timeout = requestTimeout
	c.Client, err = client.New(bounded, client.Options{Scheme: newScheme()})
	if err == nil {
		err = c.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &corev1.Namespace{})
	}
	if err != nil {
		return fmt.Errorf("%s needs an administrator's access to a running cluster, and %s says: %w", name, c.Config.Host, err)
	}
	return nil
}

// loadKubeconfig returns the current context of that file alone, in a form that works from any folder.
func loadKubeconfig(file string) (*clientcmdapi.Config, error) {
	// Not every shell expands this after an equals sign.
	if below, ok := strings.CutPrefix(file, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		file = filepath.Join(home, below)
	}
	kubeconfig, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: file}).Load()
	if err != nil {
		return nil, err
	}
	if current := kubeconfig.Contexts[kubeconfig.CurrentContext]; current == nil || current.Cluster == "" {
		return nil, errors.New("it has no current-context that names a cluster")
	}
	if err := clientcmdapi.MinifyConfig(kubeconfig); err != nil {
		return nil, err
	}
	return kubeconfig, clientcmdapi.FlattenConfig(kubeconfig)
}

// publishEndpoint says where pods reach the ControlPlane, as a platform on a developer's machine does.
func (l *Landscape) publishEndpoint(ctx context.Context) error {
	address, err := l.ControlPlane.addressForPods(ctx)
	if err != nil {
		return err
	}
	cluster := object(clusterKind, types.NamespacedName{Namespace: PodNamespace, Name: controlPlaneRole})
	cluster.Object["spec"] = map[string]any{"profile": "landscape", "tenancy": "Shared"}
	if err := l.Platform.Client.Create(ctx, cluster); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"status":{"observedGeneration":1,"phase":"Ready","endpoints":[{"name":"apiserver-internal","url":%q}]}}`, address)
	return l.Platform.Client.Status().Patch(ctx, cluster, client.RawPatch(types.MergePatchType, patch))
}

// addressForPods returns the kubeconfig's address. If that is a loopback address, as with kind, it returns the address that
// the API server advertises to its own pods.
func (c Cluster) addressForPods(ctx context.Context) (string, error) {
	server, _, err := rest.DefaultServerUrlFor(c.Config)
	if err != nil {
		return "", err
	}
	if !isLocal(server) {
		return server.String(), nil
	}
	// A workerless cluster has no EndpointSlices, but every API server says this in its discovery.
	var versions metav1.APIVersions
	api, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err == nil {
		err = api.RESTClient().Get().AbsPath("/api").Do(ctx).Into(&versions)
	}
	if err != nil {
		return "", err
	}
	for _, advertised := range versions.ServerAddressByClientCIDRs {
		if address := (&url.URL{Scheme: "https", Host: advertised.ServerAddress}); advertised.ClientCIDR == "0.0.0.0/0" && !isLocal(address) {
			return address.String(), nil
		}
	}
	return "", fmt.Errorf("pods cannot reach CONTROLPLANE at %s, and it advertises no other address; put one that they can reach in its kubeconfig", server.Host)
}

func isLocal(server *url.URL) bool {
	ip := net.ParseIP(server.Hostname())
	return server.Hostname() == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}

// revokeOutstanding takes back the access that is left in given clusters, which outlive the landscape.
func (l *Landscape) revokeOutstanding() error {
	var errs []error
	for request, cluster := range l.outstanding.Range {
		if err := cluster.(Cluster).revoke(context.Background(), request.(types.UID)); err != nil {
			errs = append(errs, fmt.Errorf("delete the ServiceAccounts and roles with the label %s from %s: %w", grantLabel, cluster.(Cluster).Config.Host, err))
		}
	}
	return errors.Join(errs...)
}
