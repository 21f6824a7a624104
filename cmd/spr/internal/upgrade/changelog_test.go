package upgrade

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestReleaseNotesHaveTheRequiredStepsFirst(t *testing.T) {
	const changelog = "# Changelog\n\n## v3.0.0\n\n### What you gain\n\n- [More](docs/plan.md#a)\n\n### What you must do\n\n- **Third**\n\n" +
		"## v2.0.0\n\n### What you must do\n\n- Second\n  step\n\n### What you gain\n\n- Some\n\n## v1.0.0\n\n### What you must do\n\n- First\n"
	g := NewWithT(t)
	g.Expect(ReleaseNotes(changelog, "v1.0.0", "v3.0.0-rc.1")).To(Equal("What you must do (v2.0.0):\n  - Second\n    step\n\nWhat you must do (v3.0.0):\n  - Third\n\n" +
		"What you gain (v2.0.0):\n  - Some\n\nWhat you gain (v3.0.0):\n  - More (`spr guide plan`)\n\n"))
	g.Expect(ReleaseNotes(changelog, "v1.0.0", "v2.0.0")).NotTo(ContainSubstring("v3"))
	g.Expect(ReleaseNotes(changelog, "v3.0.0", "v3.0.0")).To(BeEmpty())
}
