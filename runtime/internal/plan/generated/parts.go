package generated

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// This file finds the generated parts of a longer string, such as a URL or a configuration file, and their old values. The
// rest of the string must follow the new inputs.

// part is a generated text, and its old value.
type part struct{ built, old string }

// span is a range of bytes in the built string.
type span struct{ start, end int }

// word matches what a random generator gives: letters and digits, base64, or a UUID.
var word = regexp.MustCompile(`[A-Za-z0-9+/_-]+(==?\B)?`)

// minContext is how many bytes around a generated part must be the same in the old string. A separator such as ": " is not enough.
const minContext = 4

// standsAlone reports whether the whole string is generated.
func (v value) standsAlone() bool {
	spans := v.spans()
	return isPEM(asPEM(v.built)) || passwordHash.FindString(v.built) == v.built || len(spans) == 1 && strings.TrimSpace(v.built) == v.built[spans[0].start:spans[0].end]
}

// spans returns the words that differ between the builds. In a line whose words do not match up, as with a password that has
// punctuation, it returns all from the first difference to the last.
func (v value) spans() (spans []span) {
	lines, others := strings.Split(v.built, "\n"), strings.Split(v.again, "\n")
	if len(lines) != len(others) {
		lines, others = []string{v.built}, []string{v.again}
	}
	inBuilt, inAgain := sets.New(lines...), sets.New(others...)
	others = slices.DeleteFunc(others, inBuilt.Has)
	offset := 0
	for _, line := range lines {
		if !inAgain.Has(line) && len(others) > 0 {
			for _, s := range differingSpans(line, others[0]) {
				spans = append(spans, span{offset + s.start, offset + s.end})
			}
			others = others[1:]
		}
		offset += len(line) + 1
	}
	return spans
}

func differingSpans(line, other string) (spans []span) {
	words, inOther := word.FindAllStringIndex(line, -1), sets.New(word.FindAllString(other, -1)...)
	for _, w := range words {
		if !inOther.Has(line[w[0]:w[1]]) {
			spans = append(spans, span{w[0], w[1]})
		}
	}
	if len(spans) == 0 || word.ReplaceAllString(line, "w") == word.ReplaceAllString(other, "w") {
		return spans
	}
	start := commonPrefix(line, other)
	s := span{start, len(line) - commonSuffix(line[start:], other[start:])}
	for _, w := range words {
		if w[0] < s.start && s.start <= w[1] {
			s.start = w[0]
		}
		if w[0] <= s.end && s.end < w[1] {
			s.end = w[1]
		}
	}
	return []span{s}
}

// parts returns the generated parts whose old value can be found. The old value is the text in the old string that has the
// most of the same text before it, where its name is, and then after it.
func (v value) parts() (parts []part) {
	if v.old == "" {
		return nil
	}
	if v.standsAlone() {
		return []part{{v.built, v.old}}
	}
	type match struct {
		built, old    span
		before, after int
	}
	var matches []match
	for _, s := range v.spans() {
		for start := range len(v.old) {
			before := commonSuffix(v.built[:s.start], v.old[:start])
			if before == 0 && (s.start > 0 || start > 0) {
				continue
			}
			end := v.oldEnd(s, start)
			after := commonPrefix(v.built[s.end:], v.old[end:])
			whole := v.built[:s.start] == v.old[:start] && v.built[s.end:] == v.old[end:]
			// Text that the new string has too is not generated.
			if (before+after >= minContext || whole) && end > start && !strings.Contains(v.built, v.old[start:end]) {
				matches = append(matches, match{s, span{start, end}, before, after})
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Or(b.before-a.before, b.after-a.after) })
	var taken []match
	for _, m := range matches {
		if !slices.ContainsFunc(taken, func(t match) bool { return t.built == m.built || t.old.start < m.old.end && m.old.start < t.old.end }) {
			taken = append(taken, m)
			parts = append(parts, part{v.built[m.built.start:m.built.end], v.old[m.old.start:m.old.end]})
		}
	}
	return parts
}

// oldEnd returns where the old value of s ends, if it begins at start. It returns start if no value of that shape begins there.
func (v value) oldEnd(s span, start int) int {
	end, rest := start+s.end-s.start, v.built[s.end:]
	if end == len(v.old) || end < len(v.old) && (rest == "" && v.old[end] == '\n' || rest != "" && v.old[end] == rest[0]) {
		if !strings.Contains(v.old[start:end], "\n") && (!isWord(v.built[s.start:s.end]) || isWord(v.old[start:end])) {
			return end
		}
	}
	// A new version may generate a value of another length. Only the name of its setting then tells it from other text.
	if setting := v.built[strings.LastIndex(v.built[:s.start], "\n")+1 : s.start]; word.MatchString(setting) && strings.HasSuffix("\n"+v.old[:start], "\n"+setting) {
		if w := word.FindStringIndex(v.old[start:]); w != nil && w[0] == 0 {
			return start + w[1]
		}
	}
	return start
}

func isWord(text string) bool { return word.FindString(text) == text }

// addsPunctuation reports whether the old text has characters that the templates need not have been written for.
func (p part) addsPunctuation() bool {
	return isWord(strings.TrimSpace(p.built)) && !isWord(strings.TrimSpace(p.old))
}

func commonPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
