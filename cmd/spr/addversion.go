package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spr/spr/cmd/spr/internal/addversion"
	"github.com/spr/spr/cmd/spr/internal/lock"
	"github.com/spr/spr/cmd/spr/internal/project"
)

type addVersionOptions struct {
	sourceFlags
	dir, from   string
	dryRun, all bool
}

func newAddVersionCommand() *cobra.Command {
	var o addVersionOptions
	cmd := &cobra.Command{
		Use:   "add-version VERSION",
		Short: "Add a version of the service, and say what changing to it would do",
		Long: `Add a version of the service to a project, and update the samples.

It says what a tenant's change to that version would do: the removed kinds and fields,
the objects that are replaced, refused or pruned, the claims that are retained, and
the hooks that run.

VERSION is what tenants put in spec.version. --manifests and --chart take what they do
for "spr init". It needs no cluster, and on any error it changes nothing.`,
		Example: `  spr add-version 2.9.0 --manifests install.yaml
  spr add-version 2.9.0 --manifests install.yaml --from 2.7.0 --dry-run

  # With the values of the version before it
  spr add-version 1.21 --chart oci://example.com/charts/cert-manager:v1.21.0`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("add-version takes one VERSION and got %d, as in: spr add-version 2.0.0 --manifests install.yaml", len(args))
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(refuseEmpty(cmd.Flags()), o.refuseConflicts()); err != nil {
				return err
			}
			return o.run(cmd, args[0])
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	o.register(cmd, "", " (default: those of --from)")
	flags.StringVar(&o.from, "from", "", "version to compare with (default: the one before VERSION)")
	flags.StringVar(&o.dir, "dir", ".", "the project's folder")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the report and the samples' diff, and change nothing")
	flags.BoolVar(&o.all, "all", false, "cut no list in the report short")
	cobra.CheckErr(errors.Join(cmd.MarkFlagDirname("dir"), cmd.RegisterFlagCompletionFunc("from", cobra.NoFileCompletions)))
	return cmd
}

func (o addVersionOptions) run(cmd *cobra.Command, version string) error {
	if !o.dryRun {
		held, err := lock.Project(o.dir)
		if err != nil {
			return err
		}
		defer held.Close()
	}
	plan, err := addversion.Prepare(cmd.Context(), addversion.Request{
		Dir: o.dir, Version: version, From: o.from, Manifests: o.manifests, Chart: o.chart, Values: o.values, SkipSchema: o.skipSchema, Stdin: cmd.InOrStdin(),
	})
	if err != nil {
		return err
	}
	verb, last := "Would add", string(plan.Samples.Diff(func(string) bool { return true }))
	if !o.dryRun {
		if err := plan.Apply(); err != nil {
			return err
		}
		verb, last = "Added", nextIn(o.dir)+"  make plan   # what the samples would install\n  make test   # go through the versions, on real API servers\n"
	}
	var added strings.Builder
	fmt.Fprintf(&added, "%s version %s:\n", verb, version)
	for _, e := range plan.Entries {
		fmt.Fprintf(&added, "  %-34s  %s\n", e.Path, e.What)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), paragraphs(added.String()+fetched(plan.Service), o.report(plan), warnings(plan.Judged), cautions(plan), last))
	return err
}

func (o addVersionOptions) report(plan *addversion.Plan) string {
	if plan.Uncompared != nil {
		return fmt.Sprintf("Warning: nothing was compared, as version %s cannot be read:\n  %v\n", plan.From, plan.Uncompared)
	}
	return plan.Forecast.Text(plan.From, plan.Version, o.all)
}

func cautions(plan *addversion.Plan) string {
	var out strings.Builder
	if plan.Unordered != "" {
		fmt.Fprintf(&out, "Warning: the sample service is left as it is, as\n  %s.\nMend that, and then set spec.version to %q in config/samples/service.yaml.\n", plan.Unordered, plan.Version)
	}
	if plan.Runtime != project.Version {
		fmt.Fprintf(&out, "Warning: the report is for the runtime of spr %s, and the project has that of\n%s. Run `spr upgrade` with the later of the two.\n", project.Version, plan.Runtime)
	}
	return out.String()
}
