package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/internal/input/download"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/manifest"
)

// index is the part of a classic repository's index.yaml that finds a chart. Helm's own
// reader would link its plugins, and their runtime, into every provider.
type index struct {
	Entries map[string][]indexEntry `json:"entries"`
}

type indexEntry struct {
	Version string   `json:"version"`
	URLs    []string `json:"urls"`
}

// parsing lets one index be read at a time, since that takes many times its size in memory.
var parsing sync.Mutex

func fromRepository(ctx context.Context, w wanted, with Access) ([]byte, error) {
	base, err := url.Parse(strings.TrimSuffix(w.repository, "/") + "/")
	if err != nil || base.Host == "" {
		return nil, errors.New("a chart in a repository is https://HOST/PATH/NAME, where PATH has the index.yaml")
	}
	if with.Username != "" {
		base.User = url.UserPassword(with.Username, with.Password)
	}
	entry, err := lookUp(ctx, base.JoinPath("index.yaml"), w, with.CABundle)
	if err != nil {
		return nil, err
	}
	address, err := base.Parse(entry.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("the index has no valid address for %s %s", w.name, entry.Version)
	}
	// Like Helm, it gives the credentials to no other host.
	if address.Host == base.Host {
		address.User = base.User
	} else {
		with.Username, with.Password = "", ""
	}
	if address.Scheme == "oci" {
		dir, file := path.Split(download.Name(address))
		name, tag, _ := strings.Cut(file, ":")
		return fromRegistry(ctx, wanted{repository: dir, name: name, version: cmp.Or(tag, entry.Version), digest: w.digest}, with)
	}
	data, err := download.Get(ctx, address, with.CABundle)
	if digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data)); err == nil && w.digest != "" && w.digest != digest {
		return nil, fmt.Errorf("%s has the digest %s, and not the pinned one", download.Name(address), digest)
	}
	return data, err
}

func lookUp(ctx context.Context, address *url.URL, w wanted, caBundle string) (indexEntry, error) {
	data, err := download.Get(ctx, address, caBundle)
	if err != nil {
		return indexEntry{}, err
	}
	parsing.Lock()
	defer parsing.Unlock()
	if len(data)+input.AliasGrowth(data) > manifest.MaxSize {
		return indexEntry{}, fmt.Errorf("expanding the YAML aliases takes %s past the limit of %d MiB", download.Name(address), manifest.MaxSize>>20)
	}
	var all index
	if err := yaml.Unmarshal(data, &all); err != nil {
		return indexEntry{}, fmt.Errorf("%s: %w", download.Name(address), err)
	}
	if len(all.Entries[w.name]) == 0 {
		return indexEntry{}, fmt.Errorf("%s has no chart %q; it has: %s", download.Name(address), w.name, text.List(slices.Sorted(maps.Keys(all.Entries)), 10))
	}
	return w.choose(all.Entries[w.name])
}

// choose returns the entry of that very version, or else the newest that fits.
func (w wanted) choose(entries []indexEntry) (indexEntry, error) {
	entries = slices.DeleteFunc(entries, func(e indexEntry) bool {
		_, err := semver.NewVersion(e.Version)
		return err != nil || len(e.URLs) == 0
	})
	slices.SortStableFunc(entries, func(a, b indexEntry) int { return semver.MustParse(b.Version).Compare(semver.MustParse(a.Version)) })
	i := slices.IndexFunc(entries, func(e indexEntry) bool {
		return strings.TrimPrefix(e.Version, "v") == strings.TrimPrefix(w.version, "v")
	})
	if i < 0 && (w.isRange || w.version == "") {
		i = slices.IndexFunc(entries, func(e indexEntry) bool { return fits(e.Version, w.version) })
	}
	if i >= 0 {
		return entries[i], nil
	}
	var versions []string
	for _, e := range entries {
		versions = append(versions, e.Version)
	}
	return indexEntry{}, fmt.Errorf("%s has no version %s; it has: %s", w.name, cmp.Or(w.version, "but pre-releases"), text.List(versions, 5))
}

func fits(version, constraint string) bool {
	return chartutil.IsCompatibleRange(cmp.Or(constraint, "*"), version)
}
