// Package image builds a provider's container image. It builds the equivalent of the generated Dockerfile without
// Docker, and uses Docker only if the author has edited the Dockerfile.
package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const (
	archiveFile = "bin/image.tar"
	sourceLabel = "org.opencontainers.image.source"
)

// Project is the folder of a provider.
type Project struct {
	Dir string
	// Log takes the progress, and the output of go and docker.
	Log io.Writer
}

// Local builds the image for this machine into an archive, and loads that into Docker if a daemon answers.
func (p Project) Local(ctx context.Context, image string) error {
	tag, err := parseTag(image)
	if err != nil {
		return err
	}
	if edited, err := p.dockerfileEdited(); err != nil {
		return err
	} else if edited {
		return p.useDockerfile(ctx, "build", "--build-arg", "VERSION="+tag.TagStr(), "-t", tag.String(), ".")
	}
	platform, err := v1.ParsePlatform(cmp.Or(os.Getenv("DOCKER_DEFAULT_PLATFORM"), "linux/"+runtime.GOARCH))
	if err != nil || platform.OS != "linux" || platform.Architecture == "" {
		return fmt.Errorf("DOCKER_DEFAULT_PLATFORM is %q; unset it, or give one such as linux/amd64", os.Getenv("DOCKER_DEFAULT_PLATFORM"))
	}
	built, err := p.build(ctx, *platform, tag.TagStr(), nil)
	if err != nil {
		return err
	}
	archive := filepath.Join(p.Dir, archiveFile)
	if err := os.MkdirAll(filepath.Dir(archive), 0o755); err != nil {
		return err
	}
	if err := tarball.WriteToFile(archive, tag, built); err != nil {
		return err
	}
	if hasDaemon := exec.CommandContext(ctx, "docker", "version").Run() == nil; !hasDaemon {
		fmt.Fprintf(p.Log, "No Docker daemon answers, so %s is in %s alone.\n", tag, archiveFile)
		return nil
	}
	if err := p.command(ctx, "docker", "load", "--input", archiveFile).Run(); err != nil {
		return fmt.Errorf("loading %s into Docker: %w", archiveFile, err)
	}
	return nil
}

// Push builds the image for amd64 and arm64, and pushes it with the logins of `docker login`.
func (p Project) Push(ctx context.Context, image, source string) error {
	tag, err := parseTag(image)
	if err != nil {
		return err
	}
	if edited, err := p.dockerfileEdited(); err != nil {
		return err
	} else if edited {
		return p.useDockerfile(ctx, "buildx", "build", "--platform", "linux/amd64,linux/arm64", "--label", sourceLabel+"="+source, "--build-arg", "VERSION="+tag.TagStr(), "--push", "-t", tag.String(), ".")
	}
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"amd64", "arm64"} {
		platform := v1.Platform{OS: "linux", Architecture: arch}
		built, err := p.build(ctx, platform, tag.TagStr(), map[string]string{sourceLabel: source})
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w\nCheck REGISTRY, and log in with `docker login %s`. SSL_CERT_FILE names a CA of your own", image, err, tag.RegistryStr())
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Fprintf(p.Log, "Pushed %s@%s\n", image, digest)
	}
	return err
}

// parseTag parses an image name. As in ocm, a leading http:// means a registry without TLS.
func parseTag(image string) (name.Tag, error) {
	var options []name.Option
	address, plain := strings.CutPrefix(image, "http://")
	if plain {
		options = append(options, name.Insecure)
	}
	tag, err := name.NewTag(address, options...)
	if err != nil {
		return tag, fmt.Errorf("%q is not the name of an image: %w\nSet REGISTRY or IMAGE so that it reads like registry.example.com/team/name:v0.1.0", image, err)
	}
	return tag, nil
}

func (p Project) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.Dir, p.Log, p.Log
	return cmd
}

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

// readText reads a file, ignoring what editors and git change on their own: line endings and a byte order mark.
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
