package landscape

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/spr/spr/runtime/internal/platform"
)

// startTimeout allows for several landscapes that start at once on a small machine.
const startTimeout = 3 * time.Minute

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, platform.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

func (l *Landscape) startCluster(cluster *Cluster, bin binaries, crds []*apiextensionsv1.CustomResourceDefinition, webhooks bool) error {
	crds = slices.Clone(crds)
	for i := range crds {
		crds[i] = crds[i].DeepCopy() // envtest writes to them.
	}
	env := &envtest.Environment{
		Scheme:                   newScheme(),
		UseExistingCluster:       new(false),
		BinaryAssetsDirectory:    bin.dir,
		CRDInstallOptions:        envtest.CRDInstallOptions{CRDs: crds, MaxTime: startTimeout},
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  time.Minute,
	}
	// The data is temporary. envtest sets this flag only if etcd's help lists it, which that of 3.4 does not.
	env.ControlPlane.Etcd = &envtest.Etcd{}
	env.ControlPlane.Etcd.Configure().Set("unsafe-no-fsync", "true")
	args := env.ControlPlane.GetAPIServer().Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		// Without this, a call to a webhook would dial a Service IP off the machine.
		Set("enable-aggregator-routing", "true").
		// Nothing would remove the finalizer that a foreground deletion adds.
		Set("enable-garbage-collector", strconv.FormatBool(l.CollectsGarbage)).
		// Open watches would otherwise hold up the shutdown for a minute.
		Set("shutdown-send-retry-after", "true").
		// Queueing for fairness costs processor time, and there are few clients.
		Set("enable-priority-and-fairness", "false").
		Set("max-requests-inflight", "0").
		Set("max-mutating-requests-inflight", "0").
		Append("disable-admission-plugins", "ServiceAccount", "StorageObjectInUseProtection")
	if !webhooks {
		args.Append("disable-admission-plugins", "MutatingAdmissionWebhook", "ValidatingAdmissionWebhook")
	}
	controllers := "namespace-controller,garbage-collector-controller,clusterrole-aggregation-controller"
	if cluster.workerless {
		args.Set("runtime-config", WorkerlessAPIs)
	} else {
		controllers += ",ttl-after-finished-controller"
	}
	if cluster.workerless && !webhooks {
		file, err := l.writeTemporary("egress.yaml", []byte(noEgress))
		if err != nil {
			return err
		}
		args.Set("egress-selector-config-file", file)
	}

	config, err := env.Start()
	if config != nil {
		l.mu.Lock()
		l.servers = append(l.servers, env.Stop)
		l.mu.Unlock()
	}
	if err != nil {
		return err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	*cluster = Cluster{workerless: cluster.workerless, Config: config, Kubeconfig: env.KubeConfig, server: &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}}
	cluster.Client, err = client.New(config, client.Options{Scheme: env.Scheme})
	if err != nil || !l.CollectsGarbage {
		return err
	}
	return l.startControllerManager(bin.find("kube-controller-manager"), env.KubeConfig, controllers)
}

// WorkerlessAPIs is the value of an API server's --runtime-config that switches off what Gardener does in a workerless cluster.
const WorkerlessAPIs = "apps/v1=false,batch/v1=false,autoscaling/v1=false,autoscaling/v2=false,policy/v1=false,discovery.k8s.io/v1=false"

// noEgress sends the calls to a conversion webhook's URL to a socket that does not exist. The gateway's host name would
// otherwise be looked up off the machine.
const noEgress = `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: controlplane
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: /the-landscape-has-no-real-gateway}}}
`

// writeTemporary returns the path of a file that lasts until Stop.
func (l *Landscape) writeTemporary(name string, content []byte) (string, error) {
	dir, err := os.MkdirTemp("", "spr-landscape-")
	if err != nil {
		return "", err
	}
	l.onStop(func() error { return os.RemoveAll(dir) })
	return filepath.Join(dir, name), os.WriteFile(filepath.Join(dir, name), content, 0o600)
}

func (l *Landscape) startControllerManager(path string, kubeconfig []byte, controllers string) error {
	file, err := l.writeTemporary("kubeconfig", kubeconfig)
	if err != nil {
		return err
	}
	cmd := exec.Command(path, "--kubeconfig="+file, "--secure-port=0", "--leader-elect=false", //nolint:noctx // It lives until Stop.
		"--kube-api-qps=500", "--kube-api-burst=1000", "--controllers="+controllers)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting kube-controller-manager: %w", err)
	}
	l.onStop(func() error {
		err := cmd.Process.Kill()
		_ = cmd.Wait() // It reports the kill.
		if errors.Is(err, os.ErrProcessDone) {
			return nil
		}
		return err
	})
	return nil
}
