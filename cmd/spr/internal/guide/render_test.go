package guide

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
)

func TestEveryPageFitsANarrowTerminalWithItsDiagramsWhole(t *testing.T) {
	g, diagrams := NewWithT(t), 0
	for _, page := range Pages() {
		coloured, err := page.Render(80, true)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(coloured).To(ContainSubstring("\x1b["))
		g.Expect(page.Render(80, false)).NotTo(ContainSubstring("\x1b"))

		text := regexp.MustCompile(`\x1b\[[\d;]*m`).ReplaceAllString(coloured, "")
		g.Expect(text).NotTo(Or(MatchRegexp(`\]\((#|http|[\w./-]+\.md)`), ContainSubstring("…")), page.Topic)
		for line := range strings.SplitSeq(text, "\n") {
			g.Expect(utf8.RuneCountInString(line)).To(BeNumerically("<=", 80), line)
		}
		for _, block := range regexp.MustCompile("(?s)```(text|sh)\n(.*?)\n```").FindAllStringSubmatch(page.Markdown, -1) {
			diagrams++
			for line := range strings.SplitSeq(block[2], "\n") {
				if !strings.Contains(text, line) {
					t.Errorf("%s: this line is too long, and is wrapped: %s", page.Topic, line)
				}
			}
		}
	}
	g.Expect(diagrams).To(BeNumerically(">", 5))
}
