// Package helm reads, pulls and renders charts with Helm's libraries. Each render runs in a child process, with limits
// on time and memory. Start with [Chart.Render].
package helm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/ignore"

	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/internal/input/download"
	"github.com/spr/spr/runtime/manifest"
)

// Chart is a chart's files. Helm modifies a loaded chart while rendering it, so each render loads the files again.
type Chart struct {
	// Version is from Chart.yaml. It is empty for a folder that a provider embeds.
	Version string
	// Files are in a fixed order, and named relative to Chart.yaml.
	Files []manifest.File
}

// Read reads a chart for a command-line tool. source is a folder, a .tgz file or its https:// address, or a reference
// for Pull. It pulls from a registry with the credentials of `helm registry login`.
func Read(ctx context.Context, source string) (*Chart, error) {
	if IsPulled(source) {
		return Pull(ctx, source, Access{})
	}
	if address, err := url.Parse(source); err == nil && strings.HasPrefix(source, httpsScheme) {
		data, err := download.Archive(ctx, address, "")
		if err != nil {
			return nil, err
		}
		return fromArchive(data)
	}
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		folder, err := input.Folder(source)
		if err != nil {
			return nil, err
		}
		return fromFiles(readFolder(folder))
	}
	file, err := input.Open(source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := newBudget().read(path.Base(source), file)
	if err != nil {
		return nil, err
	}
	return fromArchive(data)
}

// IsPulled reports whether source names a chart in a registry or a repository, rather than a file.
func IsPulled(source string) bool {
	file, _, _ := strings.Cut(source, "?")
	return strings.HasPrefix(source, ociScheme) || strings.HasPrefix(source, httpsScheme) && path.Ext(file) != ".tgz"
}

func fromArchive(data []byte) (*Chart, error) { return fromFiles(newBudget().unpack(data)) }

// fromFiles parses only Chart.yaml. The other files are parsed in the child process, which has limits.
func fromFiles(files []manifest.File, err error) (*Chart, error) {
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, func(a, b manifest.File) int { return cmp.Compare(a.Name, b.Name) })
	described, err := load(onlyChartYAML(files))
	if err != nil {
		return nil, err
	}
	return &Chart{Version: described.Metadata.Version, Files: files}, nil
}

func onlyChartYAML(files []manifest.File) []manifest.File {
	return slices.DeleteFunc(slices.Clone(files), func(file manifest.File) bool { return file.Name != "Chart.yaml" })
}

// Describe returns the name and the version in Chart.yaml. They are empty if that cannot be read.
func (c *Chart) Describe() (name, version string) {
	described, err := load(onlyChartYAML(c.Files))
	if err != nil {
		return "", ""
	}
	return described.Metadata.Name, described.Metadata.Version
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
	folder, _ := fs.Sub(fsys, dir) // Stat has accepted the path.
	files, err := readFolder(folder)
	return &Chart{Files: files}, err
}

// readFolder reads a chart folder as Helm's loader does. That loader does not accept an fs.FS.
func readFolder(folder fs.FS) ([]manifest.File, error) {
	patterns, err := newBudget().readFile(folder, ignore.HelmIgnore)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rules, err := ignore.Parse(bytes.NewReader(patterns))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	w := walk{folder: folder, rules: rules, left: newBudget()}
	err = fs.WalkDir(folder, ".", w.visit)
	return w.files, err
}

type walk struct {
	folder fs.FS
	rules  *ignore.Rules
	left   *budget
	files  []manifest.File
}

func (w *walk) visit(name string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	info, err := fs.Stat(w.folder, name)
	switch {
	case err != nil:
		return err
	case w.rules.Ignore(name, info) && entry.IsDir():
		return fs.SkipDir
	case w.rules.Ignore(name, info):
		return nil
	case entry.IsDir():
		return w.left.spend(name, entrySize)
	case info.IsDir(): // A link, which WalkDir follows only at its start.
		return fs.WalkDir(w.folder, name, w.visit)
	}
	data, err := w.left.readFile(w.folder, name)
	w.files = append(w.files, manifest.File{Name: name, Data: bytes.TrimPrefix(data, []byte("\ufeff"))})
	return err
}

// Digest returns a hash of the chart's files.
func (c *Chart) Digest() string {
	hash := sha256.New()
	for _, file := range c.Files {
		fmt.Fprintf(hash, "%q %d %s", file.Name, len(file.Data), file.Data)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
