package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spr/spr"
	"github.com/spr/spr/cmd/spr/internal/lock"
	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
	"github.com/spr/spr/cmd/spr/internal/upgrade"
)

type upgradeOptions struct {
	dir           string
	dryRun, check bool
}

func newUpgradeCommand() *cobra.Command {
	var o upgradeOptions
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Bring a project to this version's templates and runtime",
		Long: `Bring a generated or migrated project to this version of the templates and the runtime.

Your edits are kept: a file that both sides changed is merged, with conflict markers
if need be. Your API types, Plan and hooks are never merged, and a file that spr did
not generate is never touched. It needs no network and no repository, and git only to merge.`,
		Example: `  spr upgrade --dry-run   # show the diff
  spr upgrade
  spr upgrade --check     # in CI: exit with 1 if there is work`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd.Flags()); err != nil {
				return err
			}
			if !o.dryRun && !o.check {
				held, err := lock.Project(o.dir)
				if err != nil {
					return err
				}
				defer held.Close()
			}
			plan, err := upgrade.Prepare(cmd.Context(), o.dir)
			if err != nil {
				return err
			}
			return o.run(plan, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.dir, "dir", ".", "the project's folder")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the diff, and change nothing")
	flags.BoolVar(&o.check, "check", false, "exit with 1 if there is anything to upgrade, and change nothing")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	return cmd
}

func (o upgradeOptions) run(plan *upgrade.Plan, out io.Writer) error {
	if len(plan.Changes) == 0 {
		fmt.Fprintf(out, "The project is up to date with spr %s.\n", project.Version)
		return nil
	}
	if o.dryRun {
		fmt.Fprintf(out, "%s\n", plan.Changes.Diff(func(path string) bool { return !strings.HasPrefix(path, scaffold.StateDir+"/") }))
	}
	verb := "Would upgrade"
	if !o.dryRun && !o.check {
		if err := plan.Changes.Apply(o.dir); err != nil {
			return err
		}
		verb = "Upgraded"
	}
	if !o.check {
		fmt.Fprint(out, upgrade.ReleaseNotes(spr.Changelog, plan.From, project.Version))
	}
	fmt.Fprintf(out, "%s the project from spr %s to %s.\n%s", verb, plan.From, project.Version, describeUpgrade(plan))
	switch {
	case o.check:
		return errors.New("the project is not up to date; run `spr upgrade`")
	case o.dryRun:
		return nil
	}
	var next []string
	if plan.Tidy {
		next = append(next, "go mod tidy")
	}
	if plan.Generate {
		next = append(next, "make generate")
	}
	fmt.Fprintf(out, "\nNext: %s.\n", strings.Join(append(next, "run your tests"), ", then "))
	if plan.Conflicts() {
		return errors.New("first resolve the conflicts between <<<<<<< and >>>>>>>; the rest of the upgrade is done")
	}
	return nil
}

func describeUpgrade(plan *upgrade.Plan) string {
	var out strings.Builder
	if plan.RuntimeFiles > 0 {
		fmt.Fprintf(&out, "The copy of the runtime in %s/ changes in %d files. Only the files below are yours to review.\n", scaffold.RuntimeDir, plan.RuntimeFiles)
	}
	for _, outcome := range []upgrade.Outcome{upgrade.Updated, upgrade.Added, upgrade.Removed, upgrade.Merged, upgrade.Kept, upgrade.Conflict} {
		var lines []string
		for _, e := range plan.Entries {
			if e.Outcome == outcome {
				lines = append(lines, strings.TrimSuffix(e.Path+": "+e.Reason, ": "))
			}
		}
		out.WriteString(section(string(outcome), lines))
	}
	return out.String() + section("Add to api/v1alpha1/types.go, for the new columns of `kubectl get`", plan.Additions)
}

// section is a heading with its lines, or nothing if there are none.
func section(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n" + heading + ":\n  " + strings.Join(lines, "\n  ") + "\n"
}
