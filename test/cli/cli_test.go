// Package cli tests the command spr. Each file in testdata is a terminal session.
package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

func TestScripts(t *testing.T) {
	bin := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, "../../cmd/spr").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			// With no other program on the PATH, spr cannot be running one.
			env.Setenv("PATH", bin)
			env.Setenv("CHECKOUT", root)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// windows FILE gives a file a BOM and CRLF line ends.
			"windows": func(ts *testscript.TestScript, _ bool, args []string) {
				content := "\ufeff" + strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(content), 0o600))
			},
			// package FOLDER FILE is `helm package`.
			"package": func(ts *testscript.TestScript, _ bool, args []string) {
				chart, err := loader.LoadDir(ts.MkAbs(args[0]))
				ts.Check(err)
				archive, err := chartutil.Save(chart, ts.MkAbs("."))
				ts.Check(err)
				ts.Check(os.Rename(archive, ts.MkAbs(args[1])))
			},
			// grow FILE BYTES pads a file without writing to the disk.
			"grow": func(ts *testscript.TestScript, _ bool, args []string) {
				size, err := strconv.ParseInt(args[1], 10, 64)
				ts.Check(err)
				ts.Check(os.Truncate(ts.MkAbs(args[0]), size))
			},
		},
	})
}
