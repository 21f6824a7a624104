package project

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	spr "github.com/spr/spr/runtime"
	"github.com/spr/spr/runtime/manifest"
)

// readCost is charged against the size limit for each file that is read. It stops bases that include each other many times.
const readCost = 4 << 10

// kustomizationAt returns the folder of the kustomization that source is or holds, if any.
func kustomizationAt(source string, info fs.FileInfo) (dir string, found bool) {
	names := konfig.RecognizedKustomizationFileNames()
	if !info.IsDir() {
		return filepath.Dir(source), slices.Contains(names, filepath.Base(source))
	}
	return source, slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(source, name))
		return err == nil
	})
}

// kustomize is `kubectl kustomize`: with no plugins, and no file from outside a kustomization's folder.
func kustomize(ctx context.Context, dir string) ([]byte, error) {
	transport, done, err := spr.DownloadTransport(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	// The library downloads remote files with its own client, which can be configured only through the default transport.
	defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
	disk := &boundedDisk{FileSystem: filesys.MakeFsOnDisk(), remote: transport, left: manifest.MaxSize}
	http.DefaultTransport = disk

	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	resources, err := krusty.MakeKustomizer(options).Run(disk, dir)
	if err := cmp.Or(disk.refusal, err); err != nil {
		return nil, fmt.Errorf("building the kustomization in %s: %w", dir, err)
	}
	return resources.AsYaml()
}

// boundedDisk reads regular and remote files, up to a total of manifest.MaxSize.
type boundedDisk struct {
	filesys.FileSystem
	remote http.RoundTripper
	left   int
	// refusal is the first rejected read. The library treats any error as a missing file, and then tries a folder.
	refusal error
	values  int
}

func (d *boundedDisk) ReadFile(name string) ([]byte, error) {
	info, err := os.Stat(name)
	switch {
	case d.refusal != nil:
		return nil, d.refusal
	case err != nil || info.IsDir():
		return d.FileSystem.ReadFile(name)
	case !info.Mode().IsRegular():
		d.refusal = fmt.Errorf("%s is not a regular file", name)
		return nil, d.refusal
	}
	var data []byte
	d.left -= readCost + int(min(info.Size(), manifest.MaxSize))
	if d.left >= 0 {
		data, err = d.FileSystem.ReadFile(name)
	}
	if err == nil && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, cmp.Or(d.spend(name, 0, data), err)
}

func (d *boundedDisk) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := d.remote.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err := cmp.Or(err, d.spend(spr.AddressName(req.URL), readCost+len(data), data)); err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(data))
	return resp, nil
}

// spend charges size, and what parsing data would take.
func (d *boundedDisk) spend(name string, size int, data []byte) error {
	if d.values += spr.CountValues(data); d.values > spr.MaxValues {
		d.refusal = cmp.Or(d.refusal, spr.TooManyValues(name))
		return d.refusal
	}
	d.left -= size + spr.AliasGrowth(data)
	if d.left < 0 && d.refusal == nil {
		d.refusal = fmt.Errorf("%s takes the manifests past the limit of %d MiB", name, manifest.MaxSize>>20)
	}
	return d.refusal
}
