package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// generatedDockerfile is the Dockerfile as `spr init` or `spr upgrade` last rendered it.
const generatedDockerfile = ".spr/base/Dockerfile.base"

// dockerfileEdited reports whether there is a Dockerfile that is not the generated one.
func (p Project) dockerfileEdited() (bool, error) {
	current, err := p.readText("Dockerfile")
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	generated, err := p.readText(generatedDockerfile)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return current != generated, err
}

// readText leaves out what editors and git change unasked: line ends, and a byte order mark.
func (p Project) readText(name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(p.Dir, name))
	return strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\ufeff", "").Replace(string(data))), err
}

func (p Project) useDockerfile(ctx context.Context, args ...string) error {
	fmt.Fprintln(p.Log, "The Dockerfile is not the generated one, so Docker builds the image.")
	if err := p.command(ctx, "docker", args...).Run(); err != nil {
		return fmt.Errorf("docker could not build the Dockerfile: %w\nAn edited one needs Docker. To build with none, delete it, or restore it from %s", err, generatedDockerfile)
	}
	return nil
}
