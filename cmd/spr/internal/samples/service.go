package samples

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/spr/spr/cmd/spr/internal/edit"
)

// scalar matches an alias or a one-line value, after its anchor and its tag.
var scalar = regexp.MustCompile(`^((?:[&!]\S*\s+)*)("[^"]*"|'[^']*'|[^\s,}]*)`)

// Service is the sample of a service object.
type Service struct{ sample }

// ParseService reads a ServiceFile, which need not exist.
func ParseService(file edit.File) (Service, error) {
	s, err := parse(file, "version")
	return Service{s}, err
}

// Version returns spec.version, or "".
func (s Service) Version() string {
	switch {
	case s.node == nil || s.object == nil:
		return ""
	case s.node.Alias != nil:
		return s.node.Alias.Value
	default:
		return s.node.Value
	}
}

// Order returns the text with spec.version, which must exist, set to version. The value is always quoted, because 1.10
// would otherwise be a number.
func (s Service) Order(version string) ([]byte, error) {
	before, after := s.split(s.node)
	match, quoted := scalar.FindStringSubmatch(after), strconv.Quote(version)
	if strings.HasPrefix(match[2], "'") {
		quoted = "'" + version + "'"
	}
	text := before + match[1] + quoted + after[len(match[0]):]
	if !s.means(text, version) {
		return nil, s.tangled()
	}
	return []byte(text), nil
}
