package component

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const installOCM = "Install version 0.48 from github.com/open-component-model/ocm. See `spr guide releasing`"

// CheckOCM checks that the ocm on the PATH has the flags that a release uses. Its successor has the same name and
// similar version numbers, so only the flags tell them apart.
func CheckOCM(ctx context.Context) error {
	help, err := exec.CommandContext(ctx, "ocm", "add", "componentversions", "--help").CombinedOutput()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("a release needs the ocm command, which is not on the PATH.\n" + installOCM)
	case strings.Contains(string(help), "--constructor "):
		return errors.New("the ocm on the PATH is the successor, from open-component-model/open-component-model, which has other flags.\n" + installOCM)
	case err != nil:
		return fmt.Errorf("the ocm on the PATH fails at `ocm add componentversions --help`: %w\n%s%s", err, help, installOCM)
	case !strings.Contains(string(help), "--create "):
		return errors.New("the ocm on the PATH is another program of that name.\n" + installOCM)
	}
	return nil
}

// Archive runs ocm to write the transport archive for a constructor whose paths are relative to dir. Each variable is
// NAME=value.
func Archive(ctx context.Context, archive, dir string, constructor []byte, variables []string, log io.Writer) error {
	// ocm looks for the files of a constructor's inputs beside it.
	file, err := os.CreateTemp(dir, ".component-*.yaml")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(constructor)
	if err := errors.Join(err, file.Close(), os.MkdirAll(filepath.Dir(archive), 0o755)); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "ocm", append([]string{"add", "componentversions", "--create", "--force", "--file", archive, file.Name(), "--"}, variables...)...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("ocm could not make the component: %w\nThe image is pushed. Fix what ocm names above, and release again. For a registry with no TLS, start REGISTRY with http://", err)
	}
	return nil
}
