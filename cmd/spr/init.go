package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
	"github.com/spr/spr/runtime/manifest"
)

type initOptions struct {
	sourceFlags
	answers         project.Answers
	dir, runtimeDir string
	dryRun          bool
}

func newInitCommand() *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init NAME",
		Short: "Generate a provider",
		Long: fmt.Sprintf(`Generate a finished provider: it builds, and passes its tests, as it is.

NAME is the name of the ServiceProvider. Less a "service-provider-" prefix, it also
gives the kind and the API group.

The service is manifests, a kustomization or a Helm chart, up to %d MiB and %d objects.
Objects of every CRD in it block the deletion of the service.

init needs the network only for an address that you, the chart or the kustomization
give, and pulls from a registry with your "helm registry login". It runs no other
program but git, for a kustomization's remote base. It overwrites nothing, and on
any error it writes nothing.`, manifest.MaxSize>>20, manifest.MaxObjects),
		Example: `  # A provider for a small sample service
  spr init my-provider

  # A provider for Flux
  spr init flux --manifests install.yaml --service-version 2.8.5

  # From a kustomization
  spr init metallb --manifests ./config/native

  # For a chart that is built into the provider, with its pods on a workload cluster
  spr init flux --chart ./flux2 --workload

  # For a chart that the provider pulls
  spr init cert-manager --chart oci://example.com/charts/cert-manager:v1.20.0 --values values.yaml

  # Into a repository that you have just cloned
  spr init service-provider-dns --dir . --kind DNS --module github.com/acme/service-provider-dns`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("init takes one NAME and got %d, as in: spr init my-provider", len(args))
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.answers.Name = args[0]
			if err := cmp.Or(refuseEmpty(cmd.Flags()), o.refuseConflicts()); err != nil {
				return err
			}
			return o.run(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	o.register(cmd, " (default: a sample service)", "")
	flags.BoolVar(&o.answers.Workload, "workload", false, "run the service's pods on a workload cluster, not in the ControlPlane")
	flags.StringVar(&o.answers.ServiceVersion, "service-version", "", "version that tenants order (default: the chart's, else v1)")
	flags.StringVar(&o.answers.Namespace, "namespace", "", "namespace for objects that name none (default: the manifests' own, else NAME-system)")
	flags.StringVar(&o.dir, "dir", "", "folder to write to (default: ./NAME)")
	flags.StringVar(&o.answers.Module, "module", "", "Go module path (default: example.com/NAME)")
	flags.StringVar(&o.answers.Kind, "kind", "", "kind of the object that orders the service (default: from NAME)")
	flags.StringVar(&o.answers.Plural, "plural", "", "plural of that kind (default: from the kind)")
	flags.StringVar(&o.answers.Group, "group", "", "API group (default: NAME.services.open-control-plane.io)")
	flags.StringVar(&o.runtimeDir, "runtime-dir", "", "checkout of spr to build against (default: a copy in "+scaffold.RuntimeDir+")")
	flags.BoolVar(&o.dryRun, "dry-run", false, "check everything and list the files, but write nothing")

	cobra.CheckErr(errors.Join(cmd.MarkFlagDirname("dir"), cmd.MarkFlagDirname("runtime-dir")))
	for _, name := range []string{"service-version", "namespace", "module", "kind", "plural", "group"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions))
	}
	return cmd
}

// refuseEmpty catches an unset shell variable, which would silently mean the default.
func refuseEmpty(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = errors.Join(err, fmt.Errorf("--%s is empty; give it a value or leave it out", flag.Name))
		}
	})
	return err
}

// readService reads the service, and fills in the answers that follow from it.
func (o initOptions) readService(ctx context.Context, in io.Reader) (project.Answers, project.Service, error) {
	if o.chart != "" {
		values, err := project.ReadValues(o.values)
		if err != nil {
			return o.answers, project.Service{}, err
		}
		return project.ReadChart(ctx, o.answers, o.chart, project.Chart{Values: values, SkipSchemaValidation: o.skipSchema})
	}
	service, err := project.SampleService()
	o.answers.Sample = o.manifests == ""
	if !o.answers.Sample {
		service, err = project.ReadService(ctx, o.manifests, in)
	}
	if err != nil {
		return o.answers, service, err
	}
	o.answers.Namespace = cmp.Or(o.answers.Namespace, service.Namespace())
	answers, err := o.answers.Complete()
	return answers, service, err
}

func (o initOptions) run(ctx context.Context, in io.Reader, out io.Writer) error {
	answers, service, err := o.readService(ctx, in)
	if err != nil {
		return err
	}
	for _, kind := range service.Kinds() {
		answers.Blocking = append(answers.Blocking, kind.String())
	}
	answers.Tested = service.MainKind()
	dir := cmp.Or(o.dir, answers.Name)
	if o.runtimeDir != "" {
		answers.RuntimeDir, err = project.RuntimePath(dir, o.runtimeDir)
		if err != nil {
			return err
		}
	}

	judged, err := service.Judge(ctx, answers)
	if err != nil {
		return err
	}

	files, err := scaffold.Render(answers, service)
	if err != nil {
		return err
	}
	files, kept, err := scaffold.Fit(dir, files)
	if err != nil {
		return err
	}
	if !o.dryRun {
		if err := scaffold.Write(dir, files); err != nil {
			return err
		}
	}
	_, err = io.WriteString(out, summary{dir: dir, answers: answers, service: service, files: files, kept: kept, judged: judged, dryRun: o.dryRun}.String())
	return err
}
