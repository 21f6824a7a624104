package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spr "github.com/spr/spr/runtime"
	"github.com/spr/spr/runtime/manifest"
	"github.com/spr/spr/templates"
)

// Service is what a provider installs.
type Service struct {
	// Files are manifests or a chart to embed, named as they will be in their folder.
	Files   []manifest.File
	Objects []client.Object
}

// SampleService returns the service of a project that is given no manifests.
func SampleService() (Service, error) {
	data, err := templates.Files.ReadFile("sample/notes.yaml")
	if err != nil {
		return Service{}, err
	}
	var service Service // Its files come with the templates, so that an upgrade reaches them.
	service.Objects, err = manifest.Parse(manifest.File{Name: "notes.yaml", Data: data})
	return service, err
}

// ReadService reads and checks the manifests in a file or a folder.
func ReadService(source string) (Service, error) {
	info, err := os.Stat(source)
	switch {
	case strings.Contains(source, "://"):
		return Service{}, fmt.Errorf("--manifests takes a file or a folder; download %s first", source)
	case err != nil:
		return Service{}, fmt.Errorf("reading the manifests: %w", err)
	}
	dir, name := filepath.Dir(source), filepath.Base(source)
	var fsys fs.FS = namedFile(source)
	if info.IsDir() {
		dir, name = source, "."
		fsys, err = spr.OpenFolder(dir)
		if err != nil {
			return Service{}, fmt.Errorf("reading the manifests: %w", err)
		}
	}
	if _, err := fs.Stat(fsys, "Chart.yaml"); err == nil && info.IsDir() {
		return Service{}, fmt.Errorf("%s is a Helm chart; give it to --chart", source)
	}
	files, err := manifest.Files(fsys, name)
	if err != nil {
		return Service{}, fmt.Errorf("reading the manifests in %s: %w", dir, err)
	}

	var service Service
	for i, file := range files {
		files[i].Name = filepath.Join(dir, file.Name) // Errors name the file as the author knows it.
		if !info.IsDir() {
			file.Name = loadable(file.Name)
		}
		if err := checkEmbeddable(file.Name); err != nil {
			return Service{}, fmt.Errorf("%s: %w; rename it", files[i].Name, err)
		}
		service.Files = append(service.Files, file)
	}
	service.Objects, err = manifest.Parse(files...)
	if err != nil {
		return Service{}, err
	}
	switch count := len(service.Objects); {
	case count == 0:
		return Service{}, fmt.Errorf("%s holds no Kubernetes objects (in a folder, only .yaml, .yml and .json files are read)", source)
	case count > manifest.MaxObjects:
		return Service{}, fmt.Errorf("%s holds %d objects, and the limit is %d", source, count, manifest.MaxObjects)
	}
	return service, nil
}

// namedFile is a file that the user named, whatever name it is asked for by.
type namedFile string

func (f namedFile) Open(string) (fs.File, error) { return spr.OpenFile(string(f)) }

// Stat does not open it, since a pipe can be opened only once.
func (f namedFile) Stat(string) (fs.FileInfo, error) { return os.Stat(string(f)) }

func checkEmbeddable(name string) error {
	if err := module.CheckFilePath(name); err != nil {
		return fmt.Errorf("Go cannot embed a file of that name (%w)", errors.Unwrap(err)) //nolint:staticcheck // Go is a name.
	}
	return nil
}

// loadable returns a name under which manifest.Load will not pass a file over.
func loadable(name string) string {
	name = strings.TrimLeft(name, ".")
	if slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) {
		return name
	}
	return name + ".yaml"
}

// MainKind returns a kind that the service's plan is sure to have.
func (s Service) MainKind() string {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "CustomResourceDefinition"} {
		if slices.ContainsFunc(s.Objects, func(obj client.Object) bool {
			return obj.GetObjectKind().GroupVersionKind().Kind == kind && obj.GetAnnotations()["helm.sh/hook"] == ""
		}) {
			return kind
		}
	}
	for _, obj := range s.Objects {
		if obj.GetAnnotations()["helm.sh/hook"] == "" {
			return obj.GetObjectKind().GroupVersionKind().Kind
		}
	}
	return ""
}

// Kinds returns the kinds that the service's CRDs define, sorted.
func (s Service) Kinds() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, obj := range s.Objects {
		if crd := obj.(*unstructured.Unstructured); crd.GetKind() == "CustomResourceDefinition" {
			group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
			kinds = append(kinds, schema.GroupKind{Group: group, Kind: kind})
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	return kinds
}

// Namespace returns the namespace that the manifests expect to be in, if they
// give it away: the one they use most for their objects, or else for the
// ServiceAccounts that they bind roles to.
func (s Service) Namespace() string {
	placed, bound := map[string]int{}, map[string]int{}
	for _, obj := range s.Objects {
		placed[obj.GetNamespace()]++
		switch content := obj.(*unstructured.Unstructured); content.GetKind() {
		case "Namespace":
			placed[obj.GetName()]++
		case "RoleBinding", "ClusterRoleBinding":
			var binding rbacv1.RoleBinding
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, &binding) // A broken one gives no hint.
			for _, subject := range binding.Subjects {
				bound[subject.Namespace]++
			}
		}
	}
	return cmp.Or(mostUsed(placed), mostUsed(bound))
}

func mostUsed(counts map[string]int) string {
	delete(counts, "")
	var best string
	for _, namespace := range slices.Sorted(maps.Keys(counts)) {
		if counts[namespace] > counts[best] {
			best = namespace
		}
	}
	return best
}
