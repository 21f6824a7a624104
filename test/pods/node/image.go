//go:build linux

package node

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing/fstest"
)

// LoadImage gives the node an image that has one static program, and runs it as user 65532.
func LoadImage(name, program string) error {
	binary, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	entrypoint := filepath.Base(program)
	layer, err := archive(fstest.MapFS{entrypoint: {Data: binary, Mode: 0o755}})
	if err != nil {
		return err
	}
	image, err := archive(fstest.MapFS{
		"layer.tar": {Data: layer},
		"config.json": {Data: fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{"User":"65532:65532","Entrypoint":[%q]},"rootfs":{"type":"layers","diff_ids":["sha256:%x"]}}`,
			runtime.GOARCH, "/"+entrypoint, sha256.Sum256(layer))},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config":"config.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, name)},
	})
	if err != nil {
		return err
	}
	cmd := exec.Command("ctr", "--namespace=k8s.io", "images", "import", "-")
	cmd.Stdin = bytes.NewReader(image)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("importing %s: %w: %s", name, err, output)
	}
	return nil
}

func archive(files fstest.MapFS) ([]byte, error) {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	if err := w.AddFS(files); err != nil {
		return nil, err
	}
	err := w.Close()
	return data.Bytes(), err
}
