package guard_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
)

func TestTheZeroResultIsNotClear(t *testing.T) {
	if verdict := (guard.Result{}).Verdict(); verdict != guard.Unknown {
		t.Errorf("the zero Result is %s", verdict)
	}
}

func TestEveryMessageFitsAnEventAndNamesTheFirstKind(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(limit int) string { return strings.Repeat("x", 1+random.IntN(limit)) }
	for range 500 {
		var result guard.Result
		for range 1 + random.IntN(80) {
			blocker := api.Blocker{Kind: word(63), Count: 5 + random.Int64N(1e6)}
			for range random.IntN(6) {
				blocker.Examples = append(blocker.Examples, api.Example{Namespace: word(63), Name: word(253), Finalizers: []string{word(300)}})
			}
			result.Blockers = append(result.Blockers, blocker)
		}
		for range random.IntN(3) {
			result.Failures = append(result.Failures, guard.Failure{What: word(63), Err: errors.New(word(5000))})
		}
		first := fmt.Sprintf("%d %s", result.Blockers[0].Count, result.Blockers[0].Kind)
		if message := result.Message(); len(message) > 1024 || !strings.Contains(message, first) {
			t.Fatalf("%d bytes: %s", len(message), message)
		}
	}
}
