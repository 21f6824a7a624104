package helm

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"

	"helm.sh/helm/v4/pkg/registry"

	"github.com/spr/spr/runtime/internal/input/download"
)

const ociScheme, httpsScheme = "oci://", "https://"

// Access is what it takes to pull. With no user, Helm's own login is used for a registry.
type Access struct{ Username, Password, CABundle string }

// Pull takes oci://HOST/PATH/NAME from a registry, and https://HOST/PATH/NAME from the
// repository whose index is in PATH. It takes the newest version unless :VERSION follows.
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
	return result.Chart.Data, nil
}
