package upgrade

import (
	"regexp"
	"slices"
	"strings"
)

// statement is a rule, an assignment, a directive, or a whole conditional of a Makefile.
type statement struct {
	// lead is the comments and blank lines above it. head is its first line up to the
	// comment, which has the line end too. rest is a recipe, or what a block encloses.
	lead, head, comment, rest string
	// targets and variables are those that it defines.
	targets, variables []string
}

func (s statement) body() string { return s.head + s.comment + s.rest }

// key identifies a statement across edits.
func (s statement) key() string {
	switch {
	case opening.MatchString(s.head):
	case len(s.variables) > 0:
		return s.variables[0] + "="
	case len(s.targets) > 0:
		return s.targets[0] + ":"
	}
	return strings.TrimSpace(s.head)
}

func (s statement) isPhony() bool { return s.key() == ".PHONY:" }

var (
	logicalLine = regexp.MustCompile(`(?:.*\\\n)*.*\n`)
	trivia      = regexp.MustCompile(`^(\s*$| *#)`)
	opening     = regexp.MustCompile(`^ *(?:ifn?eq|ifn?def|(?:(?:export|override) +)*define)[\s(]`)
	closing     = regexp.MustCompile(`^ *(?:endif|endef)\s`)
	definition  = regexp.MustCompile(`^ *(?:(?:export|override) +)*define\s+([^\s:?+=]+)`)
	assignment  = regexp.MustCompile(`^ *(?:(?:export|override) +)*([^\s:?+!=#]+)\s*(?::{1,3}|[?+!])?=`)
	rule        = regexp.MustCompile(`^ *([^\s:=#$][^:=#]*):`)
	// A conditional whose first line is a command continues the recipe above it.
	inRecipe = regexp.MustCompile(`^( *(ifn?eq|ifn?def|else|#).*\n|\n)*\t`)
)

// parseMakefile splits text into statements without losing a byte, so the last statement has only a lead. Text that it
// does not understand becomes a statement whose key is that text.
func parseMakefile(text []byte) (statements []statement) {
	source := string(text)
	if source != "" && !strings.HasSuffix(source, "\n") {
		source += "\n"
	}
	lead := ""
	for lines := logicalLine.FindAllString(source, -1); len(lines) > 0; {
		size := blockSize(lines)
		block := strings.Join(lines[:size], "")
		switch {
		case trivia.MatchString(block):
			lead += block
		case inRecipe.MatchString(block) && len(statements) > 0:
			statements[len(statements)-1].rest += lead + block
			lead = ""
		default:
			statements = append(statements, newStatement(lead, lines[:size]))
			lead = ""
		}
		lines = lines[size:]
	}
	return append(statements, statement{lead: lead})
}

// blockSize is 1, unless the first line opens a conditional or a definition.
func blockSize(lines []string) int {
	depth := 0
	for i, line := range lines {
		if opening.MatchString(line) {
			depth++
		} else if closing.MatchString(line) {
			depth--
		}
		if depth <= 0 {
			return i + 1
		}
	}
	return len(lines)
}

func newStatement(lead string, lines []string) statement {
	head, _, _ := strings.Cut(lines[0], "#")
	head = strings.TrimRight(head, " \t\n")
	s := statement{lead: lead, head: head, comment: lines[0][len(head):], rest: strings.Join(lines[1:], "")}
	if match := definition.FindStringSubmatch(head); match != nil {
		s.variables = match[1:]
		return s
	}
	for _, line := range slices.DeleteFunc(slices.Clone(lines), opening.MatchString) {
		if match := assignment.FindStringSubmatch(line); match != nil {
			s.variables = append(s.variables, match[1])
		} else if match := rule.FindStringSubmatch(line); match != nil {
			s.targets = append(s.targets, strings.Fields(match[1])...)
		}
	}
	return s
}

func formatMakefile(statements []statement) []byte {
	var text []byte
	for _, s := range statements {
		text = append(text, s.lead+s.body()...)
	}
	return text
}

// counterparts returns, for each of these, the index of its edited form in those, or -1. If several have its key, as
// when a second rule adds a prerequisite, it picks the most similar.
func counterparts(these, those []statement) []int {
	found := slices.Repeat([]int{-1}, len(these))
	for i, s := range these {
		best := -1
		for j, candidate := range those {
			if candidate.key() != s.key() || slices.Contains(found[:i], j) {
				continue
			}
			if score := sharedWords(s.body(), candidate.body()); score > best {
				found[i], best = j, score
			}
		}
	}
	return found
}

func sharedWords(a, b string) int {
	words := strings.Fields(b)
	return len(slices.DeleteFunc(strings.Fields(a), func(word string) bool { return !slices.Contains(words, word) }))
}
