package addversion

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/runtime/manifest"
)

// addManifests returns the objects of From, if they can be read.
func (p *Plan) addManifests(ctx context.Context) ([]client.Object, error) {
	files := os.DirFS(p.Dir)
	// Asking for an unknown version returns the list of offered versions.
	var unknown *manifest.UnknownVersionError
	if _, err := manifest.Load(files, ""); !errors.As(err, &unknown) {
		return nil, fmt.Errorf("the project's versions cannot be read: %w; restore manifests/ from version control", err)
	} else if len(unknown.Offered) == 0 {
		return nil, errors.New("manifests/ has no folder, so there is no version to go on from; restore one from version control")
	}
	if err := p.choose(unknown.Offered, "manifests/"); err != nil {
		return nil, err
	}
	service, err := project.ReadService(ctx, p.Manifests, p.Stdin)
	if err == nil {
		err = p.accept(ctx, p.answers, service)
	}
	if err == nil {
		err = p.fill(path.Join("manifests", p.Version), "its manifests")
	}
	if err != nil {
		return nil, err
	}
	previous, err := manifest.Load(files, p.From)
	if err == nil {
		p.Forecast, err = p.site().Manifests(previous, service.Objects)
	}
	p.Uncompared = err
	return previous, nil
}
