// Package samples edits the files in a project's config/samples. It changes as little text as possible, and parses the
// result to check the edit.
package samples

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/runtime/manifest"
)

// The samples.
const (
	ServiceFile  = "config/samples/service.yaml"
	ConfigFile   = "config/samples/providerconfig.yaml"
	ResourceFile = "config/samples/user-resource.yaml"
)

// yamlLine ends at any of the line breaks that the parser counts.
var yamlLine = regexp.MustCompile(`[^\r\n\x{85}\x{2028}\x{2029}]*[\r\n\x{85}\x{2028}\x{2029}]`)

// sample is a file, and one field in the spec of one of its objects.
type sample struct {
	edit.File
	field   string
	lines   []string
	objects []client.Object
	// object and node are nil if no object has the field.
	object *unstructured.Unstructured
	node   *yaml.Node
}

func parse(file edit.File, field string) (s sample, err error) {
	if !utf8.Valid(file.Text) {
		return s, fmt.Errorf("%s is not UTF-8; save it as that", file.Path)
	}
	text := file.Text
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(slices.Clip(text), '\n')
	}
	s = sample{File: file, field: field, lines: yamlLine.FindAllString(string(text), -1)}
	s.objects, err = manifest.Parse(manifest.File{Name: file.Path, Data: text})
	if err != nil {
		return s, err
	}
	for _, obj := range s.objects {
		content := obj.(*unstructured.Unstructured)
		if _, found, _ := unstructured.NestedFieldNoCopy(content.Object, "spec", field); found && s.object == nil {
			s.object = content
		}
	}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); s.node == nil; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return s, fmt.Errorf("%s: %w", file.Path, err)
		}
		_, spec := child(document.Content[0], "spec")
		_, s.node = child(spec, field)
	}
	return s, nil
}

// child returns the key and value of a field, or nil if the mapping does not contain the field directly.
func child(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil, nil
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}

// split returns the text before a node, and from it on.
func (s sample) split(node *yaml.Node) (before, after string) {
	offset := len(string([]rune(s.lines[node.Line-1])[:node.Column-1]))
	for _, line := range s.lines[:node.Line-1] {
		offset += len(line)
	}
	text := strings.Join(s.lines, "")
	return text[:offset], text[offset:]
}

// means reports whether text parses to the sample with that value in its field, and no other change.
func (s sample) means(text string, value any) bool {
	want := slices.Clone(s.objects)
	changed := s.object.DeepCopy()
	want[slices.Index(want, client.Object(s.object))] = changed
	got, err := manifest.Parse(manifest.File{Name: s.Path, Data: []byte(text)})
	return err == nil && unstructured.SetNestedField(changed.Object, value, "spec", s.field) == nil && equality.Semantic.DeepEqual(got, want)
}

// tangled is the error for a field that cannot be edited on its own.
func (s sample) tangled() error {
	return fmt.Errorf("spec.%s in %s cannot be edited on its own, as with an anchor or a merge key; write it out plainly", s.field, s.Path)
}
