// Package runtime gives the generator the source of the packages below it, and access to their chart, input and
// forecast functions. Providers import those packages directly. This package is not copied into a project, and is not
// part of the API.
package runtime

import "embed"

// Source has one folder for each package.
//
//go:embed api chart cmd compat conformance guard internal landscape manifest provider providertest
var Source embed.FS
