package apierror

import (
	"errors"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var job = schema.GroupKind{Group: "batch", Kind: "Job"}

func invalid(value any, detail string) error {
	return apierrors.NewInvalid(job, "setup", field.ErrorList{field.Invalid(field.NewPath("spec", "template"), value, detail)})
}

func TestALongValueIsCutBeforeTheCause(t *testing.T) {
	long := strings.Repeat(`a": }: `, 1000)
	for _, err := range []error{
		invalid(long, "the cause"), invalid(map[string]string{"a": long}, "the cause"),
		apierrors.NewForbidden(schema.GroupResource{Resource: "jobs"}, "setup", errors.New(long+": the cause")),
	} {
		if got := Text(job, err); !strings.HasSuffix(got, ": the cause") || len(got) > maxText {
			t.Errorf("got %q", got)
		}
	}
}

func TestOnlyTheCauseSaysThatAFieldIsImmutable(t *testing.T) {
	if got := Immutable(invalid("x", "field is immutable")); !slices.Equal(got, []string{"spec.template"}) {
		t.Errorf("got %v", got)
	}
	if got := Immutable(invalid("field is immutable", "must be a DNS label")); len(got) > 0 {
		t.Errorf("a value passed for the cause: %v", got)
	}
}

func TestASecretsValueIsNeverQuoted(t *testing.T) {
	if got := Text(schema.GroupKind{Kind: "Secret"}, invalid("hunter2", "is weak: hunter2")); strings.Contains(got, "hunter2") {
		t.Errorf("got %q", got)
	}
}
