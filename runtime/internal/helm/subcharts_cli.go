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
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/manifest"
)

// FetchSubcharts adds the dependencies that charts/ lacks, as `helm dependency build` would. It uses the versions in
// the lock file, or else the newest that match. file:// addresses are relative to dir. It returns the added subcharts
// as "NAME VERSION".
func (c *Chart) FetchSubcharts(ctx context.Context, dir string) (fetched []string, err error) {
	// Values and templates are parsed only in the child process, which has limits.
	outline, err := load(slices.DeleteFunc(slices.Clone(c.Files), func(file manifest.File) bool {
		name := inSubchart(file.Name)
		return name == "values.yaml" || !slices.Contains(parsedFiles, name) && path.Ext(name) != ".tgz"
	}))
	if err != nil {
		return nil, err
	}
	for _, dependency := range outline.Metadata.Dependencies {
		if dependency.Repository == "" || !lacks(outline, dependency) {
			continue
		}
		version, files, err := fetchSubchart(ctx, dependency, outline.Lock, dir)
		if err != nil {
			return nil, fmt.Errorf("fetching the subchart %s: %w", dependency.Name, err)
		}
		// Two aliases may refer to the same subchart.
		if name := dependency.Name + " " + version; !slices.Contains(fetched, name) {
			fetched = append(fetched, name)
			for _, file := range files {
				c.Files = append(c.Files, manifest.File{Name: "charts/" + path.Base(dependency.Name+"-"+version) + file.Name, Data: file.Data})
			}
		}
		if err := newBudget().spendAll(c.Files); err != nil {
			return nil, err
		}
	}
	if len(fetched) > 0 {
		// The .helmignore rules were already applied, and must not match the added files.
		c.Files = slices.DeleteFunc(c.Files, func(file manifest.File) bool { return file.Name == ignore.HelmIgnore })
	}
	slices.SortFunc(c.Files, func(a, b manifest.File) int { return cmp.Compare(a.Name, b.Name) })
	return fetched, nil
}

// lacks reports whether a dependency must be fetched. A subchart with the right name and the wrong version counts as
// present, unless it satisfies another dependency.
func lacks(chart *v2.Chart, dependency *v2.Dependency) bool {
	return !slices.ContainsFunc(chart.Dependencies(), func(sub *v2.Chart) bool {
		serves := func(d *v2.Dependency) bool { return d.Name == sub.Name() && fits(sub.Metadata.Version, d.Version) }
		return serves(dependency) || sub.Name() == dependency.Name && !slices.ContainsFunc(chart.Metadata.Dependencies, serves)
	})
}

// fetchSubchart returns the subchart's files, with names that are to be appended to charts/NAME-VERSION.
func fetchSubchart(ctx context.Context, dependency *v2.Dependency, lock *v2.Lock, dir string) (version string, files []manifest.File, err error) {
	w := wanted{repository: dependency.Repository, name: dependency.Name, version: dependency.Version, isRange: true}
	if lock != nil {
		i := slices.IndexFunc(lock.Dependencies, func(locked *v2.Dependency) bool {
			return locked != nil && locked.Name == w.name && locked.Repository == w.repository && (locked.Version == w.version || fits(locked.Version, w.version))
		})
		if i < 0 {
			return "", nil, errors.New("the lock file is out of date; run `helm dependency update`")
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
		return "", nil, errors.New("its repository is not an oci://, https:// or file:// address; run `helm dependency build`")
	}
	data, err := archiveOf(ctx, w, Access{})
	if err != nil {
		return "", nil, err
	}
	sub, err := fromArchive(data)
	if err != nil {
		return "", nil, err
	}
	return sub.Version, []manifest.File{{Name: ".tgz", Data: data}}, nil
}

func readSubchart(local, dir, version string) (string, []manifest.File, error) {
	if !filepath.IsAbs(local) {
		local = filepath.Join(dir, local)
	}
	folder, err := input.Folder(local)
	if err != nil {
		return "", nil, err
	}
	// Check this first, to avoid reading all of a wrong folder.
	if _, err := fs.Stat(folder, "Chart.yaml"); err != nil {
		return "", nil, fmt.Errorf("%s is not a chart: it has no Chart.yaml", local)
	}
	sub, err := fromFiles(readFolder(folder))
	if err != nil {
		return "", nil, err
	}
	if !fits(sub.Version, version) {
		return "", nil, fmt.Errorf("%s has the version %s, and %s is needed", local, sub.Version, version)
	}
	for i := range sub.Files {
		sub.Files[i].Name = "/" + sub.Files[i].Name
	}
	return sub.Version, sub.Files, nil
}
