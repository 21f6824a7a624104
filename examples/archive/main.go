// Command archive is a service provider for OpenControlPlane.
package main

import (
	"embed"

	"github.com/spr/spr/runtime/provider"

	"example.com/archive/api/v1alpha1"
)

//go:embed config/crd
var crds embed.FS

// definition is the whole provider. Objects of every CRD that Plan installs block
// deletion; the fields Guard and Exempt widen or narrow that. See `spr guide deletion`.
var definition = provider.Provider[*v1alpha1.Archive, *v1alpha1.ProviderConfig]{
	AddToScheme:   v1alpha1.AddToScheme,
	CRDs:          crds,
	Plan:          Plan,
	Status:        Status,
	Hooks:         hooks,
	TenantSecrets: true,
}

func main() { provider.Main(definition) }
