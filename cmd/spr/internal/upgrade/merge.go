package upgrade

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spr/spr/cmd/spr/internal/edit"
)

const oursLabel, nextLabel = "yours", "new template"

// merge runs `git merge-file`, away from any repository and its settings.
func merge(ctx context.Context, ours, base, next []byte) (merged []byte, conflicts bool, err error) {
	dir, err := os.MkdirTemp("", "spr-merge-")
	if err != nil {
		return nil, false, err
	}
	defer os.RemoveAll(dir)
	for name, text := range map[string][]byte{"ours": ours, "base": base, "next": next} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			return nil, false, err
		}
	}
	cmd := exec.CommandContext(ctx, "git", "merge-file", "--stdout", "-L", oursLabel, "-L", "old template", "-L", nextLabel, "ours", "base", "next")
	cmd.Dir = dir
	merged, err = cmd.Output()

	// The exit status is the number of conflicts, up to 127.
	var exit *exec.ExitError
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, false, errors.New("a file that you edited needs git on the PATH, though no repository")
	case errors.As(err, &exit) && exit.ExitCode() > 0 && exit.ExitCode() <= 127:
		return merged, true, nil
	case exit != nil:
		return nil, false, fmt.Errorf("%w: %s; is the file UTF-8?", err, bytes.TrimSpace(exit.Stderr))
	}
	return merged, false, err
}

// refuseConflicts fails if an earlier upgrade left conflict markers, because another merge would nest them.
func (p *Plan) refuseConflicts(bases bases) error {
	var unresolved []string
	for _, name := range slices.Sorted(maps.Keys(bases)) {
		file, err := edit.Read(p.dir, name)
		if err != nil {
			return err
		}
		if lines := strings.Split(string(file.Text), "\n"); slices.Contains(lines, "<<<<<<< "+oursLabel) || slices.Contains(lines, ">>>>>>> "+nextLabel) {
			unresolved = append(unresolved, name)
		}
	}
	if len(unresolved) > 0 {
		return fmt.Errorf("first resolve the conflicts that the last upgrade marked in:\n  %s", strings.Join(unresolved, "\n  "))
	}
	return nil
}
