// Package runtime holds the source of the packages below it, which `spr init`
// copies into a project. Providers import those packages, and not this one.
package runtime

import "embed"

// Source has one folder for each package.
//
//go:embed api chart conformance guard internal landscape manifest provider
var Source embed.FS
