package scaffold

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/project"
)

const (
	// StateDir records how a project was generated.
	StateDir = ".spr"
	// StateFile holds the State.
	StateFile = StateDir + "/project.yaml"
	// BaseDir has each file as it was last rendered, with BaseSuffix, which keeps tools from reading it.
	BaseDir, BaseSuffix = StateDir + "/base", ".base"

	stateFormat = 1
)

// State is how a project was last rendered.
type State struct {
	Format  int             `json:"format"`
	Version string          `json:"version"`
	Answers project.Answers `json:"answers"`
	// Runtime holds the Checksum of each file in the copy of the runtime, by its path
	// there. It shows whether the copy was edited.
	Runtime map[string]string `json:"runtime,omitempty"`
}

// ParseState reads a StateFile.
func ParseState(data []byte) (State, error) {
	var s State
	err := yaml.Unmarshal(data, &s)
	switch {
	case s.Format > stateFormat:
		return s, fmt.Errorf("%s has format %d, from spr %s; use that version or a later one", StateFile, s.Format, s.Version)
	case err != nil:
		return s, fmt.Errorf("%s is damaged; restore it from version control: %w", StateFile, err)
	case s.Format != stateFormat || s.Answers.Name == "":
		return s, fmt.Errorf("%s is damaged: it lacks its format or its answers; restore it from version control", StateFile)
	}
	return s, nil
}

// ReadState reads the StateFile of the project in dir. A missing file is not an error.
func ReadState(dir string) (edit.File, State, error) {
	file, err := edit.Read(dir, StateFile)
	if err != nil || !file.Exists {
		return file, State{}, err
	}
	state, err := ParseState(file.Text)
	return file, state, err
}

// Check refuses answers that `spr init` would not have written.
func (s State) Check() error {
	if _, err := s.Answers.Complete(); err != nil && !s.Answers.Migrated {
		return fmt.Errorf("%s is damaged: %w", StateFile, err)
	}
	return nil
}

// Checksum is the SHA-256 of a text, whatever its line ends.
func Checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(edit.Normalize(data))) }

// BasePath is where a file's merge base is.
func BasePath(name string) string { return path.Join(BaseDir, name+BaseSuffix) }

// State returns the StateFile of a project that has just been rendered.
func (r Rendering) State() (File, error) {
	s := State{Format: stateFormat, Version: project.Version, Answers: r.Answers, Runtime: map[string]string{}}
	for _, file := range r.Runtime {
		s.Runtime[strings.TrimPrefix(file.Path, RuntimeDir+"/")] = Checksum(file.Data)
	}
	data, err := yaml.Marshal(s)
	return File{Path: StateFile, Data: append([]byte("# Written by spr. Commit this folder, and do not edit it.\n"), data...)}, err
}

// Bases returns the merge bases. go.sum needs none, since it only gains lines.
func (r Rendering) Bases() []File {
	var bases []File
	for _, file := range r.Files {
		if file.Path != "go.sum" {
			bases = append(bases, File{Path: BasePath(file.Path), Data: file.Data})
		}
	}
	return bases
}
