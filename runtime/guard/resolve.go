package guard

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	crdResource  = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	errNotServed = errors.New("its CRD serves no version, so stored objects cannot be seen")
)

// definition is how to list one kind.
type definition struct {
	kind schema.GroupKind
	// resource has no version if none is served.
	resource schema.GroupVersionResource
	// crd and revision are empty for a kind that no CRD defines.
	crd, revision string
	// unborn is set for a CRD that has never been served, and so has no objects.
	unborn bool
}

// lookup returns the definition in the live CRD of that name, or nil if there is
// none. Schemas are large, so the CRD is read in full only when it has changed.
func (g *Guard) lookup(ctx context.Context, name string) (*definition, error) {
	g.mu.Lock()
	known, ok := g.definitions[name]
	g.mu.Unlock()
	if ok {
		live, err := g.metadata.Resource(crdResource).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		if revision(live) == known.revision {
			return &known, nil
		}
	}
	crd, err := g.crds.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	def := define(crd)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.definitions[name] = def
	return &def, nil
}

func revision(obj metav1.Object) string { return string(obj.GetUID()) + "/" + obj.GetResourceVersion() }

func define(crd *apiextensionsv1.CustomResourceDefinition) definition {
	def := definition{
		kind:     schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind},
		resource: schema.GroupVersionResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural},
		crd:      crd.Name,
		revision: revision(crd),
		// The API server serves a CRD as soon as either condition is true.
		unborn: !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) &&
			!apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.NamesAccepted),
	}
	// The storage version is the one most likely to need no conversion webhook.
	for _, version := range crd.Spec.Versions {
		if version.Served && (version.Storage || def.resource.Version == "") {
			def.resource.Version = version.Name
		}
	}
	return def
}

// resolve returns the kinds in the CRDs of scope and in the groups of its Kinds.
func (g *Guard) resolve(ctx context.Context, scope Scope) ([]definition, []Failure) {
	names := slices.Clone(scope.CRDs)
	var defs []definition
	var failures []Failure

	var installed []string
	if len(scope.Kinds) > 0 {
		var err error
		installed, err = g.installedCRDs(ctx)
		if err != nil {
			return nil, []Failure{{What: "CustomResourceDefinitions", Err: err}}
		}
	}
	var discovered []definition
	for _, group := range groups(scope.Kinds) {
		// Discovery omits a CRD that serves no version, so CRDs are looked up too.
		names = append(names, slices.DeleteFunc(slices.Clone(installed), func(name string) bool {
			return schema.ParseGroupResource(name).Group != group
		})...)
		served, err := g.discover(ctx, group)
		if err != nil {
			failures = append(failures, Failure{What: fmt.Sprintf("API group %q", group), Err: err})
		}
		discovered = append(discovered, served...)
	}

	slices.Sort(names)
	names = slices.Compact(names)
	found, errs := inParallel(names, func(name string) (*definition, error) { return g.lookup(ctx, name) })
	for i, def := range found {
		if errs[i] != nil {
			failures = append(failures, Failure{What: names[i], Err: errs[i]})
		} else if def != nil {
			defs = append(defs, *def)
		}
	}
	builtIn := slices.DeleteFunc(discovered, func(d definition) bool { return slices.Contains(names, d.resource.GroupResource().String()) })
	return append(defs, builtIn...), failures
}

func groups(matches []Match) []string {
	var names []string
	for _, m := range matches {
		names = append(names, m.Group)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (g *Guard) installedCRDs(ctx context.Context) ([]string, error) {
	var names []string
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := g.metadata.Resource(crdResource).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			names = append(names, page.Items[i].Name)
		}
		if page.Continue == "" {
			return names, nil
		}
		options.Continue = page.Continue
	}
}

// discover asks for one group alone, so that a broken aggregated API elsewhere
// in the cluster does not matter. If a version cannot be read, it returns the
// kinds of the others beside the error.
func (g *Guard) discover(ctx context.Context, group string) ([]definition, error) {
	prefix, versions := "/api", []metav1.GroupVersionForDiscovery{{Version: "v1"}}
	if group != "" {
		prefix = path.Join("/apis", group)
		var info metav1.APIGroup
		if err := g.discovery.Get().AbsPath(prefix).Do(ctx).Into(&info); apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		versions = info.Versions
	}

	var defs []definition
	var failed error
	for _, version := range versions {
		var list metav1.APIResourceList
		if err := g.discovery.Get().AbsPath(prefix, version.Version).Do(ctx).Into(&list); err != nil {
			failed = fmt.Errorf("version %s: %w", version.Version, err)
		}
		for _, resource := range list.APIResources {
			def := definition{
				kind:     schema.GroupKind{Group: group, Kind: resource.Kind},
				resource: schema.GroupVersionResource{Group: group, Version: version.Version, Resource: resource.Name},
			}
			listable := slices.Contains(resource.Verbs, "list") && !strings.Contains(resource.Name, "/")
			if listable && !slices.ContainsFunc(defs, func(d definition) bool { return d.kind == def.kind }) {
				defs = append(defs, def)
			}
		}
	}
	return defs, failed
}

// Unmatched returns the entries of scope.Kinds that name nothing in the cluster.
// Check takes such a kind to have no resources, so a misspelt one guards
// nothing: call Unmatched once the service runs, and warn of what it returns.
func (g *Guard) Unmatched(ctx context.Context, scope Scope) ([]Match, error) {
	defs, failures := g.resolve(ctx, Scope{Kinds: scope.Kinds})
	if len(failures) > 0 {
		return nil, failures[0]
	}
	return slices.DeleteFunc(slices.Clone(scope.Kinds), func(m Match) bool {
		return slices.ContainsFunc(defs, func(d definition) bool { return m.Covers(d.kind) })
	}), nil
}
