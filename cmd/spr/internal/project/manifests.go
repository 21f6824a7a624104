package project

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	spr "github.com/spr/spr/runtime"
	"github.com/spr/spr/runtime/manifest"
)

// streamFile is the file name for manifests that have none, such as those from stdin.
const streamFile = "manifests.yaml"

// ReadService reads and checks the manifests in a file, a folder, a kustomization,
// at an https:// address, or on stdin for "-".
func ReadService(ctx context.Context, source string, stdin io.Reader) (Service, error) {
	var service Service
	// named are the same files as the author knows them, for errors.
	named, err := readStream(ctx, source, stdin)
	if err == nil && named != nil {
		service.Files, source = []manifest.File{{Name: streamFile, Data: named[0].Data}}, named[0].Name
	} else if err == nil {
		service.Files, named, err = readFiles(source)
	}
	if err == nil {
		service.Objects, err = manifest.Parse(named...)
	}
	switch count := len(service.Objects); {
	case err != nil:
		return Service{}, err
	case count == 0:
		return Service{}, fmt.Errorf("%s holds no Kubernetes objects (in a folder, only .yaml, .yml and .json files are read)", source)
	case count > manifest.MaxObjects:
		return Service{}, fmt.Errorf("%s holds %d objects, and the limit is %d", source, count, manifest.MaxObjects)
	}
	return service, nil
}

// readStream returns one file, or none if source is to be read as files.
func readStream(ctx context.Context, source string, stdin io.Reader) ([]manifest.File, error) {
	file := manifest.File{Name: source}
	info, err := os.Stat(source)
	switch {
	case source == "-":
		file.Name = "standard input"
		file.Data, err = io.ReadAll(io.LimitReader(stdin, manifest.MaxSize+1))
	case strings.Contains(source, "://"):
		address, invalid := url.Parse(source)
		if invalid != nil {
			return nil, fmt.Errorf("the address of the manifests is not valid: %w", errors.Unwrap(invalid))
		}
		file.Name = spr.AddressName(address)
		file.Data, err = spr.Download(ctx, address)
	case err != nil:
		return nil, fmt.Errorf("reading the manifests: %w", err)
	default:
		dir, found := kustomizationAt(source, info)
		if !found {
			return nil, nil
		}
		file.Name = "the output of the kustomization in " + dir
		file.Data, err = kustomize(ctx, dir)
	}
	if len(file.Data) > manifest.MaxSize {
		return nil, fmt.Errorf("%s is past the limit of %d MiB for manifests", file.Name, manifest.MaxSize>>20)
	}
	return []manifest.File{file}, err
}

// readFiles returns the files twice: with their names in the project, and with the author's names for them.
func readFiles(source string) (embedded, named []manifest.File, err error) {
	info, err := os.Stat(source)
	dir, name := filepath.Dir(source), filepath.Base(source)
	var fsys fs.FS = namedFile(source)
	if err == nil && info.IsDir() {
		dir, name = source, "."
		fsys, err = spr.OpenFolder(dir)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reading the manifests: %w", err)
	}
	if _, err := fs.Stat(fsys, "Chart.yaml"); err == nil && info.IsDir() {
		return nil, nil, fmt.Errorf("%s is a Helm chart; give it to --chart", source)
	}
	named, err = manifest.Files(fsys, name)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the manifests in %s: %w", dir, err)
	}
	for i, file := range named {
		named[i].Name = filepath.Join(dir, file.Name)
		if !info.IsDir() {
			file.Name = loadable(file.Name)
		}
		if err := checkEmbeddable(file.Name); err != nil {
			return nil, nil, fmt.Errorf("%s: %w; rename it", named[i].Name, err)
		}
		embedded = append(embedded, file)
	}
	return embedded, named, nil
}

// namedFile is a file system that returns the user's one file for any name.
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

// loadable returns a file name that manifest.Load will not skip.
func loadable(name string) string {
	name = strings.TrimLeft(name, ".")
	if slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) {
		return name
	}
	return name + ".yaml"
}
