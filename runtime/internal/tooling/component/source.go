package component

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// fitSource turns the generated access to SOURCE from gitHub into git, unless SOURCE is
// HOST/OWNER/REPOSITORY. ocm takes any other address under gitHub, and then cannot transfer it.
func fitSource(component *yaml.Node, source string) error {
	if _, rest, found := strings.Cut(source, "://"); found {
		source = rest
	}
	sources := field(component, "sources")
	if sources == nil || strings.Count(strings.Trim(source, "/"), "/") == 2 {
		return nil
	}
	for _, entry := range sources.Content {
		var present struct {
			Access struct {
				Type, Commit string
				RepoURL      string `yaml:"repoUrl"`
			}
		}
		if err := entry.Decode(&present); err != nil {
			return err
		}
		if node, a := field(entry, "access"), present.Access; node != nil && a.Type == "gitHub" && a.RepoURL == "${SOURCE}" {
			if err := node.Encode(gitAccess{Type: "git", Repository: quoted(a.RepoURL), Ref: "HEAD", Commit: quoted(a.Commit)}); err != nil {
				return err
			}
		}
	}
	return nil
}

type gitAccess struct {
	Type, Ref          string
	Repository, Commit yaml.Node
}

// quoted stays a string whatever ocm puts in place of its variables.
func quoted(text string) yaml.Node {
	return yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
}
