// Package preflight parses the output of a provider's `plan` command, and looks for those objects in a cluster. Tests
// use it to avoid running against a cluster that already has the service.
package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// shown is how many objects a message names.
const shown = 8

// Object identifies an object that a service installs.
type Object struct {
	Location api.Location
	schema.GroupKind
	client.ObjectKey
}

func (o Object) String() string { return o.Kind + " " + text.Name(o.Namespace, o.Name) }

// IsNamespace reports whether o is a Namespace.
func (o Object) IsNamespace() bool { return o.GroupKind == schema.GroupKind{Kind: "Namespace"} }

// IsCRD reports whether o is a CustomResourceDefinition.
func (o Object) IsCRD() bool { return o.Group == "apiextensions.k8s.io" }

// shared reports whether o is a namespace in the ControlPlane, which may also contain other people's objects.
func (o Object) shared() bool { return o.IsNamespace() && o.Location == api.LocationControlPlane }

// Footprint is the union of the objects and warnings of one or more plans.
type Footprint struct {
	Objects []Object
	// Warnings are of the form "Reason: message".
	Warnings []string
}

// Read adds the output of `plan`.
func (f *Footprint) Read(plan string) error {
	warnings, objs, err := ParsePlan(plan)
	for _, warning := range warnings {
		f.Warnings = appendNew(f.Warnings, warning)
	}
	for _, obj := range objs {
		f.Add(obj.Location, obj.Unstructured)
	}
	return err
}

// Planned is one object in the output of `plan`.
type Planned struct {
	Location api.Location
	*unstructured.Unstructured
}

// ParsePlan parses the output of `plan`.
func ParsePlan(plan string) (warnings []string, objs []Planned, _ error) {
	documents := strings.Split("\n"+plan, "\n---\n# Cluster: ")
	for _, warning := range strings.Split(documents[0], "\n# Warning ")[1:] {
		warnings = append(warnings, strings.TrimSpace(strings.ReplaceAll(warning, "\n# ", " ")))
	}
	for _, document := range documents[1:] {
		heading, content, _ := strings.Cut(document, "\n")
		obj := Planned{api.LocationControlPlane, &unstructured.Unstructured{}}
		if err := yaml.Unmarshal([]byte(content), &obj.Object); err != nil {
			return nil, nil, fmt.Errorf("reading the plan: %w", err)
		}
		if strings.HasPrefix(heading, string(api.LocationWorkload)) {
			obj.Location = api.LocationWorkload
		}
		objs = append(objs, obj)
	}
	return warnings, objs, nil
}

// Add adds one object, and its namespace.
func (f *Footprint) Add(location api.Location, obj client.Object) {
	if obj.GetNamespace() != "" {
		f.Objects = appendNew(f.Objects, Object{location, schema.GroupKind{Kind: "Namespace"}, client.ObjectKey{Name: obj.GetNamespace()}})
	}
	if obj.GetName() != "" {
		f.Objects = appendNew(f.Objects, Object{location, obj.GetObjectKind().GroupVersionKind().GroupKind(), client.ObjectKeyFromObject(obj)})
	}
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// Clusters are where objects are looked for.
type Clusters struct{ ControlPlane, Workload client.Client }

// At returns the client for a location.
func (c Clusters) At(location api.Location) client.Client {
	if location == api.LocationWorkload {
		return c.Workload
	}
	return c.ControlPlane
}

// Live returns the object, or nil if it is not there.
func (c Clusters) Live(ctx context.Context, o Object) (*metav1.PartialObjectMetadata, error) {
	mapping, err := c.At(o.Location).RESTMapper().RESTMapping(o.GroupKind)
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	live := kube.Metadata(mapping.GroupVersionKind)
	if err := c.At(o.Location).Get(ctx, o.ObjectKey, live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	live.SetGroupVersionKind(mapping.GroupVersionKind)
	return live, nil
}

// Present returns those of objs that exist.
func (c Clusters) Present(ctx context.Context, objs []Object) ([]Object, error) {
	var present []Object
	for _, o := range objs {
		live, err := c.Live(ctx, o)
		if err != nil {
			return nil, fmt.Errorf("looking for the %s: %w", o, err)
		}
		if live != nil {
			present = append(present, o)
		}
	}
	return present, nil
}

// Claim returns the objects that do not exist yet. It fails if any object exists, other than a namespace in the
// ControlPlane. It writes nothing.
func (c Clusters) Claim(ctx context.Context, objs []Object) ([]Object, error) {
	present, err := c.Present(ctx, objs)
	if err != nil {
		return nil, err
	}
	if taken := slices.DeleteFunc(slices.Clone(present), Object.shared); len(taken) > 0 {
		return nil, fmt.Errorf("the service, or part of it, is in the cluster already, and could be destroyed: %s. Nothing was changed. Give a fresh cluster, or remove these", List(taken))
	}
	return slices.DeleteFunc(slices.Clone(objs), func(o Object) bool { return slices.Contains(present, o) }), nil
}

// List names objects in a message.
func List(objs []Object) string {
	names := make([]string, len(objs))
	for i, o := range objs {
		names[i] = o.String()
	}
	return text.List(names, shown)
}
