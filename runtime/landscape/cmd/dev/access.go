package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/landscape"
)

var clusterNames = []string{"platform", "onboarding", "controlplane", "workload"}

// ownKubeconfigs returns the files that make dev may write.
func ownKubeconfigs() []string {
	files, _ := filepath.Glob(kubeconfig("controlplane-[0-9]*")) // The pattern is valid.
	for _, cluster := range clusterNames {
		files = append(files, kubeconfig(cluster))
	}
	return files
}

func kubeconfig(cluster string) string { return filepath.Join(stateDir, cluster+".kubeconfig") }

func writeKubeconfigs(l *landscape.Landscape) error {
	err := errors.Join(os.MkdirAll(stateDir, 0o700), os.WriteFile(filepath.Join(stateDir, ".gitignore"), []byte("*\n"), 0o600))
	for name, cluster := range map[string]landscape.Cluster{"platform": l.Platform, "onboarding": l.Onboarding, "controlplane": l.ControlPlane, "workload": l.Workload} {
		if cluster.Kubeconfig != nil {
			err = errors.Join(err, os.WriteFile(kubeconfig(name), cluster.Kubeconfig, 0o600))
		}
	}
	return err
}

func removeKubeconfigs() error {
	for _, file := range ownKubeconfigs() {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// refuseSecondRun protects the kubeconfigs of a landscape that is still running.
func refuseSecondRun(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig("platform"))
	if err != nil {
		return nil //nolint:nilerr // No kubeconfig, no landscape.
	}
	config.Timeout = 2 * time.Second
	if server, err := discovery.NewDiscoveryClientForConfig(config); err == nil && server.RESTClient().Get().AbsPath("/version").Do(ctx).Error() == nil {
		return errors.New("`make dev` is already running in this folder")
	}
	return nil
}

// refuseOwnFile protects a kubeconfig that the user has put where ours go.
func refuseOwnFile(file string) error {
	given, _ := os.Stat(file)
	for _, own := range ownKubeconfigs() {
		if ours, _ := os.Stat(own); os.SameFile(given, ours) {
			return fmt.Errorf("`make dev` overwrites and removes %s; move your kubeconfig out of %s", file, stateDir)
		}
	}
	return nil
}

// configSeen reports whether the provider has written the config's status, which
// shows that its controllers run.
func configSeen(ctx context.Context, l *landscape.Landscape, config client.Object) bool {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(config.GetObjectKind().GroupVersionKind())
	return l.Platform.Client.Get(ctx, client.ObjectKeyFromObject(config), live) == nil && live.Object["status"] != nil
}

// findKubectl returns the command that runs kubectl: the user's own, or else a
// link to the landscape's.
func findKubectl(l *landscape.Landscape) string {
	link := filepath.Join(stateDir, "kubectl")
	_ = os.Remove(link) // It is left from an earlier run, if it is there at all.
	if _, err := exec.LookPath("kubectl"); err == nil || l.Kubectl == "" || os.Symlink(l.Kubectl, link) != nil {
		return "kubectl"
	}
	return link
}

func instructions(kubectl string) string {
	onboarding := kubectl + " --kubeconfig " + kubeconfig("onboarding")
	tenant := kubectl + " --kubeconfig " + kubeconfig("controlplane")
	service, userResource := samplesDir+"/service.yaml", samplesDir+"/user-resource.yaml"
	_, err := os.Stat(userResource)
	if err != nil {
		userResource = "YOUR-RESOURCE.yaml"
	}
	// The file may hold a Secret too, which never gets ready.
	object := "-f " + service
	if sample, err := readSample("service.yaml"); err == nil {
		object = strings.ToLower(sample.GroupVersionKind().GroupKind().String()) + "/" + sample.GetName()
		if namespace := sample.GetNamespace(); namespace != "" && namespace != controlPlane.Namespace {
			object += " -n " + namespace
		}
	}
	return fmt.Sprintf(`Landscape ready

Try these in another terminal, in this folder:

  # Order the service for the ControlPlane %[5]s, and use it there.
  %[1]s apply -f %[3]s
  %[1]s wait %[7]s --for=condition=Ready
  %[2]s apply -f %[4]s

  # The deletion waits, and says for what.
  %[1]s delete %[7]s --wait=false
  %[1]s get %[7]s

  # Now it finishes.
  %[2]s delete -f %[4]s
  %[1]s wait %[7]s --for=delete

Saving a file rebuilds and restarts the provider. Its log follows here, and is in
%[6]s in full. Ctrl-C stops everything.
`, onboarding, tenant, service, userResource, controlPlane, logFile, object)
}
