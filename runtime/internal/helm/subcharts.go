package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	v2 "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/manifest"
)

// FetchSubcharts adds the dependencies that charts/ lacks, as `helm dependency build` would:
// at the versions of the lock file, or with none at the newest that fit. dir is the chart's
// folder, which file:// is relative to. It returns what it has added, each as "NAME VERSION".
func (c *Chart) FetchSubcharts(ctx context.Context, dir string) (fetched []string, err error) {
	// Values and templates are left to a render, which has limits.
	outline, err := load(slices.DeleteFunc(slices.Clone(c.Files), func(file manifest.File) bool {
		name := inSubchart(file.Name)
		return name == "values.yaml" || !slices.Contains(parsedFiles, name) && path.Ext(name) != ".tgz"
	}))
	if err != nil {
		return nil, err
	}
	for _, dependency := range outline.Metadata.Dependencies {
		if dependency.Repository == "" || slices.ContainsFunc(outline.Dependencies(), func(sub *v2.Chart) bool { return sub.Name() == dependency.Name }) {
			continue
		}
		sub, err := fetchSubchart(ctx, dependency, outline.Lock, dir)
		if err != nil {
			return nil, fmt.Errorf("fetching the subchart %s: %w", dependency.Name, err)
		}
		// Two aliases may share one.
		if name := dependency.Name + " " + sub.Version; !slices.Contains(fetched, name) {
			fetched = append(fetched, name)
			for _, file := range sub.Files {
				c.Files = append(c.Files, manifest.File{Name: path.Join("charts", path.Base(dependency.Name+"-"+sub.Version), file.Name), Data: file.Data})
			}
		}
		if err := newBudget().spendAll(c.Files); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(c.Files, func(a, b manifest.File) int { return cmp.Compare(a.Name, b.Name) })
	return fetched, nil
}

func fetchSubchart(ctx context.Context, dependency *v2.Dependency, lock *v2.Lock, dir string) (*Chart, error) {
	w := wanted{repository: dependency.Repository, name: dependency.Name, version: dependency.Version, isRange: true}
	if lock != nil {
		i := slices.IndexFunc(lock.Dependencies, func(locked *v2.Dependency) bool {
			return locked != nil && locked.Name == w.name && locked.Repository == w.repository && (locked.Version == w.version || fits(locked.Version, w.version))
		})
		if i < 0 {
			return nil, errors.New("the lock file is out of date; run `helm dependency update`")
		}
		w.version = lock.Dependencies[i].Version
	}
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(w.version, "v")); err == nil {
		w.isRange = false
	}
	switch local, isLocal := strings.CutPrefix(w.repository, "file://"); {
	case isLocal:
		return readSubchart(local, dir, w.version)
	case !strings.HasPrefix(w.repository, ociScheme) && !strings.HasPrefix(w.repository, httpsScheme):
		return nil, errors.New("its repository is not an oci://, https:// or file:// address; run `helm dependency build`")
	}
	data, err := archiveOf(ctx, w, Access{})
	if err != nil {
		return nil, err
	}
	return fromArchive(data)
}

func readSubchart(local, dir, version string) (*Chart, error) {
	if !filepath.IsAbs(local) {
		local = filepath.Join(dir, local)
	}
	folder, err := input.Folder(local)
	if err != nil {
		return nil, err
	}
	// Or all that a wrong folder holds would be read first.
	if _, err := fs.Stat(folder, "Chart.yaml"); err != nil {
		return nil, fmt.Errorf("%s is not a chart: it has no Chart.yaml", local)
	}
	sub, err := fromFiles(readFolder(folder))
	if err == nil && !fits(sub.Version, version) {
		return nil, fmt.Errorf("%s has the version %s, and %s is needed", local, sub.Version, version)
	}
	return sub, err
}
