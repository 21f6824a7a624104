package input

import (
	"bytes"
	"math"
	"regexp"

	"go.yaml.in/yaml/v3"
)

const (
	// nodeSize is the quotes and the punctuation that a node takes as JSON.
	nodeSize = 4
	// ceiling is larger than every limit, and small enough that doubling it cannot overflow.
	ceiling = math.MaxInt32 / 2
)

// The optional NUL byte matches UTF-16 files.
var anchor, alias = regexp.MustCompile(`&\x00?[\w-]`), regexp.MustCompile(`\*\x00?[\w-]`)

// AliasGrowth estimates how many bytes the YAML documents in data grow by when their aliases are expanded. It stops at
// a syntax error, which the caller's parser will report.
func AliasGrowth(data []byte) int {
	if !anchor.Match(data) || !alias.Match(data) {
		return 0
	}
	m := meter{anchored: map[*yaml.Node]int{}}
	stream := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := stream.Decode(&document); err != nil {
			return m.growth
		}
		m.size(&document)
	}
}

type meter struct {
	// anchored has the expanded size of each node that an alias can name.
	anchored map[*yaml.Node]int
	growth   int
}

func (m *meter) size(node *yaml.Node) int {
	if node.Kind == yaml.AliasNode {
		m.growth = min(m.growth+m.anchored[node.Alias], ceiling)
		return m.anchored[node.Alias]
	}
	size := nodeSize + len(node.Value)
	for _, child := range node.Content {
		size = min(size+m.size(child), ceiling)
	}
	if node.Anchor != "" {
		m.anchored[node] = size
	}
	return size
}
