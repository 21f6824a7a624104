package main

import (
	"errors"

	"github.com/spf13/cobra"
)

// sourceFlags say where one version of a service comes from.
type sourceFlags struct {
	manifests, chart, values string
	skipSchema               bool
}

// register adds the flags. noManifests and noValues describe the defaults in the help text.
func (o *sourceFlags) register(cmd *cobra.Command, noManifests, noValues string) {
	flags := cmd.Flags()
	flags.StringVar(&o.manifests, "manifests", "", "the service's manifests: a file, a folder, a kustomization, an https:// address, or -"+noManifests)
	flags.StringVar(&o.chart, "chart", "", "the service's Helm chart: a folder, a .tgz file, or oci:// or https://HOST/PATH/NAME[:VERSION]")
	flags.StringVar(&o.values, "values", "", "file with values for that chart, which go into the ProviderConfig sample"+noValues)
	flags.BoolVar(&o.skipSchema, "skip-schema-validation", false, "do not check the values against that chart's schema, here or in the provider")
	cobra.CheckErr(errors.Join(cmd.MarkFlagFilename("manifests", "yaml", "yml", "json"), cmd.MarkFlagFilename("values", "yaml", "yml", "json"), cmd.MarkFlagFilename("chart", "tgz")))
}

func (o sourceFlags) refuseConflicts() error {
	switch {
	case o.manifests != "" && o.chart != "":
		return errors.New("give --manifests or --chart, not both; Plan can add more objects later")
	case o.values != "" && o.chart == "":
		return errors.New("--values needs --chart")
	case o.skipSchema && o.chart == "":
		return errors.New("--skip-schema-validation needs --chart")
	default:
		return nil
	}
}
