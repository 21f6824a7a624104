package text

import (
	"fmt"
	"strings"

	"github.com/spr/spr/runtime/api"
)

const maxNames = 5

// Blockers describes user resources. It gives up names first, and then kinds, to stay within limit bytes.
func Blockers(blockers []api.Blocker, limit int) string {
	kinds := make([]string, len(blockers))
	for names := maxNames; names >= 0; names-- {
		for i, blocker := range blockers {
			kinds[i] = describeBlocker(blocker, names)
		}
		if all := strings.Join(kinds, ", "); len(all) <= limit {
			return all
		}
	}
	shown := len(kinds)
	for shown > 1 && len(List(kinds, shown)) > limit {
		shown--
	}
	return List(kinds, shown) + " kinds"
}

func describeBlocker(blocker api.Blocker, limit int) string {
	var names []string
	for _, e := range blocker.Examples[:min(len(blocker.Examples), limit)] {
		name := Name(e.Namespace, e.Name)
		if len(e.Finalizers) > 0 {
			name += " [terminating, waits for " + strings.Join(e.Finalizers, " ") + "]"
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return fmt.Sprintf("%d %s", blocker.Count, blocker.Kind)
	}
	return fmt.Sprintf("%d %s (%s)", blocker.Count, blocker.Kind, Sample(names, blocker.Count))
}
