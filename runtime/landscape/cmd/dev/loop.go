package main

import (
	"context"
	"slices"
	"time"

	"github.com/spr/spr/runtime/internal/status/text"
)

// maxBuilds is how many builds in a row may be overtaken.
const maxBuilds = 5

// loop turns saves into a running provider. Nothing that goes wrong in it ends `make dev`.
type loop struct {
	// binary is what `make build` writes.
	binary      string
	stirred     <-chan struct{}
	builder     *builder
	supervisor  *supervisor
	applyConfig func(context.Context) error
	out         *console

	// configChanged stays true until the sample is applied.
	configChanged bool
}

func (l *loop) run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-l.stirred:
			l.reload(ctx)
		case <-l.supervisor.ended():
			l.supervisor.revive(ctx)
		}
	}
}

func (l *loop) reload(ctx context.Context) {
	began, changed := time.Now(), l.builder.changes()
	if len(changed) == 0 {
		return
	}
	// A build that overlapped with a save may have only half of the edit, so it is not run.
	var err error
	for builds := 0; len(changed) > 0 && ctx.Err() == nil; builds, changed = builds+1, l.builder.changes() {
		if builds == maxBuilds {
			l.out.say("Going on without the latest change to %s, which the build itself may write. If that was a save, save again", text.List(changed, 3))
			break
		}
		l.out.say("Building, for %s", text.List(changed, 3))
		l.configChanged = l.configChanged || slices.Contains(changed, samplesDir+"/"+configSample)
		err = l.builder.build(ctx)
	}
	restarted := false
	if err == nil && ctx.Err() == nil {
		restarted, err = l.supervisor.replace(ctx, l.binary)
	}
	switch {
	case ctx.Err() != nil:
		return
	case err != nil:
		l.out.say("Error: %v", err)
		l.supervisor.sayWhatRuns()
		return
	case restarted:
		l.out.say("The new build is running, after %.1fs", time.Since(began).Seconds())
	default:
		l.out.say("The build is the same as the one that is running")
	}
	if l.configChanged {
		l.reapplyConfig(ctx)
	}
}

func (l *loop) reapplyConfig(ctx context.Context) {
	if err := l.applyConfig(ctx); err != nil {
		l.out.say("Error: %v", err)
		return
	}
	l.configChanged = false
	l.out.say("Applied %s/%s", samplesDir, configSample)
}
