// Command scaffold is a service provider for OpenControlPlane.
package main

import (
	"embed"

	"github.com/spr/spr/runtime/provider"

	"example.com/scaffold/api/v1alpha1"
)

//go:embed config/crd
var crds embed.FS

// definition is the whole provider. Objects of every CRD that Plan installs block
// deletion; the fields Guard and Exempt widen or narrow that. See `spr guide deletion`.
var definition = provider.Provider[*v1alpha1.Scaffold, *v1alpha1.ProviderConfig]{
	AddToScheme: v1alpha1.AddToScheme,
	CRDs:        crds,
	Plan:        Plan,
	Hooks:       hooks,
}

func main() { provider.Main(definition) }
