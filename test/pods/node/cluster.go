//go:build linux

package node

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/spr/spr/runtime/landscape"
)

// Cluster is an API server with all controllers, and no node until AddNode.
type Cluster struct {
	// Kubeconfig is the path of an administrator's. Like kind's, it has an address on loopback.
	Kubeconfig string
	Config     *rest.Config
	Client     client.Client
	// Workerless is set if the server has no APIs for pods.
	Workerless bool

	bin, dir string
	address  netip.Addr
}

// StartCluster needs furnished namespaces, and runs until they end. bin has the programs
// of Kubernetes, and dir takes the data and logs. With the port 443, pods reach the
// API server as the Service kubernetes, with no kube-proxy.
func StartCluster(bin, dir string, server netip.AddrPort, workerless bool) (*Cluster, error) {
	c := &Cluster{Workerless: workerless, bin: bin, dir: dir, address: server.Addr(), Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := errors.Join(os.MkdirAll(dir, 0o700), run("ip", "address", "add", c.address.String()+"/32", "dev", "lo")); err != nil {
		return nil, err
	}
	env := &envtest.Environment{UseExistingCluster: new(false), BinaryAssetsDirectory: bin, ControlPlaneStartTimeout: 3 * time.Minute}
	env.ControlPlane.Etcd = &envtest.Etcd{}
	env.ControlPlane.Etcd.Configure().Set("unsafe-no-fsync", "true")
	api := env.ControlPlane.GetAPIServer()
	api.SecureServing.Address, api.SecureServing.Port = c.address.String(), port(server)
	api.Configure().
		Set("bind-address", "0.0.0.0").
		Set("advertise-address", c.address.String()).
		Set("service-cluster-ip-range", netip.PrefixFrom(c.address, 24).Masked().String()).
		Set("enable-aggregator-routing", "true"). // Webhooks are then called at the addresses of pods.
		Set("kubelet-preferred-address-types", "InternalIP").
		Disable("disable-admission-plugins")
	controllers := "*"
	if workerless {
		api.Configure().Set("runtime-config", landscape.WorkerlessAPIs).Set("endpoint-reconciler-type", "none")
		controllers = "namespace-controller,garbage-collector-controller,clusterrole-aggregation-controller,serviceaccount-controller"
	}
	config, err := env.Start()
	if err != nil {
		return nil, err
	}
	c.Config = config
	c.Client, err = client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	kubeconfig, err := clientcmd.Load(env.KubeConfig)
	if err != nil {
		return nil, err
	}
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server = "https://127.0.0.1:" + port(server)
	}
	authority := filepath.Join(dir, "ca.crt")
	if err := errors.Join(clientcmd.WriteToFile(*kubeconfig, c.Kubeconfig), os.WriteFile(authority, config.CAData, 0o600)); err != nil {
		return nil, err
	}
	return c, c.startController("kube-controller-manager", "--root-ca-file="+authority, "--controllers="+controllers)
}

func port(server netip.AddrPort) string { return strconv.Itoa(int(server.Port())) }

func (c *Cluster) startController(name string, args ...string) error {
	return c.start(filepath.Join(c.bin, name), append(args, "--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000")...)
}

func (c *Cluster) start(program string, args ...string) error {
	log, err := os.Create(filepath.Join(c.dir, filepath.Base(program)+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig), log, log
	return cmd.Start()
}
