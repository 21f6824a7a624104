// Package docs holds the manual, for `spr guide`. It is not part of the API.
package docs

import "embed"

// Pages has one Markdown file for each topic.
//
//go:embed *.md
var Pages embed.FS
