// Package component builds a provider's OCM component from the author's component.yaml and the service's images and charts.
package component

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/spr/spr/runtime/internal/plan/artifact"
)

// placeholder is the registry of the sample service's image, which does not exist and so cannot be transferred.
const placeholder = "example.com/"

// Complete adds a resource to the author's component constructor for each artifact that it lacks. It also returns the
// placeholder images that it left out. Variables are left for ocm to expand. source is the value of SOURCE.
func Complete(constructor []byte, source string, list artifact.List) (completed []byte, leftOut []string, err error) {
	documents, err := parse(constructor)
	if err != nil {
		return nil, nil, fmt.Errorf("%w\nIt must be YAML before its variables are filled in, so put those in quotes", err)
	}
	home, listed, err := survey(documents)
	if err != nil {
		return nil, nil, err
	}
	if err := fitSource(home, source); err != nil {
		return nil, nil, err
	}
	var wanted []resource
	for _, image := range list.Images {
		if strings.HasPrefix(image, placeholder) {
			leftOut = append(leftOut, image)
			continue
		}
		r, err := imageResource(image)
		if err != nil {
			return nil, nil, err
		}
		wanted = append(wanted, r)
	}
	for _, chart := range list.Charts {
		wanted = append(wanted, chartResource(chart))
	}
	for _, r := range wanted {
		if slices.Contains(listed, r.Access.target()) || slices.Contains(listed, r.ExtraIdentity.Reference) {
			continue
		}
		if err := add(home, r); err != nil {
			return nil, nil, err
		}
		listed = append(listed, r.ExtraIdentity.Reference)
	}

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return nil, nil, err
		}
	}
	err = encoder.Close()
	return out.Bytes(), leftOut, err
}

// parse returns the content of each document that is not empty.
func parse(constructor []byte) (documents []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(constructor))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if content := document.Content[0]; content.ShortTag() != "!!null" {
			documents = append(documents, content)
		}
	}
}

// survey returns the component that has the provider's image, or else the first one, and the artifacts that any
// component lists.
func survey(documents []*yaml.Node) (home *yaml.Node, listed []string, err error) {
	for _, document := range documents {
		components := []*yaml.Node{document}
		if list := field(document, "components"); list != nil {
			components = list.Content
		}
		for _, component := range components {
			var content struct{ Resources []resource }
			if err := component.Decode(&content); err != nil {
				return nil, nil, fmt.Errorf("this is not a component: %w", err)
			}
			for _, r := range content.Resources {
				listed = append(listed, r.Access.target(), r.ExtraIdentity.Reference)
			}
			if home == nil || slices.ContainsFunc(content.Resources, func(r resource) bool { return r.Access.ImageReference == "${IMAGE}" }) {
				home = component
			}
		}
	}
	if home == nil || home.Kind != yaml.MappingNode {
		return nil, nil, errors.New("there is no component; restore the file from .spr/base/component.yaml.base")
	}
	return home, listed, nil
}

// add appends a resource. It rebuilds the list, because the list may be missing, null or an alias.
func add(component *yaml.Node, r resource) error {
	var content struct{ Resources []yaml.Node }
	var entry yaml.Node
	if err := errors.Join(component.Decode(&content), entry.Encode(r)); err != nil {
		return err
	}
	list := field(component, "resources")
	if list == nil {
		list = &yaml.Node{}
		component.Content = append(component.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "resources"}, list)
	}
	*list = yaml.Node{Kind: yaml.SequenceNode, Anchor: list.Anchor}
	for _, item := range append(content.Resources, entry) {
		list.Content = append(list.Content, &item)
	}
	return nil
}

func field(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

// fitSource changes the generated access type for SOURCE from gitHub to git, unless SOURCE is HOST/OWNER/REPOSITORY.
// ocm accepts other addresses as gitHub, but then cannot transfer them.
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

// quoted returns a node that stays a string after ocm has expanded its variables.
func quoted(text string) yaml.Node {
	return yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
}
