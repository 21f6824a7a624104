package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
)

const (
	// madeUpAnnotation is on a user resource that was generated from a schema, and so has no meaningful content.
	madeUpAnnotation = "conformance.spr.example.com/made-up"
	// madeUpPatience is how long the service gets to finalize one.
	madeUpPatience = 20 * time.Second
)

// findUserResource returns the author's sample, or else the first object made
// from the schema of one of the service's CRDs that the API server accepts.
func (s *suite) findUserResource(ctx context.Context) *unstructured.Unstructured {
	GinkgoHelper()
	c := s.landscape.ControlPlane.Client
	if sample := s.sample("user-resource.yaml"); sample != nil {
		s.eventually(ctx, func(g Gomega) {
			namespaced, err := c.IsObjectNamespaced(sample)
			g.Expect(err).NotTo(HaveOccurred(), "the kind in user-resource.yaml")
			if namespaced && sample.GetNamespace() == "" {
				sample.SetNamespace(metav1.NamespaceDefault)
			}
		})
		if namespace := sample.GetNamespace(); namespace != "" {
			Expect(client.IgnoreAlreadyExists(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))).To(Succeed())
		}
		return sample
	}

	obj, refusals := s.makeUserResource(ctx, s.installed)
	Expect(refusals).To(BeEmpty(), "no valid user resource could be made from the CRDs' schemas; write one in the sample user-resource.yaml")
	return obj
}

// makeUserResource returns a user resource that the API server accepts, or the reasons why it accepts none.
func (s *suite) makeUserResource(ctx context.Context, installed []api.Resource) (_ *unstructured.Unstructured, refusals []string) {
	GinkgoHelper()
	c := s.landscape.ControlPlane.Client
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, r := range installed {
		if isCRD(r) {
			crds = append(crds, &apiextensionsv1.CustomResourceDefinition{})
			Expect(c.Get(ctx, client.ObjectKey{Name: r.Name}, crds[len(crds)-1])).To(Succeed())
		}
	}
	for _, crd := range s.landscape.ServiceCRDs {
		if s.guards(crd) {
			crds = append(crds, crd)
		}
	}
	for _, crd := range crds {
		obj := fromSchema(crd)
		if s.exempts(obj.GroupVersionKind().GroupKind(), obj) {
			continue
		}
		err := s.dryRun(ctx, obj)
		if err == nil {
			return obj, nil
		}
		refusals = append(refusals, fmt.Sprintf("%s: %v", obj.GetKind(), err))
	}
	return nil, refusals
}

// guards reports whether an entry of Guard selects every resource of a CRD.
func (s *suite) guards(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return slices.ContainsFunc(s.guarded, func(m guard.Match) bool {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(m.CRDSelector, &metav1.LabelSelector{}))
		return err == nil && selector.Matches(labels.Set(crd.Labels)) && m.Covers(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}) &&
			(m.Category == "" || slices.Contains(crd.Spec.Names.Categories, m.Category)) && m.Selector == nil && m.Namespace == "" && m.Name == ""
	})
}

func (s *suite) exempts(kind schema.GroupKind, obj metav1.Object) bool {
	return slices.ContainsFunc(s.exempt, func(m guard.Match) bool {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(m.Selector, &metav1.LabelSelector{}))
		return err == nil && selector.Matches(labels.Set(obj.GetLabels())) && m.Covers(kind) &&
			cmp.Or(m.Namespace, obj.GetNamespace()) == obj.GetNamespace() && cmp.Or(m.Name, obj.GetName()) == obj.GetName()
	})
}

