// Package migrate moves a provider that was made from the upstream
// service-provider-template onto the runtime. It works on syntax trees in memory, and
// needs neither the network nor the project's dependencies.
package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"go/format"
	"maps"
	"path"
	"slices"
	"text/template"

	"golang.org/x/mod/modfile"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/templates"
)

// OriginalDir keeps every file that a migration changed or removed, with the suffix .orig.
const OriginalDir = scaffold.StateDir + "/original"

// Note is something for the author to look at.
type Note struct{ At, Text string }

func (n Note) String() string { return n.At + ": " + n.Text }

// Plan is a prepared migration. Nothing has been written yet.
type Plan struct {
	Changes edit.Changes
	// Main is the path of the new main.go, and Names are the live names in it, as Go code.
	Main  string
	Names []string
	// Dropped is what was not carried over, by its line in the original.
	Dropped []Note
	// Remaining lists the code that still needs the upstream modules. Swallowed lists where Delete can succeed without
	// having deleted anything. Both use the new line numbers.
	Remaining, Swallowed []Note
	// Steps are for the author to take.
	Steps []string
}

// migration holds the state of Prepare.
type migration struct {
	*module
	Plan
	guarded    []guard.Match
	reconciler reconciler
	copied     *pkg
	// others are the changes to the author's files that are not Go.
	others edit.Changes
}

func (p *Plan) drop(at, format string, args ...any) {
	if note := (Note{at, fmt.Sprintf(format, args...)}); !slices.Contains(p.Dropped, note) {
		p.Dropped = append(p.Dropped, note)
	}
}

func unrecognised(format string, args ...any) error {
	return fmt.Errorf("nothing was changed, because this is not a provider that spr can migrate: %s.\n"+
		"Any controller can use the package %s alone; `go doc` on it has an example", fmt.Sprintf(format, args...), guardPkg)
}

func inTheWay(name string) error {
	return fmt.Errorf("nothing was changed, because %s is in the way; move it", name)
}

// Prepare plans the migration of the provider in dir, and writes nothing. guarded may be empty.
func Prepare(dir string, guarded []guard.Match) (*Plan, error) {
	switch probe := (&module{dir: dir}); {
	case probe.has(scaffold.StateFile):
		return nil, errors.New("this project is on spr already; `spr upgrade` brings it up to date")
	case probe.has(OriginalDir):
		return nil, fmt.Errorf("an earlier migration was cut off; restore the project from version control or from %s, remove %s and %s, and try again",
			OriginalDir, scaffold.StateDir, scaffold.RuntimeDir)
	}
	m, err := load(dir)
	if err != nil {
		return nil, err
	}
	g := &migration{module: m, guarded: guarded, copied: findCopiedRuntime(m)}
	g.reconciler, err = findReconciler(m)
	if err != nil {
		return nil, err
	}
	w, err := readWiring(m, g.reconciler)
	if err != nil {
		return nil, err
	}
	g.Main, g.Names = w.file.path(), w.names()
	unfilled, err := g.rewriteMain(w)
	if err != nil {
		return nil, err
	}
	for _, step := range []func() error{
		func() error { return detachReconciler(g.reconciler, &g.Plan, unfilled) },
		func() error { return extendAPI(m, g.reconciler, &g.Plan, &g.others, w.crds) },
		func() error { return trimCopiedRuntime(m, g.copied, &g.Plan) },
		func() error { return replaceUpstream(m) },
		g.formatFiles, g.collectChanges,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	listUpstream(m, &g.Plan)
	warnOfSwallowedErrors(g.reconciler, &g.Plan)
	return &g.Plan, g.listBuildSteps()
}

func (w *wiring) names() []string {
	names := []string{"onboarding requests: " + w.file.source(w.onboardingController), "tenants' requests: " + w.file.source(w.tenantController)}
	if w.configName != nil {
		names = append(names, "ProviderConfig: "+w.file.source(w.configName))
	}
	return names
}

func render[T any](name string, data T) ([]byte, error) {
	tmpl, err := template.ParseFS(templates.Files, "migration/"+name)
	var out bytes.Buffer
	if err == nil {
		err = tmpl.Execute(&out, data)
	}
	return out.Bytes(), err
}

// formatFiles formats the files that have changed.
func (g *migration) formatFiles() error {
	for _, f := range g.files() {
		if f.original.Is(f.text) {
			continue
		}
		if err := f.dropUnusedImports(); err != nil {
			return err
		}
		text, err := format.Source(f.text)
		if err == nil {
			err = f.parse(text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// collectChanges puts the copies of the originals first and the state last.
func (g *migration) collectChanges() error {
	r, err := scaffold.Generate(project.Answers{Name: path.Base(g.path), Module: g.path, Migrated: true})
	if err != nil {
		return err
	}
	changes := g.others
	for _, importPath := range slices.Sorted(maps.Keys(g.packages)) {
		for _, f := range g.packages[importPath].files {
			if f.removed {
				changes.Remove(f.original)
			} else {
				changes.Write(f.original, f.text)
			}
		}
	}
	goSum, err := edit.Read(g.dir, "go.sum")
	if err != nil {
		return err
	}
	goMod, err := g.requireRuntime(r.File("go.mod"))
	if err != nil {
		return err
	}
	changes.Write(goSum, edit.MergeSums(goSum.Text, r.File("go.sum")))
	changes.Write(g.goMod, goMod)

	for _, before := range changes.Files() {
		if before.Exists {
			g.Changes.Write(edit.File{Path: path.Join(OriginalDir, before.Path+".orig")}, before.Text)
		}
	}
	g.Changes = append(g.Changes, changes...)
	state, err := r.State()
	if err != nil {
		return err
	}
	for _, file := range slices.Concat(r.Files, r.Runtime, r.Bases(), []scaffold.File{state}) {
		if file.Path == "go.mod" || file.Path == "go.sum" || file.Optional && g.has(file.Path) {
			continue
		} else if g.has(file.Path) {
			return inTheWay(file.Path)
		}
		g.Changes.Write(edit.File{Path: file.Path}, file.Data)
	}
	return nil
}

// requireRuntime returns go.mod with the runtime, and without the upstream modules that nothing imports.
func (g *migration) requireRuntime(generated []byte) ([]byte, error) {
	next, err := modfile.Parse("go.mod", generated, nil)
	if err != nil {
		return nil, err
	}
	for _, r := range slices.Clone(g.mod.Require) {
		imported := slices.ContainsFunc(g.files(), func(f *file) bool {
			return slices.ContainsFunc(f.usedImports(), func(importPath string) bool { return under(importPath, r.Mod.Path) })
		})
		if isUpstream(r.Mod.Path) && !imported {
			err = errors.Join(err, g.mod.DropRequire(r.Mod.Path))
		}
	}
	g.mod.Cleanup()
	if err := errors.Join(err, g.mod.AddReplace(project.Runtime, "", "./"+scaffold.RuntimeDir, ""), edit.Raise(g.mod, &modfile.File{}, next)); err != nil {
		return nil, err
	}
	return g.mod.Format()
}

// listBuildSteps lists the changes that the author must make to their own build.
func (g *migration) listBuildSteps() error {
	dockerfile, err := edit.Read(g.dir, "Dockerfile")
	if before, _, found := bytes.Cut(dockerfile.Text, []byte("go mod download")); found {
		g.Steps = append(g.Steps, fmt.Sprintf("Copy third_party/ into the image before Dockerfile:%d downloads the modules", bytes.Count(before, []byte("\n"))+1))
	}
	if g.has("vendor/modules.txt") {
		g.Steps = append(g.Steps, "Run `go mod vendor`")
	}
	return err
}
