package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/internal/status/text"
)

// maxDocuments leaves room beyond MaxObjects for empty documents and repeated objects.
const maxDocuments = 10 * MaxObjects

var (
	separator    = regexp.MustCompile(`^\x{FEFF}?(---|\.\.\.|%YAML +[0-9.]+)([ \t]|$)`)
	kindKey      = regexp.MustCompile(`(?m)^kind:`)
	yamlError    = regexp.MustCompile(`^yaml: line (\d+): (.*)`)
	grammarError = regexp.MustCompile(`^did not find expected (key|node content|<document start>|'-' indicator|',' or)`)
	newline      = []byte("\n")
	// lineBreaks has all of YAML's line breaks. If split missed a separator, every object after it would be lost.
	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// Parse returns the objects in files, as *unstructured.Unstructured. It reads
// YAML as kubectl does, skips empty documents and unpacks lists. An object that
// appears twice is returned once if the two are equal, and is an error if not.
// Aliases may not take the files past MaxSize. Files with too many values or documents are refused before they are parsed.
func Parse(files ...File) ([]client.Object, error) {
	var docs []document
	values := 0
	for _, file := range files {
		data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file.Data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		if values += input.Values(data); values > input.MaxValues {
			return nil, input.TooManyValues(file.Name)
		}
		if docs = append(docs, split(file.Name, []byte(lineBreaks.Replace(string(data))))...); len(docs) > maxDocuments {
			return nil, fmt.Errorf("%s takes the manifests past the limit of %d documents", file.Name, maxDocuments)
		}
	}
	if err := checkAliases(docs); err != nil {
		return nil, err
	}
	c := collector{seen: map[identity]sighting{}}
	for _, doc := range docs {
		if err := c.addDocument(doc); err != nil {
			return nil, err
		}
	}
	return c.objects, nil
}

func checkAliases(docs []document) error {
	size := 0
	for _, doc := range docs {
		size += len(doc.data)
	}
	for _, doc := range docs {
		growth := input.AliasGrowth(doc.data)
		size += growth
		if growth > 0 && size > MaxSize {
			return fmt.Errorf("%s: expanding the YAML aliases takes the manifests past the limit of %d MiB", doc, MaxSize>>20)
		}
	}
	return nil
}

// document is a part of a file that starts on the given line, counted from 1.
type document struct {
	file string
	line int
	data []byte
}

// String is the position of the document's first content.
func (d document) String() string {
	blank := len(d.data) - len(bytes.TrimLeft(d.data, " \t\n"))
	return fmt.Sprintf("%s: line %d", d.file, d.from(blank).line)
}

func (d document) from(offset int) document {
	return document{d.file, d.line + bytes.Count(d.data[:offset], newline), d.data[offset:]}
}

func split(file string, data []byte) []document {
	var docs []document
	rest, offset, lineStart := document{file, 1, data}, 0, 0
	for line := range bytes.Lines(data) {
		if match := separator.Find(bytes.TrimSuffix(line, newline)); match != nil {
			end := lineStart + len(match)
			docs = append(docs, document{file, rest.line, data[offset:lineStart]})
			rest, offset = rest.from(end-offset), end
		}
		lineStart += len(line)
	}
	return append(docs, rest)
}

// values returns the document as JSON. A stream of JSON values gives several.
func (d document) values() ([]json.RawMessage, error) {
	var values []json.RawMessage
	stream := json.NewDecoder(bytes.NewReader(d.data))
	for bytes.HasPrefix(bytes.TrimSpace(d.data), []byte("{")) && stream.More() {
		offset := int(stream.InputOffset())
		var value json.RawMessage
		if err := stream.Decode(&value); err != nil {
			if len(values) == 0 {
				break // YAML in flow style, or a mistake that the YAML parser will report.
			}
			rest, err := d.from(offset).values()
			return append(values, rest...), err
		}
		values = append(values, value)
	}
	if len(values) > 0 {
		return values, nil
	}

	// Left to the parser, the second object would silently overwrite the first.
	if kinds := kindKey.FindAllIndex(d.data, 2); len(kinds) == 2 {
		return nil, fmt.Errorf("%s: a second kind in one document; is a --- line missing?", d.from(kinds[1][0]))
	}
	value, err := yaml.YAMLToJSON(d.data)
	if err != nil {
		return nil, d.place(err)
	}
	return []json.RawMessage{value}, nil
}

// place converts the line number in a YAML error to the line in the file.
func (d document) place(err error) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return fmt.Errorf("%s: %s", d, text.Truncate(strings.TrimPrefix(err.Error(), "yaml: "), 200))
	}
	line, _ := strconv.Atoi(parts[1])
	if !grammarError.MatchString(parts[2]) {
		line-- // The library counts from 0 for errors of grammar, and from 1 for the rest.
	}
	last := bytes.Count(bytes.TrimRight(d.data, "\n"), newline)
	return fmt.Errorf("%s: line %d: %s", d.file, d.line+min(line, last), parts[2])
}

type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

type sighting struct {
	at     document
	object *unstructured.Unstructured
}

type collector struct {
	objects []client.Object
	seen    map[identity]sighting
}

func (c *collector) addDocument(doc document) error {
	values, err := doc.values()
	if err != nil {
		return err
	}
	for _, value := range values {
		if err := c.add(doc, value); err != nil {
			return fmt.Errorf("%s: %w", doc, err)
		}
	}
	return nil
}

// header has the fields that are validated in every object and list.
type header struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
}

func (c *collector) add(at document, value json.RawMessage) error {
	if string(value) == "null" {
		return nil
	}
	if !bytes.HasPrefix(value, []byte("{")) {
		return errors.New("this is not a Kubernetes object: want a mapping with apiVersion, kind and metadata")
	}
	var head header
	if err := utiljson.Unmarshal(value, &head); err != nil {
		return fmt.Errorf("%w (names, labels and annotations are strings: quote such values)", err)
	}
	version, err := schema.ParseGroupVersion(head.APIVersion)
	switch {
	case err != nil:
		return err
	case version.Group == "kustomize.config.k8s.io":
		return errors.New("a kustomization is not a Kubernetes object: give its folder to `spr init`, or use the output of `kubectl kustomize`")
	case head.APIVersion == "" || head.Kind == "":
		return errors.New("this is not a Kubernetes object: apiVersion or kind is missing")
	case head.Metadata.Name == "" && strings.HasSuffix(head.Kind, "List"):
		return c.addItems(at, value)
	case head.Metadata.Name == "":
		return fmt.Errorf("the %s has no metadata.name", head.Kind)
	}

	if len(c.objects) == maxDocuments {
		return fmt.Errorf("there are over %d objects, and the limit is %d", maxDocuments, MaxObjects)
	}
	obj := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(value, &obj.Object); err != nil {
		return err
	}
	id := identity{obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()}
	first, repeated := c.seen[id]
	if !repeated {
		c.seen[id] = sighting{at, obj}
		c.objects = append(c.objects, obj)
	} else if !reflect.DeepEqual(first.object, obj) {
		return fmt.Errorf("%s %s differs from its first definition at %s", head.Kind, text.Name(id.namespace, id.name), first.at)
	}
	return nil
}

func (c *collector) addItems(at document, value json.RawMessage) error {
	var list struct {
		Items []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(value, &list); err != nil {
		return err
	}
	for i, item := range list.Items {
		if err := c.add(at, item); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}
