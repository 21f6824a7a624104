// Package spr holds the changelog, for `spr upgrade`. It is not part of the API.
package spr

import _ "embed"

// Changelog is CHANGELOG.md.
//
//go:embed CHANGELOG.md
var Changelog string
