package crds

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
)

// versionSchema is the schema of one version. Its validators are built on first use, because compiling CEL is slow.
type versionSchema struct {
	// structure is nil if the schema is invalid.
	structure *structural.Structural
	openAPI   func() (validation.SchemaValidator, error)
	rules     func() *cel.Validator
}

func schemaOf(v *apiextensionsv1.CustomResourceDefinitionVersion) *versionSchema {
	internal, s := &apiextensions.JSONSchemaProps{}, &versionSchema{}
	if v.Schema == nil || v.Schema.OpenAPIV3Schema == nil ||
		apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(v.Schema.OpenAPIV3Schema, internal, nil) != nil {
		return s
	}
	s.structure, _ = structural.NewStructural(internal)
	s.openAPI = sync.OnceValues(func() (validation.SchemaValidator, error) {
		validator, _, err := validation.NewSchemaValidator(internal)
		return validator, err
	})
	s.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(s.structure, true, celconfig.PerCallLimit) })
	return s
}

// Refusals returns why the API server would refuse to update obj after the change, unless it does so already.
func (t Trial) Refusals(ctx context.Context, obj *unstructured.Unstructured) field.ErrorList {
	for _, after := range t.after {
		if errs := after.refusals(ctx, obj); len(errs) > 0 && len(t.before.refusals(ctx, obj)) == 0 {
			slices.SortFunc(errs, func(a, b *field.Error) int {
				return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Detail, b.Detail))
			})
			return errs
		}
	}
	return nil
}

// refusals validates an update that changes only the finalizers. Like the API server, it forgives an error in a part of the
// resource that the update leaves unchanged, which Kubernetes calls ratcheting.
func (s *versionSchema) refusals(ctx context.Context, obj *unstructured.Unstructured) field.ErrorList {
	if s.structure == nil {
		return nil // The API server refuses such a CRD.
	}
	validator, err := s.openAPI()
	if err != nil {
		return nil
	}
	stored := runtime.DeepCopyJSON(obj.Object)
	unstructured.RemoveNestedField(stored, "metadata", "managedFields")
	pruning.Prune(stored, s.structure, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(stored, s.structure)
	defaulting.Default(stored, s.structure)
	updated := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(stored)}
	updated.SetFinalizers(append(updated.GetFinalizers(), "example.com/changed"))

	unchanged := common.NewCorrelatedObject(updated.Object, stored, &model.Structural{Structural: s.structure})
	errs := validation.ValidateCustomResourceUpdate(nil, updated.Object, stored, validator, validation.WithRatcheting(unchanged))
	errs = append(errs, objectmeta.Validate(ctx, nil, updated.Object, s.structure, false)...)
	// A value of the wrong type is forgiven too, but server-side apply fails on it, and so does a controller's Go type.
	for _, e := range validation.ValidateCustomResource(nil, stored, validator) {
		if e.Type == field.ErrorTypeTypeInvalid && !strings.HasPrefix(e.Field+".", "status.") && hasWrongType(e) {
			errs = append(errs, e)
		}
	}
	if len(errs) > 0 || s.rules() == nil {
		return errs
	}
	errs, _ = s.rules().Validate(ctx, nil, s.structure, updated.Object, stored, celconfig.RuntimeCELCostBudget, cel.WithRatcheting(unchanged))
	return errs
}

var jsonType = regexp.MustCompile(`must be of type (string|integer|number|boolean|object|array)\b`)

// hasWrongType tells a wrong type from a wrong format, such as a date, which the validator reports in the same way.
func hasWrongType(e *field.Error) bool { return jsonType.MatchString(e.Detail) }
