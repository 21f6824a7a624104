// Command release is `make image` and `make release`. Run it in the provider's folder.
//
//	release image IMAGE
//	release push ARTIFACTS ARCHIVE IMAGE=... SOURCE=... [NAME=value ...]
//
// push pushes the image, and writes the OCM component to the transport archive ARCHIVE. ARTIFACTS is a
// file with the output of the provider's `images --json`. The rest are the variables of component.yaml.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spr/spr/runtime/internal/plan/artifact"
	"github.com/spr/spr/runtime/internal/tooling/component"
	"github.com/spr/spr/runtime/internal/tooling/image"
)

const constructorFile = "component.yaml"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	project := image.Project{Dir: ".", Log: os.Stdout}
	switch {
	case len(args) == 2 && args[0] == "image":
		return project.Local(ctx, args[1])
	case len(args) > 3 && args[0] == "push":
		return push(ctx, project, args[1], args[2], args[3:])
	default:
		return errors.New("usage: release image IMAGE, or release push ARTIFACTS ARCHIVE IMAGE=... SOURCE=... [NAME=value ...]")
	}
}

// push validates its input before it publishes anything. ocm runs last, because it reads the image's digest.
func push(ctx context.Context, project image.Project, artifactsFile, archive string, variables []string) error {
	if err := component.CheckOCM(ctx); err != nil {
		return err
	}
	list, err := readArtifacts(artifactsFile)
	if err != nil {
		return err
	}
	constructor, err := os.ReadFile(constructorFile)
	if err != nil {
		return fmt.Errorf("%w; restore it from .spr/base/component.yaml.base", err)
	}
	source := value(variables, "SOURCE")
	constructor, leftOut, err := component.Complete(constructor, source, list)
	if err != nil {
		return fmt.Errorf("completing %s: %w", constructorFile, err)
	}
	for _, name := range leftOut {
		fmt.Fprintf(project.Log, "The component leaves out %s: example.com has no images.\n", name)
	}
	if err := project.Push(ctx, value(variables, "IMAGE"), source); err != nil {
		return err
	}
	return component.Archive(ctx, archive, project.Dir, constructor, variables, project.Log)
}

func readArtifacts(file string) (list artifact.List, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return list, err
	}
	if err := json.Unmarshal(data, &list); err != nil {
		return list, fmt.Errorf("%s is not what `images --json` prints: %w\nIf Plan prints anything, send that to standard error", file, err)
	}
	return list, nil
}

// value returns the last value given for a variable, as ocm does.
func value(variables []string, name string) (found string) {
	for _, variable := range variables {
		if rest, ok := strings.CutPrefix(variable, name+"="); ok {
			found = rest
		}
	}
	return found
}
