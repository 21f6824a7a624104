package guide

import (
	"regexp"
	"strings"

	"charm.land/glamour/v2"
	"charm.land/glamour/v2/ansi"
	"charm.land/glamour/v2/styles"
)

const (
	// The diagrams need minWidth, and prose is hard to read past maxWidth.
	minWidth, maxWidth = 80, 110
	cyan               = "6"
	fence              = "```"
)

var (
	pageLink    = regexp.MustCompile(`\[([^\]]+)\]\(([\w-]+)\.md[^)]*\)`)
	sectionLink = regexp.MustCompile(`\[([^\]]+)\]\(#[^)]*\)`)
)

// Render formats a page for a terminal. A link becomes the command that opens its target. The style sets no colour for
// prose, so it suits both light and dark backgrounds.
func (p Page) Render(width int, colour bool) (string, error) {
	style := styles.ASCIIStyleConfig
	style.Code.Prefix, style.Code.Suffix = "`", "`"
	if colour {
		style.Heading.Bold, style.Strong, style.Emph = new(true), ansi.StylePrimitive{Bold: new(true)}, ansi.StylePrimitive{Italic: new(true)}
		style.Code.StylePrimitive = ansi.StylePrimitive{Color: new(cyan)}
	}
	renderer, err := glamour.NewTermRenderer(glamour.WithStyles(style), glamour.WithWordWrap(min(max(width, minWidth), maxWidth)))
	if err != nil {
		return "", err
	}
	parts := strings.Split(strings.ReplaceAll(p.Markdown, "\t", "  "), fence)
	for i := 0; i < len(parts); i += 2 {
		// glamour would keep the line breaks within a list item.
		prose := sectionLink.ReplaceAllString(strings.ReplaceAll(parts[i], "\n  ", " "), "$1")
		parts[i] = pageLink.ReplaceAllString(prose, "$1 (`spr guide $2`)")
	}
	return renderer.Render(strings.Join(parts, fence))
}
