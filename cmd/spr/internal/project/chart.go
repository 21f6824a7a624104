package project

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/spr/spr/runtime"
	"github.com/spr/spr/runtime/manifest"
)

// The values go into the ProviderConfig, and `kubectl apply` copies that into an
// annotation, which may hold 256 KiB.
const maxValues = 200 << 10

// Chart is one version of a chart that a provider offers.
type Chart struct {
	// URL is empty for a chart that the project embeds.
	URL     string          `json:"url,omitempty"`
	Version string          `json:"version"`
	Values  json.RawMessage `json:"values,omitempty"`

	SkipSchemaValidation bool `json:"skipSchemaValidation,omitempty"`
}

// Reference is the address of a chart that is pulled, with its version.
func (c Chart) Reference() string {
	if c.Version == "" || strings.HasPrefix(c.Version, "@") {
		return c.URL + c.Version
	}
	return c.URL + ":" + c.Version
}

// Nulls returns the part of the values that removes defaults, or nil.
func (c Chart) Nulls() (json.RawMessage, error) {
	var values map[string]any
	_ = json.Unmarshal(c.Values, &values) // There may be none.
	if !keepNulls(values) {
		return nil, nil
	}
	return json.Marshal(values)
}

func keepNulls(values map[string]any) (found bool) {
	maps.DeleteFunc(values, func(_ string, value any) bool {
		inner, _ := value.(map[string]any)
		return value != nil && !keepNulls(inner)
	})
	return len(values) > 0
}

// ReadChart reads the chart at source, completes the answers from it, and renders it
// as the provider will. with has no URL or version yet.
func ReadChart(ctx context.Context, a Answers, source string, with Chart) (Answers, Service, error) {
	_, err := a.Complete() // Before a pull, which may be slow.
	if err != nil {
		return a, Service{}, err
	}
	var loaded *runtime.Chart
	var service Service
	a.Chart = &with
	if runtime.IsPulled(source) {
		loaded, err = a.Chart.pull(ctx, source, a.ServiceVersion)
	} else {
		loaded, service.Fetched, err = readLocalChart(ctx, source)
	}
	if err != nil {
		return a, service, err
	}
	if a.Chart.URL == "" {
		if service.Archive, err = archiveIfNeeded(loaded.Files); err != nil {
			return a, service, err
		} else if a.Chart.Version = loaded.Version; service.Archive == nil {
			service.Files = loaded.Files
		}
	}

	service.Chart = loaded
	a.ServiceVersion = cmp.Or(a.ServiceVersion, loaded.Version)
	a, err = a.Complete()
	if err != nil {
		return a, service, err
	}
	service.Objects, err = loaded.Render(ctx, a.chartRelease())
	if err != nil {
		return a, service, fmt.Errorf("rendering %s: %w\nIf the chart needs other values, give them with --values", shown(source), err)
	}
	return a, service, nil
}

func (a Answers) chartRelease() runtime.Release {
	return runtime.Release{Name: a.Release(), Namespace: a.Namespace, Values: a.Chart.Values, SkipSchema: a.Chart.SkipSchemaValidation}
}

// pull downloads the chart, and fills in the URL and the version. If source has no version, it uses fallback, or else
// the newest.
func (c *Chart) pull(ctx context.Context, source, fallback string) (*runtime.Chart, error) {
	repository, name := path.Split(strings.TrimRight(source, "/"))
	end := strings.IndexAny(name+":", ":@")
	c.URL, c.Version = repository+name[:end], cmp.Or(strings.TrimPrefix(name[end:], ":"), fallback)
	_, location, _ := strings.Cut(repository, "://")
	if host, _, _ := strings.Cut(location, "/"); host == "" || strings.Contains(host, "@") || strings.ContainsAny(source, "?#") || end == 0 || name == "index.yaml" {
		return nil, errors.New("a chart is oci://HOST/PATH/NAME in a registry, or https://HOST/PATH/NAME in the repository https://HOST/PATH, with an optional :VERSION and no password")
	}
	loaded, err := runtime.ReadChart(ctx, c.Reference())
	if err != nil && strings.HasPrefix(source, "https://") {
		return nil, fmt.Errorf("%w\nThe address is the repository's followed by the chart's name. A private CA needs the variable SSL_CERT_FILE", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w\nA private registry needs `helm registry login`, and a private CA the variable SSL_CERT_FILE", err)
	}
	if c.Version == "" || strings.HasPrefix(c.Version, "@") {
		c.Version = loaded.Version + c.Version
	}
	return loaded, nil
}

// readLocalChart reads a chart that the project will embed, and returns the subcharts that it had to fetch.
func readLocalChart(ctx context.Context, source string) (loaded *runtime.Chart, fetched []string, err error) {
	if strings.Contains(source, "://") && !strings.HasPrefix(source, "https://") {
		return nil, nil, errors.New("--chart takes a folder, a .tgz file, or an oci:// or https:// address; get any other with `helm pull` first")
	}
	info, err := os.Stat(source)
	isFolder := err == nil && info.IsDir()
	if isFolder {
		// Check this first, to avoid reading all of a wrong folder.
		if _, err := os.Stat(filepath.Join(source, "Chart.yaml")); errors.Is(err, fs.ErrNotExist) {
			return nil, nil, fmt.Errorf("%s is not a chart: it has no Chart.yaml", source)
		}
	}
	loaded, err = runtime.ReadChart(ctx, source)
	// An archive already contains its subcharts, and must not refer to the user's folders.
	if err == nil && isFolder {
		fetched, err = loaded.FetchSubcharts(ctx, source)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reading the chart %s: %w", shown(source), err)
	}
	loaded.Files = slices.DeleteFunc(loaded.Files, func(file manifest.File) bool {
		return slices.Contains(strings.Split(file.Name, "/"), ".git")
	})
	return loaded, fetched, nil
}

// archiveIfNeeded returns nil if the chart can be embedded as a folder. Go refuses some file names, such as one with a
// colon, and would compile others.
func archiveIfNeeded(files []manifest.File) ([]byte, error) {
	if !slices.ContainsFunc(files, func(file manifest.File) bool {
		return checkEmbeddable(file.Name) != nil || path.Base(file.Name) == "go.mod" || path.Ext(file.Name) == ".go"
	}) {
		return nil, nil
	}
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressed)
	for _, file := range files {
		if err := w.WriteHeader(&tar.Header{Name: "chart/" + file.Name, Mode: 0o644, Size: int64(len(file.Data))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(file.Data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressed.Close())
	return archive.Bytes(), err
}

// shown removes the credentials and the query from an address.
func shown(source string) string {
	if address, err := url.Parse(source); err == nil && address.Host != "" {
		return runtime.AddressName(address)
	}
	return source
}

// ReadValues returns the values in a file as a JSON object, or nil if there are none.
func ReadValues(name string) (json.RawMessage, error) {
	if name == "" {
		return nil, nil
	}
	file, err := runtime.OpenFile(name)
	if err != nil {
		return nil, fmt.Errorf("reading the values: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxValues+1))
	if err != nil {
		return nil, fmt.Errorf("reading the values: %w", err)
	}
	if len(data) > maxValues {
		return nil, fmt.Errorf("%s is past the limit of %d KiB for values", name, maxValues>>10)
	}
	if len(data)+runtime.AliasGrowth(data) > maxValues {
		return nil, fmt.Errorf("expanding the YAML aliases takes %s past the limit of %d KiB for values", name, maxValues>>10)
	}
	values, err := loader.LoadValues(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(values) == 0 {
		return nil, nil
	}
	return json.Marshal(values)
}
