// Package cli tests the command spr. Each file in testdata is a terminal session.
package cli

import (
	"context"
	"encoding/pem"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/spr/spr/test/fixture"
)

var (
	root, _ = filepath.Abs("../..")
	// binaries is the folder with spr and older-spr.
	binaries string
	build    = sync.OnceValue(func() error { return fixture.Build(context.Background(), root, binaries) })
)

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "spr-cli-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binaries)
	m.Run()
}

func built(t *testing.T) string {
	if testing.Short() {
		t.Skip("it builds spr twice")
	}
	if err := build(); err != nil {
		t.Fatal(err)
	}
	return binaries
}

func TestScripts(t *testing.T) {
	bin := built(t)
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			// With no other program on the PATH, spr cannot be running one.
			env.Setenv("PATH", bin)
			env.Setenv("CHECKOUT", root)
			env.Setenv("SH", "/bin/sh")
			env.Setenv("WITH_GIT", bin+string(os.PathListSeparator)+filepath.Dir(git))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// upstream GENERATION FOLDER writes a provider that was made from the upstream template.
			"upstream": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(fixture.Upstream(ts.MkAbs(args[1]), args[0]))
			},
			// release VERSION PROJECT FOLDER writes a project that a released spr generated.
			"release": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(fixture.ReleaseOf(root, args[0]).Unpack(args[1], ts.MkAbs(args[2])))
			},
			// edit FILE OLD NEW replaces text, in which \n is a line end.
			"edit": func(ts *testscript.TestScript, _ bool, args []string) {
				before, after, found := strings.Cut(ts.ReadFile(args[0]), strings.ReplaceAll(args[1], `\n`, "\n"))
				if !found {
					ts.Fatalf("%s does not have %s", args[0], args[1])
				}
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(before+strings.ReplaceAll(args[2], `\n`, "\n")+after), 0o600))
			},
			// copy FOLDER NEW is `cp -R`.
			"copy": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
			},
			// same FOLDER FOLDER asserts that they have the same files.
			"same": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(ts.Exec(git, "diff", "--no-index", args[0], args[1]))
			},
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
			// serve FOLDER serves it over HTTPS on loopback, at $SERVER.
			"serve": func(ts *testscript.TestScript, _ bool, args []string) {
				server := httptest.NewTLSServer(http.FileServer(http.Dir(ts.MkAbs(args[0]))))
				ts.Defer(server.Close)
				ts.Check(os.WriteFile(ts.MkAbs("ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
				ts.Setenv("SERVER", server.URL)
				ts.Setenv("SSL_CERT_FILE", ts.MkAbs("ca.pem"))
			},
			// expand FILE... replaces the variables in files.
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				for _, name := range args {
					ts.Check(os.WriteFile(ts.MkAbs(name), []byte(os.Expand(ts.ReadFile(name), ts.Getenv)), 0o600))
				}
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
