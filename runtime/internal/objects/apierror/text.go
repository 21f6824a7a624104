package apierror

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/internal/status/text"
)

const (
	maxValue = 40
	// maxText is what status.resources has room for.
	maxText = 300
)

// Text says why the write of an object of that kind failed. The server quotes the value
// that it rejects before the cause, so that value is what gets cut.
func Text(kind schema.GroupKind, err error) string {
	if kind.String() == "Secret" {
		return Discreet(err)
	}
	var parts []string
	for _, cause := range Causes(err) {
		value, detail := split(cause.Message)
		part := strings.TrimPrefix(cause.Field+": "+detail, ": ")
		if value != "" && len(value) <= maxValue {
			part += " (got " + value + ")"
		}
		parts = append(parts, strings.Join(strings.Fields(part), " "))
	}
	if len(parts) == 0 {
		return text.Abridge(text.Cause(err), maxText)
	}
	slices.Sort(parts) // The server goes through maps in any order.
	return text.Truncate(strings.Join(slices.Compact(parts), "; "), maxText)
}

// Discreet is Text for an object whose content must not show. What a server or a webhook
// says may quote it, so only the kind of failure and the fields are told.
func Discreet(err error) string {
	var failure apierrors.APIStatus
	if !errors.As(err, &failure) {
		return text.Cause(err)
	}
	message := fmt.Sprintf("refused with status %d", failure.Status().Code)
	if name, _ := Webhook(err); name != "" {
		message += " by the webhook " + text.Truncate(name, 100)
	}
	for _, cause := range causes(err) {
		if cause.Type != "" {
			message += fmt.Sprintf(", %s %s", cause.Type, cause.Field)
		}
	}
	return message
}

// split takes the rejected value out of the message of a cause.
func split(message string) (value, detail string) {
	for _, prefix := range []string{"Invalid value: ", "Unsupported value: "} {
		rest, ok := strings.CutPrefix(message, prefix)
		if !ok {
			continue
		}
		var raw json.RawMessage
		if json.NewDecoder(strings.NewReader(rest)).Decode(&raw) == nil && strings.HasPrefix(rest[len(raw):], ": ") {
			return string(raw), rest[len(raw)+2:]
		}
		// Before Kubernetes 1.34, the value is in Go's syntax.
		if end := strings.LastIndex(rest, "}: "); end >= 0 {
			return rest[:end+1], rest[end+3:]
		}
	}
	return "", message
}
