// Package helm reads, pulls and renders charts with Helm's libraries.
package helm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	v2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/spr/spr/runtime/manifest"
)

// Chart is a chart's files. Helm changes a chart as it renders it, so each render
// loads them anew.
type Chart struct {
	// Version is the chart's own. It is empty for one that a provider embeds.
	Version string
	// Files are sorted, and named relative to Chart.yaml.
	Files []manifest.File
}

// Read reads a chart for a tool: a folder, a .tgz file, or oci://host/path/name with
// an optional :version, the newest by default. It pulls with the credentials of
// `helm registry login`.
func Read(ctx context.Context, source string) (*Chart, error) {
	if strings.HasPrefix(source, "oci://") {
		return Pull(ctx, source, Access{})
	}
	return fromHelm(loader.Load(source))
}

func fromArchive(data []byte) (*Chart, error) {
	return fromHelm(loader.LoadArchive(bytes.NewReader(data)))
}

func fromHelm(loaded *v2.Chart, err error) (*Chart, error) {
	if err != nil {
		return nil, err
	}
	chart, size := &Chart{Version: loaded.Metadata.Version}, 0
	for _, file := range loaded.Raw {
		chart.Files, size = append(chart.Files, manifest.File{Name: file.Name, Data: file.Data}), size+len(file.Data)
	}
	if size > manifest.MaxSize {
		return nil, fmt.Errorf("the chart is past the limit of %d MiB", manifest.MaxSize>>20)
	}
	slices.SortFunc(chart.Files, func(a, b manifest.File) int { return cmp.Compare(a.Name, b.Name) })
	return chart, nil
}

// ReadEmbedded reads charts/<version>, a folder or a .tgz file.
func ReadEmbedded(fsys fs.FS, version string) (*Chart, error) {
	dir := path.Join("charts", version)
	if data, err := fs.ReadFile(fsys, dir+".tgz"); err == nil {
		return fromArchive(data)
	}
	if _, err := fs.Stat(fsys, path.Join(dir, "Chart.yaml")); err != nil {
		return nil, fmt.Errorf("the version has no chartURL, and the provider was built with neither %s/Chart.yaml nor %[1]s.tgz", dir)
	}
	folder, _ := fs.Sub(fsys, dir) // The path has just proved valid.
	return readFolder(folder)
}

// readFolder is Helm's loader for a folder, which takes no fs.FS.
func readFolder(folder fs.FS) (*Chart, error) {
	patterns, _ := fs.ReadFile(folder, ignore.HelmIgnore) // The file is optional.
	rules, err := ignore.Parse(bytes.NewReader(patterns))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	chart := &Chart{}
	return chart, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		switch {
		case err == nil && entry.IsDir() && rules.Ignore(name, info):
			return fs.SkipDir
		case err != nil || entry.IsDir() || rules.Ignore(name, info):
			return err
		}
		data, err := fs.ReadFile(folder, name)
		chart.Files = append(chart.Files, manifest.File{Name: name, Data: bytes.TrimPrefix(data, []byte("\ufeff"))})
		return err
	})
}

func (c *Chart) load() (*v2.Chart, error) {
	files := make([]*archive.BufferedFile, len(c.Files))
	for i, file := range c.Files {
		files[i] = &archive.BufferedFile{Name: file.Name, Data: file.Data}
	}
	return loader.LoadFiles(files)
}

// Digest changes with any of the files.
func (c *Chart) Digest() string {
	hash := sha256.New()
	for _, file := range c.Files {
		fmt.Fprintf(hash, "%q %d %s", file.Name, len(file.Data), file.Data)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
