package scaffold

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/spr/spr/cmd/spr/internal/project"
)

func TestAlertsFireForWhatNeedsAnOperator(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	rules, err := renderFile("project/config/alerts.yaml.tmpl", "config/alerts.yaml", newTemplateData(project.Answers{Name: "on"}))
	g.Expect(err).NotTo(HaveOccurred())
	cases, err := os.ReadFile("testdata/alerts_test.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(rules, -1) {
		g.Expect(cases).To(And(MatchRegexp(`alertname: %s\n +exp_alerts`, alert[1]), ContainSubstring("alertname: %s}", alert[1])), "each alert needs a case in which it fires, and one in which it does not")
	}

	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("the rules were not run: promtool is not on the PATH")
	}
	g.Expect(os.WriteFile(filepath.Join(dir, "alerts.yaml"), rules, 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "cases.yaml"), cases, 0o600)).To(Succeed())
	output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", filepath.Join(dir, "cases.yaml")).CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", output)
}
