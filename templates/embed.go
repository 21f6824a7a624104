// Package templates holds what `spr init` writes.
//
// Files ending in .tmpl are rendered with text/template. project/ is the project itself,
// chart/ the derived files that differ for a chart, checkout/ the one that differs with
// --runtime-dir, runtime/ the module file of its copy of the runtime, and
// sample/ the service that is installed when no other is given. Of what
// `spr migrate` adds, migrated/ is kept current by upgrades, and migration/ is written once.
// `make generate` refreshes the module files and the CRDs from generated projects.
package templates

import "embed"

// Files has those folders.
//
//go:embed all:project chart checkout migrated migration runtime sample
var Files embed.FS

// Selected has a line "PATH VERSION" for each module in the graph of a generated project,
// including those that it does not import.
//
//go:embed selected.txt
var Selected string
