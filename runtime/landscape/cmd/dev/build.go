package main

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
)

// builder runs the project's own Make targets for what has changed.
type builder struct {
	read func() sources
	// seen are the sources that the latest build began with.
	seen sources
	// apiChanged stays true until `make generate` succeeds.
	apiChanged bool
}

// changes names the files that have changed since the last call, except the files that a build wrote.
func (b *builder) changes() []string {
	now := b.read()
	changed := b.seen.changedIn(now)
	b.seen = now
	b.apiChanged = b.apiChanged || slices.ContainsFunc(changed, func(name string) bool { return covers("api", name) })
	return changed
}

func (b *builder) build(ctx context.Context) error {
	if b.apiChanged {
		err := runMake(ctx, "generate")
		b.overlook(func(name string, file source) bool { return file.generated || covers("config/crd", name) })
		if err != nil {
			return err
		}
		b.apiChanged = false
	}
	err := runMake(ctx, "build")
	b.overlook(func(_ string, file source) bool { return file.generated })
	return err
}

// overlook takes a target's output as seen. Any other file that was saved meanwhile remains a change.
func (b *builder) overlook(isOutput func(string, source) bool) {
	maps.DeleteFunc(b.seen, isOutput)
	for name, file := range b.read() {
		if isOutput(name, file) {
			b.seen[name] = file
		}
	}
}

func runMake(ctx context.Context, target string) error {
	cmd := exec.CommandContext(ctx, "make", "--silent", "--no-print-directory", target)
	cmd.WaitDelay = stopTimeout
	cancelWithChildren(cmd)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("`make %s` failed (%w):\n%s", target, err, strings.TrimSpace(string(output)))
	}
	return nil
}
