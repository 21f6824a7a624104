package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
)

// spr gets the costliest input of each shape that fits into 32 MiB. The kernel ends it after 10 seconds of
// processor time, which does not depend on how busy the machine is.
func TestLargeInputIsDecidedWithinLimits(t *testing.T) {
	spr := filepath.Join(built(t), "spr")
	const object = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\nspec:\n"
	numbered := func(n int, format string) string {
		var all strings.Builder
		for i := range n {
			fmt.Fprintf(&all, format, i)
		}
		return all.String()
	}
	for name, c := range map[string]struct {
		input func() string
		want  string
	}{
		"a list of 30 MB":      {func() string { return object + "  items: [" + strings.Repeat("1,", 15e6) + "1]" }, "lines, commas and brackets"},
		"7 million separators": {func() string { return strings.Repeat("---\n", 7e6) }, "lines, commas and brackets"},
		"390,000 separators":   {func() string { return strings.Repeat("---\n", 39e4) }, "20000 documents"},
		"300,000 objects":      {func() string { return numbered(3e5, "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a%d}\n") }, "past the limit"},
		"70,000 in JSON": {func() string {
			return numbered(7e4, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a%d"}}`)
		}, "the limit is 2000"},
		"the largest object": {func() string { return object + numbered(399e3, "  k%d: v\n") }, "1 objects"},
	} {
		t.Run(name, func(t *testing.T) {
			g, file := NewWithT(t), filepath.Join(t.TempDir(), "in.yaml")
			g.Expect(os.WriteFile(file, []byte(c.input()), 0o600)).To(Succeed())
			seconds := "10"
			if name == "the largest object" {
				seconds = "20" // It is parsed in full, and the tests build spr without optimization.
			}
			cmd := exec.Command("/bin/sh", "-c", `ulimit -t $2; exec "$0" init big --dry-run --manifests "$1"`, spr, file, seconds)
			cmd.Dir, cmd.Env = filepath.Dir(file), []string{}
			output, _ := cmd.CombinedOutput()
			g.Expect(string(output)).To(ContainSubstring(c.want), "%v", cmd.ProcessState)
			peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
			t.Logf("%v, %d MB", cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), peak/1e6)
			g.Expect(peak).To(BeNumerically("<", 1e9))
		})
	}
}
