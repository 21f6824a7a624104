// Package providertest runs a provider's Plan with no cluster, so that a test can assert
// on its objects. It takes milliseconds, or what a chart takes to render.
//
// No API server takes part: the defaults and the validation of the CRDs are not applied,
// and a chart's lookup finds nothing. The package conformance covers the rest.
package providertest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/provider"
)

// T is the part of *testing.T that this package uses. GinkgoT() is one too.
type T interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

// Input is what a Plan runs for. Service and Config are required.
type Input[S api.Service, C api.Config] struct {
	Service S
	Config  C
	// AppliedVersion is what Plan.AppliedVersion returns.
	AppliedVersion string
	// Tenant has the *corev1.Secret and *corev1.ConfigMap objects beside the service object.
	Tenant []client.Object
	// Platform has the *corev1.Secret objects for Plan.Secret. Any other Secret has no data.
	Platform []client.Object
}

// Samples returns the input in config/samples, for a test to change.
func Samples[S api.Service, C api.Config](t T, p provider.Provider[S, C]) Input[S, C] {
	t.Helper()
	c := plan.Case{Service: newObject[S](), Config: newObject[C]()}
	if err := preview(t, p).Read(&c, "config/samples/service.yaml", "config/samples/providerconfig.yaml"); err != nil {
		t.Fatalf("Reading the samples: %v", err)
	}
	return Input[S, C]{Service: c.Service.(S), Config: c.Config.(C), Tenant: c.Tenant}
}

// Result is what a Plan would put on each cluster.
type Result struct {
	// Objects are as they would be applied, with their namespaces, owner annotations and pull secrets.
	Objects []Object
	// Warnings are the warnings that `make plan` prints, each as "Reason: message".
	Warnings []string

	t      T
	scheme *runtime.Scheme
}

// Object is one object of a Result.
type Object struct {
	*unstructured.Unstructured
	Location api.Location
	// Hook is set for a Helm hook, and Keep for an object that is never removed.
	Hook, Keep bool
}

// Plan runs the provider's Plan, and fails the test unless it returns objects.
func Plan[S api.Service, C api.Config](t T, p provider.Provider[S, C], in Input[S, C]) Result {
	t.Helper()
	preview := preview(t, p)
	made, err := preview.Run(t.Context(), in.erase(t))
	if stop := status.Explain(err, status.PlanFailed); stop != nil {
		t.Fatalf("%s: %s", stop.Reason, stop.Message)
	}
	result := Result{Warnings: made.Warnings, t: t, scheme: preview.Scheme}
	for _, obj := range made.Objects {
		result.Objects = append(result.Objects, Object{obj.Content, obj.Location, obj.Hook, obj.Keep})
	}
	return result
}

// Refusal runs the provider's Plan, and fails the test if that gives objects. It returns what the
// condition Ready would say, such as api.ReasonInvalidSpec, api.ReasonPlanPending or api.ReasonReferenceMissing.
func Refusal[S api.Service, C api.Config](t T, p provider.Provider[S, C], in Input[S, C]) (reason, message string) {
	t.Helper()
	made, err := preview(t, p).Run(t.Context(), in.erase(t))
	if err == nil {
		t.Fatalf("The plan gave %d objects, and should have given none", len(made.Objects))
		return "", ""
	}
	stop := status.Explain(err, status.PlanFailed)
	return stop.Reason, stop.Message
}

// Get returns the one object of the type O with that name, or "namespace/name", and
// fails the test if there is no such object. For a kind with no Go type, use [Result.Find].
func Get[O client.Object](r Result, name string) O {
	r.t.Helper()
	typed := newObject[O]()
	kind, err := apiutil.GVKForObject(typed, r.scheme)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(r.Find(kind.Kind, name).Object, typed)
	}
	if err != nil {
		r.t.Fatalf("Reading %s as a %T: %v", name, typed, err)
	}
	return typed
}

// Names returns the names of the objects of a kind, each as "namespace/name" if it has a namespace.
func (r Result) Names(kind string) (names []string) {
	for _, obj := range r.Objects {
		if obj.GetKind() == kind {
			names = append(names, text.Name(obj.GetNamespace(), obj.GetName()))
		}
	}
	return names
}

// Find is Get for any kind.
func (r Result) Find(kind, name string) Object {
	r.t.Helper()
	var found []Object
	var all []string
	for _, obj := range r.Objects {
		full := text.Name(obj.GetNamespace(), obj.GetName())
		if obj.GetKind() == kind && (name == obj.GetName() || name == full) {
			found = append(found, obj)
		}
		all = append(all, fmt.Sprintf("%s %s (%s)", obj.GetKind(), full, obj.Location))
	}
	if len(found) != 1 {
		r.t.Fatalf("The plan has %d objects that are the %s %s. It has:\n%s", len(found), kind, name, strings.Join(all, "\n"))
		return Object{Unstructured: &unstructured.Unstructured{}}
	}
	return found[0]
}

func preview[S api.Service, C api.Config](t T, p provider.Provider[S, C]) plan.Preview {
	t.Helper()
	def, err := controller.Define(&p)
	if err == nil && p.Plan == nil {
		err = errors.New("a migrated provider has no Plan")
	}
	if err != nil {
		t.Fatalf("The Provider is not valid: %v", err)
	}
	return def.Preview()
}

func (in Input[S, C]) erase(t T) plan.Case {
	t.Helper()
	if reflect.ValueOf(in.Service).IsNil() || reflect.ValueOf(in.Config).IsNil() {
		t.Fatalf("The Input needs a Service and a Config")
	}
	return plan.Case{Service: in.Service, Config: in.Config, AppliedVersion: in.AppliedVersion, Tenant: in.Tenant, Platform: in.Platform}
}

func newObject[O any]() O { return reflect.New(reflect.TypeFor[O]().Elem()).Interface().(O) }
