// Package crds judges the change of a CRD against the resources that it has, and moves
// them off the versions that go.
package crds

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

// AwaitsWebhook starts the message of a CRD that cannot be changed while the service's pods are down.
const AwaitsWebhook = "is left as it is until the service's webhook"

type definition = apiextensionsv1.CustomResourceDefinition

// Change is a CRD as it is, and as a plan wants it.
type Change struct{ Live, Wanted *definition }

// Kind is that of its resources.
func (c Change) Kind() schema.GroupKind {
	return schema.GroupKind{Group: c.Live.Spec.Group, Kind: c.Live.Spec.Names.Kind}
}

// NeedsMigration reports whether the resources must be gone through before the CRD changes.
func (c Change) NeedsMigration() bool {
	return c.rewrites() || slices.ContainsFunc(c.Live.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return version(c.Wanted, v.Name) == nil
	})
}

// rewrites reports whether any resource may be stored in a version that could no longer be read.
func (c Change) rewrites() bool {
	return slices.ContainsFunc(c.Live.Status.StoredVersions, func(stored string) bool {
		// Between versions of one schema, no webhook is missed. That lets a change drop one that is down.
		kept, target := version(c.Wanted, stored), version(c.Wanted, c.target())
		return kept == nil || converts(c.Live) && !converts(c.Wanted) && stored != c.target() && !sameShape(version(c.Live, stored), kept, target)
	})
}

func sameShape(versions ...*apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return !slices.ContainsFunc(versions, func(v *apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v == nil || !equality.Semantic.DeepEqual(v.Schema, versions[0].Schema)
	})
}

// shared returns the best version that both serve, or "" if there is none.
func (c Change) shared() string {
	candidates := []string{storage(c.Wanted), storage(c.Live)}
	for _, v := range c.Wanted.Spec.Versions {
		candidates = append(candidates, v.Name)
	}
	for _, name := range candidates {
		if apihelpers.HasServedCRDVersion(c.Live, name) && apihelpers.HasServedCRDVersion(c.Wanted, name) {
			return name
		}
	}
	return ""
}

// target is the version to migrate to.
func (c Change) target() string {
	if shared := c.shared(); shared != "" {
		return shared
	}
	return storage(c.Wanted)
}

// Destination reports whether the resources have to be stored anew, and in which version.
// There is none if the two serve no version in common.
func (c Change) Destination() (version string, moves bool) { return c.shared(), c.rewrites() }

// Stranded reports whether there are resources that no migration could take along, because
// the two serve no version in common.
func (c Change) Stranded(ctx context.Context, cluster client.Reader) (bool, error) {
	if to, moves := c.Destination(); !moves || to != "" {
		return false, nil
	}
	if readable(c.Live) == "" {
		return true, nil
	}
	list := kube.MetadataList(c.Kind().WithVersion(readable(c.Live)))
	if err := cluster.List(ctx, list, client.Limit(1)); err != nil {
		return false, fmt.Errorf("listing %s: %w", c.Live.Name, err)
	}
	return len(list.Items) > 0, nil
}

func version(crd *definition, name string) *apiextensionsv1.CustomResourceDefinitionVersion {
	i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name })
	if i < 0 {
		return nil
	}
	return &crd.Spec.Versions[i]
}

func storage(crd *definition) string {
	name, _ := apihelpers.GetCRDStorageVersion(crd)
	return name
}

// readable is the served version that is least likely to need conversion, or "".
func readable(crd *definition) (name string) {
	for _, v := range crd.Spec.Versions {
		if v.Served && (v.Storage || name == "") {
			name = v.Name
		}
	}
	return name
}

func converts(crd *definition) bool {
	return crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}
