// Package docs holds the manual, for `spr guide`. It is not part of the API.
package docs

import "embed"

// Pages has one Markdown file for each topic.
//
//go:embed *.md
var Pages embed.FS

// Group is the topics for one kind of reader, in the order in which to read them.
type Group struct {
	Name   string
	Topics []string
}

// Groups has each page once.
var Groups = []Group{
	{"Authors", []string{
		"installing", "getting-started", "plan", "charts", "hooks", "own-crds",
		"workload", "changing", "deletion", "testing", "releasing", "upgrade", "migrate",
	}},
	{"Operators", []string{"operating", "rollouts", "troubleshooting", "pull-secrets"}},
	{"Tenants", []string{"tenants", "takeover"}},
	{"Reference", []string{"glossary", "reference", "performance"}},
	{"Contributors", []string{"architecture", "developing"}},
}
