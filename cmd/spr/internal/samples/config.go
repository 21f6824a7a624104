package samples

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
	"github.com/spr/spr/runtime/api"
)

// Config is the sample of a ProviderConfig that offers a chart.
type Config struct {
	sample
	// Versions are never empty.
	Versions []api.ChartVersion
}

// ParseConfig reads a ConfigFile.
func ParseConfig(file edit.File) (Config, error) {
	s, err := parse(file, "versions")
	c := Config{sample: s}
	if err != nil {
		return c, err
	}
	if s.object != nil {
		data, _ := json.Marshal(s.object.Object["spec"]) // It came from JSON.
		var spec api.ChartSpec
		var mismatch *json.UnmarshalTypeError
		if err := json.Unmarshal(data, &spec); errors.As(err, &mismatch) && mismatch.Type.Name() == "string" {
			return c, fmt.Errorf("spec.%s in %s is a %s, and must be text; put it in quotes", mismatch.Field, file.Path, mismatch.Value)
		} else if err != nil {
			return c, fmt.Errorf("%s: %w", file.Path, err)
		}
		c.Versions = spec.Versions
	}
	switch {
	case len(c.Versions) == 0:
		return c, fmt.Errorf("%s is missing or has no spec.versions, so there is no version to go on from; restore it from version control", file.Path)
	case s.node == nil || len(s.node.Content) != len(c.Versions):
		return c, s.tangled()
	}
	return c, nil
}

// Offer returns the text with one more version. If its values equal those of Versions[like], they are copied from there
// with their comments.
func (c Config) Offer(version api.ChartVersion, like int) ([]byte, error) {
	data, err := json.Marshal(version)
	var entry any
	if err == nil {
		err = utiljson.Unmarshal(data, &entry)
	}
	if err != nil {
		return nil, err
	}
	entries, _, _ := unstructured.NestedSlice(c.object.Object, "spec", c.field)
	var text string
	if c.node.Style&yaml.FlowStyle != 0 {
		// The parser gives a position only for the start of a flow-style list. JSON is valid in both YAML and JSON files.
		before, after := c.split(c.node)
		head, rest, _ := strings.Cut(after, "[")
		text, entries = before+head+"["+string(data)+","+rest, slices.Insert(entries, 0, entry)
	} else {
		text, err = c.appended(version, like)
		entries = append(entries, entry)
	}
	if err == nil && !c.means(text, entries) {
		err = c.tangled()
	}
	return []byte(text), err
}

// appended adds version after the last item of a block-style list.
func (c Config) appended(version api.ChartVersion, like int) (string, error) {
	last, model := c.node.Content[len(c.node.Content)-1], c.node.Content[like]
	start := last.Line - 1
	for start > 0 && !strings.HasPrefix(strings.TrimSpace(c.lines[start]), "-") {
		start--
	}
	dash := indentOf(c.lines[start])
	indent := max(model.Column-1, dash+2)
	pad := strings.Repeat(" ", indent)

	entry := pad[:dash] + "-" + pad[dash+1:] + "version: " + strconv.Quote(version.Version) + "\n"
	for _, field := range [][2]string{{"chartURL", version.ChartURL}, {"chartPullSecret", version.ChartPullSecret}} {
		if field[1] == "" {
			continue
		}
		value, err := scaffold.Scalar(field[1])
		if err != nil {
			return "", err
		}
		entry += pad + field[0] + ": " + value + "\n"
	}
	entry += pad + "chartVersion: " + strconv.Quote(version.ChartVersion) + "\n"
	if version.SkipSchemaValidation {
		entry += pad + "skipSchemaValidation: true\n"
	}

	old := c.Versions[like]
	if values := version.HelmValues; values != nil {
		lines := c.copyOf(model, "helmValues", pad)
		if lines == "" || old.HelmValues == nil || string(old.HelmValues.Raw) != string(values.Raw) {
			block, err := scaffold.Indented(indent+2, values.Raw)
			if err != nil {
				return "", err
			}
			if string(values.Raw) == "{}" {
				block = " {}"
			}
			lines = pad + "helmValues:" + block + "\n"
		}
		entry += lines
	}
	if values := version.HelmValuesYAML; values != "" {
		lines := c.copyOf(model, "helmValuesYAML", pad)
		if lines == "" || old.HelmValuesYAML != values {
			block, err := scaffold.Scalar(values)
			if err != nil {
				return "", err
			}
			lines = pad + "helmValuesYAML: " + strings.ReplaceAll(block, "\n", "\n"+pad) + "\n"
		}
		entry += lines
	}
	return strings.Join(slices.Insert(slices.Clone(c.lines), c.end(start, dash), entry), ""), nil
}

// copyOf returns the lines of a field and the comments directly above it, or "" if they cannot be copied on their own.
func (c Config) copyOf(entry *yaml.Node, field, pad string) string {
	key, value := child(entry, field)
	if key == nil || entry.Style&yaml.FlowStyle != 0 || key.Column-1 != len(pad) || hasAnchor(value) {
		return ""
	}
	at := key.Line - 1
	start := at
	for key != entry.Content[0] && strings.HasPrefix(c.lines[start-1], pad+"#") {
		start--
	}
	// The first field has the dash before it.
	return strings.Join(c.lines[start:at], "") + pad + strings.Join(c.lines[at:c.end(at, len(pad))], "")[len(pad):]
}

// hasAnchor reports whether a copy would define a name twice.
func hasAnchor(node *yaml.Node) bool {
	return node.Anchor != "" || slices.ContainsFunc(node.Content, hasAnchor)
}

// end returns the index of the first line after the list item or key that starts at the given line and indent.
func (c Config) end(start, indent int) int {
	end := start + 1
	for i := end; i < len(c.lines); i++ {
		content, depth := strings.TrimSpace(c.lines[i]), indentOf(c.lines[i])
		switch {
		case content == "":
		case depth > indent, depth == indent && strings.ContainsAny(content[:1], "]}"):
			end = i + 1
		case content[0] != '#':
			return end
		}
	}
	return end
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
