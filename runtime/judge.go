package runtime

import (
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/aliases"
	"github.com/spr/spr/runtime/internal/helm"
	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/pods"
)

// Chart is a Helm chart as a provider would read it.
type Chart = helm.Chart

// ReadChart reads a folder, a .tgz file, or an oci:// reference.
func ReadChart(ctx context.Context, source string) (*Chart, error) { return helm.Read(ctx, source) }

// OpenFile opens a file or a pipe that the user named. It refuses one that would hang.
func OpenFile(name string) (*os.File, error) { return input.Open(name) }

// OpenFolder returns the regular files of a folder that the user named, and none from outside it.
func OpenFolder(dir string) (fs.FS, error) { return input.Folder(dir) }

// AliasGrowth returns about how many bytes YAML gains when its aliases are expanded.
func AliasGrowth(data []byte) int { return aliases.Growth(data) }

// WorkloadProblems says which of objs cannot work with their pods on a workload
// cluster, in the words of a provider's status. namespace is the default one.
func WorkloadProblems(objs []client.Object, namespace string) ([]string, error) {
	wishes := make([]inventory.Wish, len(objs))
	for i, obj := range objs {
		wishes[i] = inventory.Wish{Object: obj, Namespace: namespace, Options: inventory.Options{Relocate: true}}
	}
	resolved, err := inventory.Resolve(wishes, clientgoscheme.Scheme, nil)
	if err != nil {
		return nil, err
	}
	placed, problems := pods.Remote{Namespace: "tenant", Server: &url.URL{}}.Relocate(resolved)
	if _, err := (inventory.Owner{}).Prepare(placed); err != nil {
		return nil, fmt.Errorf("the service does not fit into one namespace on a workload cluster: %w", err)
	}
	return problems, nil
}
