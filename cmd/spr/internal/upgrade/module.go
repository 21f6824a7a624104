package upgrade

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
)

// swapRuntime replaces the project's copy of the runtime, if it still builds with one.
func (p *Plan) swapRuntime(state scaffold.State, next []scaffold.File, ours *modfile.File) error {
	if !slices.ContainsFunc(ours.Replace, func(r *modfile.Replace) bool {
		return r.Old.Path == project.Runtime && path.Clean(r.New.Path) == scaffold.RuntimeDir
	}) {
		p.note(Kept, project.Runtime, "go.mod does not take it from "+scaffold.RuntimeDir+", so move it to "+project.Version+" yourself")
		return nil
	}
	wanted := map[string][]byte{}
	for name := range state.Runtime {
		wanted[name] = nil
	}
	for _, file := range next {
		wanted[strings.TrimPrefix(file.Path, scaffold.RuntimeDir+"/")] = file.Data
	}

	var edited []string
	before := len(p.Changes)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		file, err := edit.Read(p.dir, path.Join(scaffold.RuntimeDir, name))
		switch {
		case err != nil:
			return err
		case file.Exists && !file.Is(wanted[name]) && scaffold.Checksum(file.Text) != state.Runtime[name]:
			edited = append(edited, file.Path)
		case wanted[name] == nil:
			p.Changes.Remove(file)
		default:
			p.Changes.Write(file, wanted[name])
		}
	}
	if len(edited) > 0 {
		return fmt.Errorf("nothing was changed, because an upgrade would discard your edits in:\n  %s\nSave what you need, then restore or delete these files", strings.Join(edited, "\n  "))
	}
	p.RuntimeFiles = len(p.Changes) - before
	return nil
}

// upgradeModule edits go.mod as a module file. go.sum comes first, so that no
// interruption leaves a requirement without its checksum.
func (p *Plan) upgradeModule(goMod edit.File, ours *modfile.File, bases bases, rendering scaffold.Rendering) error {
	base, nextMod, nextSum := bases.of("go.mod"), rendering.File("go.mod"), rendering.File("go.sum")
	goSum, err := edit.Read(p.dir, "go.sum")
	if err != nil {
		return err
	}
	outcome := Updated
	if !goMod.Is(base.Text) && !goMod.Is(nextMod) {
		outcome, nextSum = Merged, edit.MergeSums(goSum.Text, nextSum)
		if base.Is(nextMod) {
			return nil
		}
		nextMod, err = mergeModule(ours, base.Text, nextMod, rendering.Answers.Migrated)
		if err != nil {
			return err
		}
		p.Tidy = true
	}
	p.rewrite(outcome, goSum, nextSum)
	p.rewrite(outcome, goMod, nextMod)
	p.Changes.Write(base, rendering.File("go.mod"))
	return nil
}

func (p *Plan) rewrite(outcome Outcome, file edit.File, text []byte) {
	if !file.Is(text) {
		p.Changes.Write(file, text)
		p.note(outcome, file.Path, "")
	}
}

func mergeModule(ours *modfile.File, baseText, nextText []byte, migrated bool) ([]byte, error) {
	base, baseErr := modfile.Parse(scaffold.BasePath("go.mod"), baseText, nil)
	next, nextErr := modfile.Parse("go.mod", nextText, nil)
	if err := errors.Join(baseErr, nextErr); err != nil {
		return nil, err
	}
	for _, tool := range next.Tool {
		// The tools serve the generated Makefile, which a migrated project does not have.
		if !migrated && !slices.ContainsFunc(base.Tool, func(t *modfile.Tool) bool { return t.Path == tool.Path }) {
			if err := ours.AddTool(tool.Path); err != nil {
				return nil, err
			}
		}
	}
	for _, tool := range base.Tool {
		if !slices.ContainsFunc(next.Tool, func(t *modfile.Tool) bool { return t.Path == tool.Path }) {
			if err := ours.DropTool(tool.Path); err != nil {
				return nil, err
			}
		}
	}
	ours.Cleanup()
	if err := edit.Raise(ours, base, next); err != nil {
		return nil, err
	}
	return ours.Format()
}
