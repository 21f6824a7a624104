// Package guide finds, searches and renders the pages of the manual.
package guide

import (
	"fmt"
	"strings"

	"github.com/spr/spr/docs"
)

// Page is one topic.
type Page struct{ Group, Topic, Title, Markdown string }

// Pages returns all pages, by group.
func Pages() (pages []Page) {
	for _, group := range docs.Groups {
		for _, topic := range group.Topics {
			text, _ := docs.Pages.ReadFile(topic + ".md") // A test compares the groups with the files.
			title, _, _ := strings.Cut(string(text), "\n")
			pages = append(pages, Page{group.Name, topic, strings.TrimPrefix(title, "# "), string(text)})
		}
	}
	return pages
}

// Find returns the page for a topic, or else the only page whose topic starts with it.
func Find(topic string) (Page, error) {
	var topics []string
	var found []Page
	for _, page := range Pages() {
		topics = append(topics, page.Topic)
		if strings.HasPrefix(page.Topic, strings.TrimSuffix(strings.ToLower(topic), ".md")) {
			found = append(found, page)
		}
	}
	if len(found) != 1 {
		return Page{}, fmt.Errorf("%q is not a topic; use --search, or choose one of: %s", topic, strings.Join(topics, ", "))
	}
	return found[0], nil
}

// Hit is a section that contains the search text. Line is the first matching line.
type Hit struct{ Topic, Section, Line string }

// Search finds text in pages, ignoring case and line breaks.
func Search(pages []Page, text string) []Hit {
	flat := func(s string) string { return strings.ToLower(strings.Join(strings.Fields(s), " ")) }
	var hits []Hit
	for _, page := range pages {
		section, hit, code := page.Title, false, false
		lines := strings.Split(page.Markdown, "\n")
		for i, line := range lines {
			if strings.HasPrefix(line, fence) {
				code = !code
			} else if !code && strings.HasPrefix(line, "#") {
				section, hit = strings.TrimLeft(line, "# "), false
			}
			withNext := strings.Join(lines[i:min(i+2, len(lines))], " ")
			if at := strings.Index(flat(withNext), flat(text)); !hit && at >= 0 && at < len(flat(line)) {
				hits, hit = append(hits, Hit{page.Topic, section, strings.TrimSpace(line)}), true
			}
		}
	}
	return hits
}
