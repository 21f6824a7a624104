package scaffold

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/spr/spr/cmd/spr/internal/project"
)

const (
	// StateDir records how a project was generated.
	StateDir    = ".spr"
	stateFormat = 1
)

// state is .spr/project.yaml.
type state struct {
	Format  int             `json:"format"`
	Version string          `json:"version"`
	Answers project.Answers `json:"answers"`
	// Runtime holds the SHA-256 of each file in the copy of the runtime, taken with
	// LF line ends, by path. It shows whether the copy was edited.
	Runtime map[string]string `json:"runtime,omitempty"`
}

// stateFiles returns the answers, and each rendered file that an author may edit,
// as the base for a later merge. The suffix .base keeps tools from reading those.
func stateFiles(answers project.Answers, rendered, runtimeFiles []File) ([]File, error) {
	s := state{Format: stateFormat, Version: project.Version, Answers: answers, Runtime: map[string]string{}}
	for _, file := range runtimeFiles {
		content := bytes.ReplaceAll(file.Data, []byte("\r\n"), []byte("\n"))
		s.Runtime[strings.TrimPrefix(file.Path, RuntimeDir+"/")] = fmt.Sprintf("%x", sha256.Sum256(content))
	}
	data, err := yaml.Marshal(s)
	if err != nil {
		return nil, err
	}
	files := []File{{Path: path.Join(StateDir, "project.yaml"), Data: append([]byte("# Written by spr. Commit this folder, and do not edit it.\n"), data...)}}
	for _, file := range rendered {
		if !derived(file.Path) {
			files = append(files, File{Path: path.Join(StateDir, "base", file.Path+".base"), Data: file.Data})
		}
	}
	return files, nil
}

// derived reports whether a tool writes the file, so that it is never merged.
func derived(name string) bool {
	return name == "go.sum" || path.Dir(name) == "config/crd" || strings.HasPrefix(path.Base(name), "zz_generated")
}
