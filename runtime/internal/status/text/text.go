// Package text builds the bounded, stable messages for status and Events, and hides secret values in them.
package text

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/spr/spr/runtime/api"
)

// MaxMessage is the size limit of an Event's note, in bytes. Conditions use the same limit, so that both can carry the same
// text.
const MaxMessage = 1024

// List joins the first limit items and counts the rest: "a, b and 2 more".
func List(items []string, limit int) string {
	return Sample(items[:min(len(items), limit)], int64(len(items)))
}

// Strings returns the String of each item.
func Strings[T fmt.Stringer](items []T) (all []string) {
	for _, item := range items {
		all = append(all, item.String())
	}
	return all
}

// Sample joins some of total items and counts the rest.
func Sample(some []string, total int64) string {
	joined := strings.Join(some, ", ")
	if rest := total - int64(len(some)); rest > 0 {
		return fmt.Sprintf("%s and %d more", joined, rest)
	}
	return joined
}

// Name is "namespace/name", or the name alone where there is no namespace.
func Name(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

// Truncate cuts s to at most limit bytes without splitting a character.
func Truncate(s string, limit int) string {
	const ellipsis = "..."
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}

// Cause returns the text of err on one line, without the parts that change between attempts, such as continue tokens and
// local ports. A lasting fault then has a stable message, and retries cause no status writes.
func Cause(err error) string { return strings.Join(strings.Fields(steady(err)), " ") }

func steady(err error) string {
	var request *url.Error
	if !errors.As(err, &request) {
		return err.Error()
	}
	cause := request.Err.Error()
	var socket *net.OpError
	switch {
	case request.Timeout() || errors.Is(request, context.DeadlineExceeded):
		cause = "the API server did not answer in time"
	case errors.As(request, &socket):
		cause = "the API server is unreachable (" + socket.Err.Error() + ")"
	}
	return strings.ReplaceAll(err.Error(), request.Error(), cause)
}

// Abridge is Truncate for a text whose end matters most: it cuts in the middle.
func Abridge(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	tail := limit * 3 / 5
	return Truncate(s, limit-tail) + strings.ToValidUTF8(s[len(s)-tail:], "")
}

const maxNames = 5

// Blockers describes user resources. To fit limit bytes, it leaves out names first, and then kinds.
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