// dryRun returns the API server's verdict. A webhook that cannot be called gives none,
// and on real pods it is waited for.
func (s *suite) dryRun(ctx context.Context, obj *unstructured.Unstructured) (err error) {
	GinkgoHelper()
	s.eventually(ctx, func(g Gomega) {
		err = s.landscape.ControlPlane.Client.Create(ctx, obj.DeepCopy(), client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
		if s.onPods() && apierrors.IsInternalError(err) {
			g.Expect(err).NotTo(MatchError(ContainSubstring("failed calling webhook")))
		}
	})
	return err
}

// fromSchema makes an object with the required fields of the CRD's storage version.
func fromSchema(crd *apiextensionsv1.CustomResourceDefinition) *unstructured.Unstructured {
	version, _ := apihelpers.GetCRDStorageVersion(crd)
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	if validation, _ := apihelpers.GetSchemaForVersion(crd, version); validation != nil && validation.OpenAPIV3Schema != nil {
		root := *validation.OpenAPIV3Schema
		root.Required = slices.DeleteFunc(append(slices.Clone(root.Required), "spec"), func(field string) bool {
			_, known := root.Properties[field]
			return !known || field == "metadata"
		})
		obj.Object = minimalObject(root)
	}
	obj.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind})
	obj.SetName("conformance")
	obj.SetAnnotations(map[string]string{madeUpAnnotation: "true"})
	if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
		obj.SetNamespace(metav1.NamespaceDefault)
	}
	return obj
}

func minimalObject(s apiextensionsv1.JSONSchemaProps) map[string]any {
	fields := slices.Clone(s.Required)
	for _, choices := range [][]apiextensionsv1.JSONSchemaProps{s.OneOf, s.AnyOf} {
		if len(choices) > 0 {
			fields = append(fields, choices[0].Required...)
		}
	}
	if known := slices.Sorted(maps.Keys(s.Properties)); len(fields) == 0 && s.MinProperties != nil {
		fields = known[:min(len(known), int(*s.MinProperties))]
	}
	obj := map[string]any{}
	for _, field := range fields {
		obj[field] = minimalValue(s.Properties[field])
	}
	return obj
}

func minimalValue(s apiextensionsv1.JSONSchemaProps) any {
	if s.Default != nil {
		s.Enum = []apiextensionsv1.JSON{*s.Default}
	}
	var given any
	if len(s.Enum) > 0 && json.Unmarshal(s.Enum[0].Raw, &given) == nil {
		return given
	}
	switch {
	case s.Type == "string":
		return minimalString(s)
	case s.Type == "boolean":
		return false
	case s.Type == "integer" || s.Type == "number" || s.XIntOrString:
		if s.Minimum == nil {
			return int64(min(1, ptr.Deref(s.Maximum, 1)))
		} else if s.ExclusiveMinimum {
			return int64(math.Floor(*s.Minimum)) + 1
		}
		return int64(math.Ceil(*s.Minimum))
	case s.Type == "array" && s.Items != nil && s.Items.Schema != nil:
		return slices.Repeat([]any{minimalValue(*s.Items.Schema)}, int(ptr.Deref(s.MinItems, 1)))
	default:
		return minimalObject(s)
	}
}

// minimalString tries the kinds of text that schemas commonly ask for.
func minimalString(s apiextensionsv1.JSONSchemaProps) string {
	byFormat := map[string]string{
		"date-time": "2000-01-01T00:00:00Z", "date": "2000-01-01", "duration": "1m", "byte": "YQ==", "uri": "https://example.com",
		"ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "cidr": "192.0.2.0/24", "email": "a@example.com", "uuid": "00000000-0000-4000-8000-000000000000",
	}
	if value, ok := byFormat[s.Format]; ok {
		return value
	}
	plain := strings.Repeat("a", int(max(1, ptr.Deref(s.MinLength, 1))))
	for _, value := range []string{plain, "example", "Example", "1m", "1", "example.com", "https://example.com/a", "oci://example.com/a", "./a", "/a", "v1.0.0"} {
		if matches, _ := regexp.MatchString(s.Pattern, value); matches && int64(len(value)) <= ptr.Deref(s.MaxLength, math.MaxInt64) {
			return value
		}
	}
	return plain
}
