package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	buildsDir = stateDir + "/builds"
	// probation is how long a provider has to run for its end not to count against its build.
	probation = 10 * time.Second
)

// launcher runs the commands of a provider's binary.
type launcher interface {
	// install puts the binary's CRDs into the clusters.
	install(ctx context.Context, binary string) error
	// start returns once the provider serves.
	start(ctx context.Context, binary string) (*process, error)
}

// supervisor keeps the last good build running. It runs copies, which no build overwrites.
type supervisor struct {
	launcher launcher
	out      *console

	// current is the last build that started, and previous the one before it, if there is one.
	current, previous string
	running           *process
}

// replace runs binary, unless that runs already. If it fails, the last good build runs.
func (s *supervisor) replace(ctx context.Context, binary string) (restarted bool, err error) {
	next, err := keepCopy(binary)
	if err != nil || next == s.current && s.running != nil {
		return false, err
	}
	defer s.prune()
	err = s.launcher.install(ctx, next)
	if err == nil {
		s.stop()
		s.running, err = s.launcher.start(ctx, next)
	}
	if err != nil {
		return false, errors.Join(err, s.restore(ctx))
	}
	if next != s.current {
		s.previous, s.current = s.current, next
	}
	return true, nil
}

// restore returns to the current build, and reinstalls its CRDs, because a failed build may have changed some.
func (s *supervisor) restore(ctx context.Context) error {
	if s.current == "" || ctx.Err() != nil {
		return ctx.Err()
	}
	var startErr error
	installErr := s.launcher.install(ctx, s.current)
	if s.running == nil {
		s.running, startErr = s.launcher.start(ctx, s.current)
	}
	if err := errors.Join(installErr, startErr); err != nil {
		return fmt.Errorf("going back to the last good build: %w", err)
	}
	return nil
}

// ended is closed when the provider ends by itself. It is nil while none runs.
func (s *supervisor) ended() <-chan struct{} {
	if s.running == nil {
		return nil
	}
	return s.running.ended
}

// revive starts a provider that has ended again, or the build before it if it did not last.
func (s *supervisor) revive(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	dead := s.running
	s.running = nil
	s.out.say("Error: %v", dead.err)
	switch {
	case dead.lasted >= probation:
	case s.previous != "":
		s.current, s.previous = s.previous, ""
	default:
		s.sayWhatRuns()
		return
	}
	if err := s.restore(ctx); err != nil && ctx.Err() == nil {
		s.out.say("Error: %v", err)
	}
	s.sayWhatRuns()
}

func (s *supervisor) sayWhatRuns() {
	if s.running == nil {
		s.out.say("No provider is running. The clusters stay, and the next save tries again")
	} else {
		s.out.say("The last good build is running, and the next save tries again")
	}
}

func (s *supervisor) stop() {
	if s.running != nil {
		s.running.stop()
		s.running = nil
	}
}

// prune removes the copies of builds that can no longer be restored.
func (s *supervisor) prune() {
	copies, _ := filepath.Glob(filepath.Join(buildsDir, "*"))
	for _, name := range copies {
		if name != s.current && name != s.previous {
			_ = os.Remove(name) // The whole folder is deleted on exit.
		}
	}
}

// keepCopy returns the path of a copy, which is the same for the same content.
func keepCopy(binary string) (string, error) {
	content, err := os.ReadFile(binary)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(content)
	name := filepath.Join(buildsDir, fmt.Sprintf("%x-%s", sum[:6], filepath.Base(binary)))
	if info, err := os.Stat(name); err == nil && info.Size() == int64(len(content)) {
		return name, nil
	}
	if err := os.MkdirAll(buildsDir, 0o700); err != nil {
		return "", err
	}
	return name, os.WriteFile(name, content, 0o700)
}
