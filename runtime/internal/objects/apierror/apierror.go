// Package apierror classifies the errors with which an API server rejects a write, and formats them for status.
package apierror

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/internal/status/text"
)

// immutable matches the messages with which Kubernetes rejects a change to an immutable field. There is no cause type for it.
var immutable = regexp.MustCompile(`\bimmutable\b|may not change|may not be changed|cannot change roleRef|updates to .* are forbidden`)

var webhook = regexp.MustCompile(`failed calling webhook "([^"]+)"|admission webhook "([^"]+)" denied`)

// IsRejection reports whether the API server rejected the request itself, so that a retry would fail too.
func IsRejection(err error) bool {
	var failure apierrors.APIStatus
	if !errors.As(err, &failure) {
		return false
	}
	switch failure.Status().Code {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	default:
		// The API server answers with status 500 if an apply does not match the schema.
		return strings.Contains(failure.Status().Message, "failed to create typed patch object")
	}
}

// Causes returns the causes of an Invalid error, and nil for any other error.
func Causes(err error) []metav1.StatusCause {
	if !apierrors.IsInvalid(err) {
		return nil
	}
	return causes(err)
}

func causes(err error) []metav1.StatusCause {
	var failure apierrors.APIStatus
	if !errors.As(err, &failure) || failure.Status().Details == nil {
		return nil
	}
	return failure.Status().Details.Causes
}

// Immutable returns the fields that the API server's own validation says cannot change. An admission
// policy or webhook may use the same words, but it means that the object is to stay as it is.
func Immutable(err error) []string {
	if name, _ := Webhook(err); name != "" {
		return nil
	}
	return fieldsWith(Causes(err), func(c metav1.StatusCause) bool {
		_, detail := split(c.Message)
		return c.Field != "" && immutable.MatchString(detail) // The denial of a policy names no field.
	})
}

// Fenced reports whether one of spr's fences refused the request.
func Fenced(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "ValidatingAdmissionPolicy 'spr-fence-")
}

// Allocated reports whether the only problem is a port or an IP address that is already allocated.
func Allocated(err error) bool {
	all := Causes(err)
	return len(all) > 0 && !slices.ContainsFunc(all, func(c metav1.StatusCause) bool { return !strings.HasSuffix(c.Message, "already allocated") })
}

// OverQuota reports whether a ResourceQuota has no room for the object.
func OverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota: ")
}

// Conflicts returns the fields on which an apply conflicted with a field manager whose name has the prefix.
func Conflicts(err error, managerPrefix string) []string {
	return fieldsWith(causes(err), func(c metav1.StatusCause) bool {
		return c.Type == metav1.CauseTypeFieldManagerConflict && strings.Contains(c.Message, `"`+managerPrefix)
	})
}

// Webhook returns the admission webhook that caused err, if any, and whether the webhook failed to answer.
func Webhook(err error) (name string, down bool) {
	if err == nil {
		return "", false
	}
	match := webhook.FindStringSubmatch(err.Error())
	if match == nil {
		return "", false
	}
	return match[1] + match[2], match[1] != ""
}

// Conversion reports whether a CRD's conversion webhook has failed.
func Conversion(err error) bool {
	return err != nil && strings.Contains(err.Error(), "conversion webhook for ")
}

func fieldsWith(all []metav1.StatusCause, match func(metav1.StatusCause) bool) []string {
	var fields []string
	for _, cause := range all {
		if match(cause) {
			fields = append(fields, cause.Field)
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

const (
	maxValue = 40
	// maxText is what status.resources has room for.
	maxText = 300
)

// Text says why the write of an object of the given kind failed. It leaves out a long rejected value, which the API
// server puts before the explanation.
func Text(kind schema.GroupKind, err error) string {
	if kind.String() == "Secret" {
		return Redacted(err)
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
	slices.Sort(parts) // The API server validates maps in random order.
	return text.Truncate(strings.Join(slices.Compact(parts), "; "), maxText)
}

// Redacted is like Text, for an object whose content is secret. The message of an API server or webhook may quote that
// content, so Redacted gives only the status code, the cause types and the field names.
func Redacted(err error) string {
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

// split separates the rejected value from the rest of a cause's message.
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
