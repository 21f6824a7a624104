// Package templates holds what `spr init` writes.
//
// Files ending in .tmpl are rendered with text/template. project/ is the project
// itself, chart/ the derived files that differ for a chart, runtime/ the module file
// of its copy of the runtime, and sample/ the service that is installed when no other
// is given. `make generate` refreshes the module files and the CRDs from generated projects.
package templates

import "embed"

// Files has the folders project, chart, runtime and sample.
//
//go:embed all:project chart runtime sample
var Files embed.FS
