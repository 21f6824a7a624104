// Package text builds the bounded, stable messages that go into status and Events.
package text

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// MaxMessage is the size limit of the note of an Event, in bytes. Conditions
// keep to it too, so that both can carry the same text.
const MaxMessage = 1024

// List joins the first limit items and counts the rest: "a, b and 2 more".
func List(items []string, limit int) string {
	return Sample(items[:min(len(items), limit)], int64(len(items)))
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

// Cause is the text of err less what changes from one attempt to the next, such
// as continue tokens and local ports. A lasting fault then gives a lasting
// message, and no status write per retry. It is one line, which is all that
// `kubectl get` shows.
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
