// Package templates holds what `spr init` writes.
//
// Files ending in .tmpl are rendered with text/template. project/ is the project
// itself, runtime/ the module file of its copy of the runtime, and sample/ the
// service that is installed when no manifests are given. `make generate` refreshes
// the module files and the CRDs from a generated project.
package templates

import "embed"

// Files has the folders project, runtime and sample.
//
//go:embed all:project runtime sample
var Files embed.FS
