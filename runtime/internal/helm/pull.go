package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/registry"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/internal/input/download"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/manifest"
)

const ociScheme, httpsScheme = "oci://", "https://"

// Access has the credentials and CA bundle for a pull. With no Username, a registry is pulled with Helm's own login.
type Access struct{ Username, Password, CABundle string }

// Pull downloads oci://HOST/PATH/NAME from a registry, or https://HOST/PATH/NAME from the repository whose index is in
// PATH. It downloads the newest version unless ref ends in :VERSION.
func Pull(ctx context.Context, ref string, with Access) (*Chart, error) {
	dir, base := path.Split(ref)
	end := strings.IndexAny(base+":", ":@")
	version, digest, _ := strings.Cut(strings.TrimPrefix(base[end:], ":"), "@")
	data, err := archiveOf(ctx, wanted{repository: dir, name: base[:end], version: version, digest: digest}, with)
	if err != nil {
		return nil, err
	}
	return fromArchive(data)
}

// wanted is a chart in a registry or a repository.
type wanted struct {
	repository, name string
	// version is one version, empty for the newest, or a range if isRange is set.
	version string
	isRange bool
	digest  string
}

func (w wanted) String() string { return strings.TrimSuffix(w.repository, "/") + "/" + w.name }

func archiveOf(ctx context.Context, w wanted, with Access) ([]byte, error) {
	if !strings.HasPrefix(w.repository, ociScheme) {
		return fromRepository(ctx, w, with)
	}
	return fromRegistry(ctx, w, with)
}

func fromRegistry(ctx context.Context, w wanted, with Access) ([]byte, error) {
	transport, done, err := download.Transport(ctx, with.CABundle)
	if err != nil {
		return nil, err
	}
	defer done()
	client, err := registry.NewClient(registry.ClientOptHTTPClient(&http.Client{Transport: transport}), registry.ClientOptBasicAuth(with.Username, with.Password))
	if err != nil {
		return nil, err
	}
	name := strings.TrimPrefix(w.String(), ociScheme)
	if w.isRange || w.version == "" && w.digest == "" {
		versions, err := client.Tags(name)
		if err == nil {
			w.version, err = registry.GetTagMatchingVersionOrConstraint(versions, w.version)
		}
		if err != nil {
			return nil, fmt.Errorf("finding the newest version of %s: %w", w, err)
		}
	}
	if w.version != "" {
		name += ":" + w.version
	}
	if w.digest != "" {
		name += "@" + w.digest
	}
	result, err := client.Pull(name)
	if err != nil {
		return nil, fmt.Errorf("pulling %s%s: %w", ociScheme, name, err)
	}
	// Given a tag and a digest, Helm's client pulls the tag and ignores the digest. A repository's index has the archive's digest.
	if w.digest != "" && w.digest != result.Manifest.Digest && w.digest != result.Chart.Digest {
		return nil, fmt.Errorf("%s:%s has the digest %s, and not the pinned one", w, w.version, result.Manifest.Digest)
	}
	return result.Chart.Data, nil
}

// index is the part of a repository's index.yaml that is needed to find a chart. Using Helm's own type would link
// Helm's plugin runtime into every provider.
type index struct {
	Entries map[string][]indexEntry `json:"entries"`
}

type indexEntry struct {
	Version string   `json:"version"`
	URLs    []string `json:"urls"`
}

// maxIndexValues is more than input.MaxValues, because large repositories list every version that they ever had.
const maxIndexValues = 1_000_000

// parsing lets only one index be parsed at a time, because parsing takes many times its size in memory.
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
	// As in Helm, the credentials are not sent to another host.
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
	data, err := download.Archive(ctx, address, with.CABundle)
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
	if input.Values(data) > maxIndexValues {
		return indexEntry{}, fmt.Errorf("%s is past the limit of %d lines, commas and brackets", download.Name(address), maxIndexValues)
	}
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

// choose returns the entry with exactly the wanted version, or else the newest entry in the wanted range.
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
