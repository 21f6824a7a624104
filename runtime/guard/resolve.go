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
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	crdResource  = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	errNotServed = errors.New("its CRD serves no version, so stored objects cannot be seen")
)

// definition says how to list one kind.
type definition struct {
	kind schema.GroupKind
	// resource has no version if none is served.
	resource schema.GroupVersionResource
	// crd and revision are empty for a kind that no CRD defines.
	crd, revision string
	// neverServed is set for a CRD that has never been served, and so has no objects.
	neverServed bool
	// categories and labels come from the CRD.
	categories []string
	labels     labels.Set
}

// lookup returns the definition in the live CRD of that name, or nil if there is
// none. Schemas are large, so the CRD is read in full only when it has changed.
func (g *Guard) lookup(ctx context.Context, name string) (*definition, error) {
	if known, ok := g.known(name); ok {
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

func (g *Guard) known(name string) (definition, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	def, ok := g.definitions[name]
	return def, ok
}

func revision(obj metav1.Object) string { return string(obj.GetUID()) + "/" + obj.GetResourceVersion() }

func define(crd *apiextensionsv1.CustomResourceDefinition) definition {
	def := definition{
		kind:       schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind},
		resource:   schema.GroupVersionResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural},
		crd:        crd.Name,
		revision:   revision(crd),
		categories: crd.Spec.Names.Categories,
		labels:     crd.Labels,
		// The API server serves a CRD as soon as either condition is true.
		neverServed: !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) &&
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

// resolve returns the kinds in the CRDs of scope and in the groups and CRDs that its Kinds select.
func (g *Guard) resolve(ctx context.Context, scope Scope) ([]definition, []Failure) {
	names := slices.Clone(scope.CRDs)
	var defs []definition
	var failures []Failure

	var installed []installedCRD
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
		for _, crd := range installed {
			if schema.ParseGroupResource(crd.name).Group == group {
				names = append(names, crd.name)
			}
		}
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
	selected, unread := g.selected(ctx, scope.Kinds, installed, names)
	builtIn := slices.DeleteFunc(discovered, func(d definition) bool { return slices.Contains(names, d.resource.GroupResource().String()) })
	return slices.Concat(defs, selected, builtIn), append(failures, unread...)
}

// selected returns the kinds whose CRDs a Category or CRDSelector in matches selects. It skips the CRDs in except.
func (g *Guard) selected(ctx context.Context, matches []Match, installed []installedCRD, except []string) (defs []definition, failures []Failure) {
	candidates := slices.DeleteFunc(slices.Clone(installed), func(crd installedCRD) bool {
		return slices.Contains(except, crd.name) || !slices.ContainsFunc(matches, func(m Match) bool {
			return m.byCRD() && (m.Group == "" || m.Group == schema.ParseGroupResource(crd.name).Group) && compile(m.CRDSelector).Matches(crd.labels)
		})
	})
	found, errs := inParallel(candidates, func(crd installedCRD) (*definition, error) {
		if known, _ := g.known(crd.name); known.revision == crd.revision {
			return &known, nil
		}
		return g.lookup(ctx, crd.name)
	})
	for i, def := range found {
		if errs[i] != nil {
			failures = append(failures, Failure{What: candidates[i].name, Err: errs[i]})
		} else if def != nil && slices.ContainsFunc(matches, func(m Match) bool { return m.byCRD() && m.coversDefinition(*def) }) {
			defs = append(defs, *def)
		}
	}
	return defs, failures
}

// groups returns the API groups of the matches that have no Category or CRDSelector.
func groups(matches []Match) []string {
	var names []string
	for _, m := range matches {
		if !m.byCRD() {
			names = append(names, m.Group)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// installedCRD is what a list of metadata says about a CRD.
type installedCRD struct {
	name, revision string
	labels         labels.Set
}

func (g *Guard) installedCRDs(ctx context.Context) ([]installedCRD, error) {
	var crds []installedCRD
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return g.metadata.Resource(crdResource).List(ctx, options)
	}}
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		crd := item.(*metav1.PartialObjectMetadata)
		crds = append(crds, installedCRD{crd.Name, revision(crd), crd.Labels})
		return nil
	})
	return crds, err
}

// discover reads only one group, so that a broken aggregated API elsewhere in the cluster does not matter. If a version
// cannot be read, it returns the kinds of the other versions together with the error.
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

// Unmatched returns the entries of scope.Kinds that name nothing in the cluster. Check assumes that such a kind has no
// resources, so a misspelt entry guards nothing. Call Unmatched once the service runs, and warn of what it returns.
func (g *Guard) Unmatched(ctx context.Context, scope Scope) ([]Match, error) {
	defs, failures := g.resolve(ctx, Scope{Kinds: scope.Kinds})
	if len(failures) > 0 {
		return nil, failures[0]
	}
	return slices.DeleteFunc(slices.Clone(scope.Kinds), func(m Match) bool {
		return slices.ContainsFunc(defs, m.coversDefinition)
	}), nil
}
