package landscape

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestClustersThatCannotBeUsedAreRefused(t *testing.T) {
	home := t.TempDir()
	const cluster = "clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}]\ncontexts: [{name: a, context: {cluster: a}}]\n"
	for name, content := range map[string]string{"down": cluster + "current-context: a", "undecided": cluster, "empty": "", "text": "hello"} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(home)
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", "down")
	for _, c := range []struct {
		opts Options
		want string
	}{
		{Options{ControlPlaneKubeconfig: "down", WorkloadKubeconfig: "down"}, "uses no workload cluster"},
		{Options{Workload: true, WorkloadKubeconfig: "down"}, "without CONTROLPLANE"},
		{Options{Workload: true, ControlPlaneKubeconfig: "down"}, "without WORKLOAD"},
		{Options{ControlPlaneKubeconfig: "missing"}, `"missing" cannot be used`},
		{Options{ControlPlaneKubeconfig: "text"}, `"text" cannot be used`},
		{Options{ControlPlaneKubeconfig: "empty"}, "no current-context"},
		{Options{ControlPlaneKubeconfig: "undecided"}, "no current-context"},
		{Options{ControlPlaneKubeconfig: "~/down"}, "a running cluster, and https://127.0.0.1:1 says"},
	} {
		if _, err := Start(t.Context(), c.opts); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.opts, err, c.want)
		}
	}
}
