// Command spr generates service providers for OpenControlPlane.
package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/spr/spr/cmd/spr/internal/project"
)

func main() {
	cmd, err := newRootCommand().ExecuteC()
	if err == nil {
		return
	}
	if topic := topicOf(cmd); topic != "" {
		fmt.Fprintf(os.Stderr, "See `spr guide %s`.\n", topic)
	}
	os.Exit(1)
}

// topicOf is the page that helps when a command has failed, if there is one.
func topicOf(cmd *cobra.Command) string {
	switch name := cmd.Name(); {
	case name == "upgrade", name == "migrate":
		return name
	case name == "add-version":
		return "changing"
	case name == "init" && cmd.Flags().Changed("chart"):
		return "charts"
	case name == "init":
		return "reference"
	default:
		return ""
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "spr",
		Short: "Generate service providers for OpenControlPlane",
		Long: `spr generates a service provider for OpenControlPlane: a controller that installs
a service into tenants' ControlPlanes, and will not delete it under its users.`,
		Example: `  spr guide getting-started
  spr init my-provider
  spr init flux --manifests install.yaml --service-version 2.8.5
  spr add-version 2.9.0 --manifests install.yaml --dir flux`,
		SilenceUsage: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(newInitCommand(), newAddVersionCommand(), newUpgradeCommand(), newMigrateCommand(), newGuideCommand(), &cobra.Command{
		Use:               "version",
		Short:             "Print the version of spr",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "spr %s (%s, %s/%s)\n", project.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	})
	return root
}
