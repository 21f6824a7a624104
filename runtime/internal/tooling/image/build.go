package image

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// build returns the image for one platform. It has no dates, so the same sources give the same digest.
func (p Project) build(ctx context.Context, platform v1.Platform, version string, labels map[string]string) (v1.Image, error) {
	fmt.Fprintf(p.Log, "Building for %s\n", platform)
	binary, err := p.compile(ctx, platform.Architecture, version)
	if err != nil {
		return nil, err
	}
	certificates, err := layer(file{name: "etc/"}, file{name: "etc/ssl/"}, file{name: "etc/ssl/certs/"},
		file{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, data: rootCertificates()})
	if err != nil {
		return nil, err
	}
	program, err := layer(file{name: "provider", mode: 0o755, data: binary})
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/provider"}, User: "65532:65532", Labels: labels,
			// Docker sets these two in every image.
			WorkingDir: "/", Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, certificates, program)
}

// versionVariable is what `provider version` prints.
const versionVariable = "github.com/spr/spr/runtime/internal/controller.providerVersion"

func (p Project) compile(ctx context.Context, arch, version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "spr-image")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "provider")
	cmd := p.command(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -X "+versionVariable+"="+version, "-o", binary, ".")
	// The image has no C library, and must run on older processors than the author's.
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0")
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("compiling for %s: %w", arch, err)
	}
	return os.ReadFile(binary)
}

// rootCertificates returns Mozilla's root CAs. The machine's own would make the image differ between authors.
func rootCertificates() (all []byte) {
	for root := range bundle.Roots() {
		// PEM cannot say that a root is trusted only in part.
		if root.Constraint == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return all
}

// file is an entry in a layer. A zero mode means a folder.
type file struct {
	name string
	mode int64
	data []byte
}

func layer(files ...file) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, f := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.name, Mode: f.mode, Size: int64(len(f.data))}
		if f.mode == 0 {
			header.Typeflag, header.Mode = tar.TypeDir, 0o755
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
