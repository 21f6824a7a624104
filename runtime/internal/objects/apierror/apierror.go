// Package apierror reads the errors with which an API server turns a write down.
package apierror

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// immutable matches the ways in which Kubernetes' validation says so. No type of cause does.
var immutable = regexp.MustCompile(`\bimmutable\b|may not change|may not be changed|cannot change roleRef|updates to .* are forbidden`)

var webhook = regexp.MustCompile(`failed calling webhook "([^"]+)"|admission webhook "([^"]+)" denied`)

// Is reports whether the server has judged the request, so that asking again changes nothing.
func Is(err error) bool {
	var failure apierrors.APIStatus
	if !errors.As(err, &failure) {
		return false
	}
	switch failure.Status().Code {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	default:
		// An apply that does not fit the schema counts as a fault of the server's.
		return strings.Contains(failure.Status().Message, "failed to create typed patch object")
	}
}

// Causes returns those of an Invalid error, and none for any other.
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

// Immutable returns the fields that err says cannot change.
func Immutable(err error) []string {
	return fieldsWith(Causes(err), func(c metav1.StatusCause) bool {
		_, detail := split(c.Message)
		return immutable.MatchString(detail)
	})
}

// Allocated reports whether all that is wrong is a port or an address that is taken.
func Allocated(err error) bool {
	all := Causes(err)
	return len(all) > 0 && !slices.ContainsFunc(all, func(c metav1.StatusCause) bool { return !strings.HasSuffix(c.Message, "already allocated") })
}

// OverQuota reports whether a ResourceQuota has no room for the object.
func OverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota: ")
}

// Conflicts returns the fields that an apply lost to a manager whose name has that prefix.
func Conflicts(err error, managerPrefix string) []string {
	return fieldsWith(causes(err), func(c metav1.StatusCause) bool {
		return c.Type == metav1.CauseTypeFieldManagerConflict && strings.Contains(c.Message, `"`+managerPrefix)
	})
}

// Webhook returns the admission webhook that err comes from, if any, and whether it gave no answer.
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
