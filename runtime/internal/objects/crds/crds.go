// Package crds checks whether a change to a CRD would lose data in existing resources, and migrates those resources
// away from API versions that are being removed.
package crds

import (
	"cmp"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AwaitsWebhook starts the message of a CRD that cannot be changed while the service's pods are down.
const AwaitsWebhook = "is left as it is until the service's webhook"

type definition = apiextensionsv1.CustomResourceDefinition

// Change is a live CRD together with the CRD that a plan wants.
type Change struct{ Live, Wanted *definition }

// Kind returns the kind that the CRD defines.
func (c Change) Kind() schema.GroupKind {
	return schema.GroupKind{Group: c.Live.Spec.Group, Kind: c.Live.Spec.Names.Kind}
}

// NeedsMigration reports whether the resources, or their managed fields, must be rewritten before the CRD changes.
func (c Change) NeedsMigration() bool {
	return c.rewrites() || c.ChangesDefaults() || slices.ContainsFunc(c.Live.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return version(c.Wanted, v.Name) == nil
	})
}

// rewrites reports whether any resource may be stored in a version that could no longer be read.
func (c Change) rewrites() bool {
	return slices.ContainsFunc(c.Live.Status.StoredVersions, func(stored string) bool {
		// Versions with the same schema need no conversion, so an upgrade can drop a conversion webhook that is down.
		kept, target := version(c.Wanted, stored), version(c.Wanted, c.target())
		return kept == nil || Converts(c.Live) && !Converts(c.Wanted) && stored != c.target() && !sameSchema(version(c.Live, stored), kept, target)
	})
}

func sameSchema(versions ...*apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return !slices.ContainsFunc(versions, func(v *apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v == nil || !equality.Semantic.DeepEqual(v.Schema, versions[0].Schema)
	})
}

// shared returns the preferred version that the live and the wanted CRD both serve, or "" if there is none.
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
func (c Change) target() string { return cmp.Or(c.shared(), storage(c.Wanted)) }

// Destination returns the version to migrate to, and whether the resources must be rewritten. The version is "" if the
// live and the wanted CRD serve no version in common.
func (c Change) Destination() (version string, moves bool) { return c.shared(), c.rewrites() }

// Strands reports whether any resources would have to be migrated, but have no version to migrate to.
func (c Change) Strands() bool { return c.rewrites() && c.shared() == "" }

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

// Readable returns the served version that is least likely to need conversion, or "".
func Readable(crd *definition) (name string) {
	for _, v := range crd.Spec.Versions {
		if v.Served && (v.Storage || name == "") {
			name = v.Name
		}
	}
	return name
}

// Converts reports whether a CRD has a conversion webhook.
func Converts(crd *definition) bool {
	return crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}
