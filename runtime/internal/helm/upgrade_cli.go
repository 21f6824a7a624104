package helm

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/status/text"
)

// UpgradeError means that a chart's templates fail when they are rendered as an upgrade with no cluster.
type UpgradeError struct {
	// Message is the chart's own.
	Message string
	// Guesses names the lookups that a real cluster might answer differently. With none, the chart fails there too.
	Guesses []string
}

func (e *UpgradeError) Error() string { return e.Message }

// Certain reports whether the upgrade would also fail on a real cluster.
func (e *UpgradeError) Certain() bool { return len(e.Guesses) == 0 }

// Detail returns the chart's message, indented and bounded, and any lookups that may explain it.
func (e *UpgradeError) Detail() string {
	var lines []string
	for line := range strings.Lines(text.Abridge(e.Message, 2000)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, "  "+line)
		}
	}
	if !e.Certain() {
		lines = append(lines, fmt.Sprintf("It looks up %s, for which a real cluster may have another answer.", text.List(e.Guesses, 3)))
	}
	return strings.Join(lines, "\n")
}

// RenderUpgrade renders the first upgrade of a release with no cluster. `lookup` finds the objects in installed, which
// are the result of rendering an install. If the templates fail, the error is an *UpgradeError.
func (c *Chart) RenderUpgrade(ctx context.Context, r Release, installed []client.Object) ([]client.Object, error) {
	r.Revision, r.Previous, r.Cluster = 2, installed, nil
	objs, err := c.Render(ctx, r)
	if failure := (templateError{}); errors.As(err, &failure) {
		return nil, &UpgradeError{Message: failure.Error(), Guesses: failure.guesses}
	}
	return objs, err
}
