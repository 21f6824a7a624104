//go:build linux

package node

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Name is that of the node.
const Name = "node"

const (
	// settings is where the files of config/ go, which name each other by this path.
	settings     = "/run/config"
	sandboxImage = "example.com/sandbox:1"
)

//go:embed config
var config embed.FS

// AddNode returns when the node takes pods. sandbox is a static program that waits
// when it has no arguments. One set of namespaces has room for one node.
func (c *Cluster) AddNode(ctx context.Context, sandbox string) error {
	if err := os.CopyFS(filepath.Dir(settings), config); err != nil {
		return err
	}
	if err := c.start("containerd", "--config="+settings+"/containerd.toml"); err != nil {
		return err
	}
	if err := c.await(ctx, "containerd", func(context.Context) bool { return run("ctr", "version") == nil }); err != nil {
		return err
	}
	if err := errors.Join(
		LoadImage(sandboxImage, sandbox),
		c.startController("kube-scheduler"),
		c.start(filepath.Join(c.bin, "kubelet"), "--config="+settings+"/kubelet.yaml", "--kubeconfig="+c.Kubeconfig, "--node-ip="+c.address.String()),
	); err != nil {
		return err
	}
	return c.await(ctx, "kubelet", func(ctx context.Context) bool {
		node := &corev1.Node{}
		return c.Client.Get(ctx, client.ObjectKey{Name: Name}, node) == nil && len(node.Spec.Taints) == 0 &&
			slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			})
	})
}

func (c *Cluster) await(ctx context.Context, program string, ready func(context.Context) bool) error {
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) { return ready(ctx), nil })
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(c.dir, program+".log"))
		return fmt.Errorf("%s is not ready: %w. The end of its log:\n%s", program, err, log[max(0, len(log)-4000):])
	}
	return nil
}

// Clear ends every other process in our namespaces, and removes the cgroups of
// containers, which alone would outlast them.
func Clear() error {
	if os.Getpid() != 1 {
		return errors.New("this process has no namespaces of its own")
	}
	_ = syscall.Kill(-1, syscall.SIGKILL) // There may be none.
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); errors.Is(err, syscall.ECHILD) {
			break
		}
	}
	containers, _ := filepath.Glob(cgroupRoot + "/*/k8s.io/*")
	parents, _ := filepath.Glob(cgroupRoot + "/*/k8s.io")
	for _, cgroup := range slices.Concat(containers, parents) {
		_ = syscall.Rmdir(cgroup) // It refuses files, and the cgroups that another node has in use.
	}
	return nil
}
