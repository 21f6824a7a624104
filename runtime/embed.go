// Package runtime is what the generator needs of the packages below it: their
// source, and their judgement of a service. Providers import those packages. This one
// is not copied into a project, and is not part of the API.
package runtime

import "embed"

// Source has one folder for each package.
//
//go:embed api chart cmd compat conformance guard internal landscape manifest provider providertest
var Source embed.FS
