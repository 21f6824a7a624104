// Package upgrade brings a generated project to the templates and the runtime of
// this version of spr.
//
// An upgrade can be cut off between any two changes. Each file is written just before
// its merge base, and the state last, so the next run finds what is left to do.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
)

// Outcome is what an upgrade does with one file.
type Outcome string

// The outcomes.
const (
	Updated  Outcome = "Updated"
	Added    Outcome = "Added"
	Removed  Outcome = "Removed"
	Merged   Outcome = "Merged"
	Kept     Outcome = "Kept"
	Conflict Outcome = "In conflict"
)

// Entry is one line of the report.
type Entry struct {
	Outcome      Outcome
	Path, Reason string
}

// Plan is a prepared upgrade. Nothing has been written yet.
type Plan struct {
	// From is the version that the project has.
	From    string
	Changes edit.Changes
	// Entries are about the author's files. RuntimeFiles counts the changes to the copy of the runtime.
	Entries      []Entry
	RuntimeFiles int
	// Additions are lines that say what the author should add to API types that they have edited.
	Additions []string
	// Tidy and Generate are set if `go mod tidy` or `make generate` must run afterwards.
	Tidy, Generate bool

	dir string
}

// Prepare plans the upgrade of the project in dir, and writes nothing.
func Prepare(ctx context.Context, dir string) (*Plan, error) {
	stateFile, state, err := readState(dir)
	if err != nil {
		return nil, err
	}
	goMod, err := edit.Read(dir, "go.mod")
	if err != nil {
		return nil, err
	} else if !goMod.Exists {
		return nil, errors.New("the project has no go.mod; restore it from version control")
	}
	ours, err := modfile.Parse("go.mod", goMod.Text, nil)
	if err != nil {
		return nil, err
	}
	if ours.Module != nil {
		state.Answers.Module = ours.Module.Mod.Path // The author may have renamed it.
	}
	next, err := scaffold.Generate(state.Answers)
	if err != nil {
		return nil, err
	}

	p := &Plan{From: state.Version, dir: dir}
	bases, err := p.readBases()
	if err == nil {
		err = p.refuseConflicts(bases)
	}
	if err == nil {
		err = p.swapRuntime(state, next.Runtime, ours)
	}
	if err == nil {
		err = p.upgradeModule(goMod, ours, bases, next)
	}
	if err == nil {
		err = p.upgradeFiles(ctx, bases, next.Files)
	}
	if err != nil {
		return nil, err
	}
	nextState, err := next.State()
	p.Changes.Write(stateFile, nextState.Data)
	return p, err
}

func readState(dir string) (edit.File, scaffold.State, error) {
	file, state, err := scaffold.ReadState(dir)
	if err != nil {
		return file, state, err
	} else if !file.Exists {
		return file, state, fmt.Errorf("%s has no %s, so spr did not generate it; for a provider made from the upstream template, see `spr migrate --help`", dir, scaffold.StateFile)
	}
	if semver.Compare(state.Version, project.Version) > 0 {
		return file, state, fmt.Errorf("the project is from spr %s, and this is %s; an upgrade does not go backwards, so install a later spr", state.Version, project.Version)
	}
	return file, state, state.Check()
}

// bases are the merge bases, by the path of their file.
type bases map[string]edit.File

func (b bases) of(name string) edit.File {
	if base, ok := b[name]; ok {
		return base
	}
	return edit.File{Path: scaffold.BasePath(name)}
}

func (p *Plan) readBases() (bases, error) {
	found := bases{}
	err := fs.WalkDir(os.DirFS(p.dir), scaffold.BaseDir, func(name string, _ fs.DirEntry, err error) error {
		if file, ok := strings.CutSuffix(strings.TrimPrefix(name, scaffold.BaseDir+"/"), scaffold.BaseSuffix); ok && err == nil {
			found[file], err = edit.Read(p.dir, name)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || err == nil && !found["go.mod"].Exists {
		return nil, fmt.Errorf("%s is missing or incomplete, so your edits cannot be told from the templates; restore it from version control", scaffold.BaseDir)
	}
	return found, err
}

func (p *Plan) note(outcome Outcome, path, reason string) {
	p.Entries = append(p.Entries, Entry{outcome, path, reason})
}

// Conflicts reports whether a file is left with conflict markers.
func (p *Plan) Conflicts() bool {
	return slices.ContainsFunc(p.Entries, func(e Entry) bool { return e.Outcome == Conflict })
}
