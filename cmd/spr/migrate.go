package main

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/spr/spr/cmd/spr/internal/lock"
	"github.com/spr/spr/cmd/spr/internal/migrate"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
	"github.com/spr/spr/runtime/guard"
)

type migrateOptions struct {
	dir    string
	guards []string
	dryRun bool
}

func newMigrateCommand() *cobra.Command {
	var o migrateOptions
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Move a provider made from the upstream template onto spr",
		Long: `Move a provider that was made from openmcp-project/service-provider-template onto
the spr runtime, in place.

Your API types, CreateOrUpdate, Delete and build system stay, and so do the names of
live requests. main.go is replaced. What cannot be carried over is listed with file and
line, and each changed file is kept under ` + migrate.OriginalDir + `. It needs no network, and
leaves a project that it does not recognise untouched.`,
		Example: `  spr migrate --guard velero.io --dry-run   # show the diff
  spr migrate --guard source.toolkit.fluxcd.io --guard helm.toolkit.fluxcd.io/HelmRelease`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd.Flags()); err != nil {
				return err
			}
			return o.run(cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.guards, "guard", nil, "`GROUP[/KIND]` whose objects in a ControlPlane block deletion; repeat it for more")
	flags.StringVar(&o.dir, "dir", ".", "the provider's folder")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the diff, and change nothing")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("guard", cobra.NoFileCompletions))
	return cmd
}

var guardedKind = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

func parseGuards(values []string) ([]guard.Match, error) {
	var matches []guard.Match
	for _, value := range values {
		group, kind, hasKind := strings.Cut(value, "/")
		if hasKind && !guardedKind.MatchString(kind) || (group != "" || !hasKind) && len(validation.IsDNS1123Subdomain(group)) > 0 {
			return nil, fmt.Errorf("--guard %q is not valid: give one API group with no version, and optionally a kind as a manifest spells it, as in velero.io or velero.io/Backup", value)
		}
		if match := (guard.Match{Group: group, Kind: kind}); !slices.Contains(matches, match) {
			matches = append(matches, match)
		}
	}
	return matches, nil
}

func (o migrateOptions) run(out io.Writer) error {
	guarded, err := parseGuards(o.guards)
	if err != nil {
		return err
	}
	if !o.dryRun {
		held, err := lock.Project(o.dir)
		if err != nil {
			return err
		}
		defer held.Close()
	}
	plan, err := migrate.Prepare(o.dir, guarded)
	if err != nil {
		return err
	}
	authors := func(path string) bool {
		return !strings.HasPrefix(path, scaffold.StateDir+"/") && !strings.HasPrefix(path, scaffold.RuntimeDir+"/")
	}
	verb := "Migrated"
	if o.dryRun {
		verb = "Would migrate"
		fmt.Fprintf(out, "%s\n", plan.Changes.Diff(func(path string) bool { return authors(path) && path != "go.sum" }))
	} else if err := plan.Changes.Apply(o.dir); err != nil {
		return err
	}

	var files []string
	for _, file := range plan.Changes.Files() {
		if authors(file.Path) {
			files = append(files, file.Path)
		}
	}
	slices.Sort(files)
	steps := plan.Steps
	if len(guarded) == 0 {
		steps = append(steps, "Say what blocks deletion: fill in Guard in "+plan.Main+". The provider refuses to start until then")
	}
	steps = append(steps, "Run `go mod tidy`, your generator and your tests", "Commit "+scaffold.RuntimeDir+" and "+scaffold.StateDir+"; "+migrate.OriginalDir+" can go once you have read the diff")
	_, err = fmt.Fprint(out, verb, " the provider to the runtime in ", scaffold.RuntimeDir, ".\n",
		section("Changed, added or removed", files),
		section("Live names, which stay as they are", plan.Names),
		section("Deletion will wait while the ControlPlane has any of these", lines(guarded)),
		section("Not carried over (the lines are those of the originals)", lines(plan.Dropped)),
		section("Still from the upstream modules, for you to replace", lines(plan.Remaining)),
		section("Warning: Delete can return success here without having deleted", lines(plan.Swallowed)),
		section("Next", steps))
	return err
}

func lines[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}
