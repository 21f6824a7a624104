package teardown

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/internal/record"
)

func TestAnAttemptOutlastsABriefFailureAndNothingElse(t *testing.T) {
	start := time.Now()
	fail := func(after time.Duration) func(*record.Teardown) {
		return func(r *record.Teardown) { restartAfterFailure(r, start.Add(after)) }
	}
	for name, c := range map[string]struct {
		steps    []func(*record.Teardown)
		attempts int
	}{
		"a blocker, on every reconcile": {[]func(*record.Teardown){restart, restart}, 2},
		"a brief failure":               {[]func(*record.Teardown){fail(0), fail(time.Minute)}, 1},
		"a lasting failure":             {[]func(*record.Teardown){fail(0), fail(time.Hour), fail(2 * time.Hour)}, 2},
		"a failure, then a blocker":     {[]func(*record.Teardown){fail(0), restart, restart}, 2},
		"a blocker, then a failure":     {[]func(*record.Teardown){restart, fail(0), fail(time.Hour)}, 2},
	} {
		rec, seen := &record.Teardown{Stage: record.StageFence}, map[types.UID]bool{"": true}
		for _, step := range c.steps {
			step(rec)
			seen[rec.Attempt] = true
		}
		if len(seen) != c.attempts {
			t.Errorf("%s: %d attempts, want %d", name, len(seen), c.attempts)
		}
	}
}
