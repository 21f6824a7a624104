package upgrade

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// requiredHeadings are the sections of the changelog that ask for something.
var requiredHeadings = []string{"What you must do", "Removed"}

var (
	pageLink = regexp.MustCompile(`\[([^\]]+)\]\(docs/([\w-]+)\.md[^)]*\)`)
	// released matches a version up to any suffix of a pre-release.
	released = regexp.MustCompile(`^v\d+\.\d+\.\d+`)
)

// ReleaseNotes returns the sections of the changelog for the releases after from, up to to. Those with required steps come first.
func ReleaseNotes(changelog, from, to string) string {
	var required, others strings.Builder
	for _, release := range slices.Backward(strings.Split(changelog, "\n## ")[1:]) {
		version, _, _ := strings.Cut(release, "\n")
		if semver.Compare(version, from) <= 0 || semver.Compare(version, released.FindString(to)) > 0 {
			continue
		}
		for _, section := range strings.Split(release, "\n### ")[1:] {
			heading, entries, _ := strings.Cut(section, "\n")
			out := &others
			if slices.Contains(requiredHeadings, heading) {
				out = &required
			}
			entries = pageLink.ReplaceAllString(strings.ReplaceAll(strings.TrimSpace(entries), "**", ""), "$1 (`spr guide $2`)")
			out.WriteString(heading + " (" + version + "):\n  " + strings.ReplaceAll(entries, "\n", "\n  ") + "\n\n")
		}
	}
	return required.String() + others.String()
}
