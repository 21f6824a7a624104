package edit

import (
	"go/version"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/spr/spr/templates"
)

// Raise raises the requirements in ours to those in next, wherever next differs from base. It never lowers or removes one.
func Raise(ours, base, next *modfile.File) error {
	if ours.Go == nil || version.Compare("go"+ours.Go.Version, "go"+next.Go.Version) < 0 {
		if err := ours.AddGoStmt(next.Go.Version); err != nil {
			return err
		}
	}
	var requires []*modfile.Require
	for _, r := range ours.Require {
		requires = append(requires, &modfile.Require{Mod: r.Mod, Indirect: r.Indirect})
	}
	changed := false
	for _, want := range next.Require {
		i := slices.IndexFunc(requires, func(r *modfile.Require) bool { return r.Mod.Path == want.Mod.Path })
		switch {
		case slices.ContainsFunc(base.Require, func(r *modfile.Require) bool { return r.Mod == want.Mod }):
		case i < 0:
			requires, changed = append(requires, &modfile.Require{Mod: want.Mod, Indirect: want.Indirect}), true
		case semver.Compare(requires[i].Mod.Version, want.Mod.Version) < 0:
			requires[i].Mod.Version, changed = want.Mod.Version, true
		}
	}
	// The go command refuses a go.mod that lists a module below what another one requires.
	for line := range strings.Lines(templates.Selected) {
		path, selected, _ := strings.Cut(strings.TrimSpace(line), " ")
		for _, r := range requires {
			if r.Mod.Path == path && semver.Compare(r.Mod.Version, selected) < 0 {
				r.Mod.Version, changed = selected, true
			}
		}
	}
	if changed {
		ours.SetRequireSeparateIndirect(requires)
	}
	ours.Cleanup()
	return nil
}

// MergeSums returns the lines of two go.sum files, in the go command's order.
func MergeSums(ours, next []byte) []byte {
	var sums []module.Version
	for line := range strings.Lines(string(ours) + "\n" + string(next)) {
		if path, rest, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			sums = append(sums, module.Version{Path: path, Version: rest})
		}
	}
	// module.Sort treats what follows a slash as a file name, as in v1.0.0/go.mod.
	for i := range sums {
		sums[i].Version = strings.Replace(sums[i].Version, " ", "/ ", 1)
	}
	module.Sort(sums)
	var out []byte
	for _, sum := range slices.Compact(sums) {
		out = append(out, sum.Path+" "+strings.Replace(sum.Version, "/ ", " ", 1)+"\n"...)
	}
	return out
}
