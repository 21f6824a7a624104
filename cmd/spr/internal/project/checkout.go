package project

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"
)

// RuntimePath checks that checkout holds the runtime's module, and returns the path
// by which the go.mod in dir reaches it. That is relative if checkout is, so that
// both can move together.
func RuntimePath(dir, checkout string) (string, error) {
	data, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	if err != nil {
		return "", fmt.Errorf("--runtime-dir must be a checkout of spr: %w", err)
	}
	if found := modfile.ModulePath(data); found != Runtime {
		return "", fmt.Errorf("--runtime-dir must be a checkout of spr, but %s holds the module %q", checkout, found)
	}
	if filepath.IsAbs(checkout) {
		return filepath.ToSlash(checkout), nil
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	checkout, err = filepath.Abs(checkout)
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(dir, checkout)
	relative = filepath.ToSlash(relative)
	if !modfile.IsDirectoryPath(relative) {
		relative = "./" + relative
	}
	return relative, err
}
