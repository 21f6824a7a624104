package component

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAnyOtherOCMIsRefused(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	t.Setenv("PATH", dir)
	g.Expect(CheckOCM(t.Context())).To(MatchError(ContainSubstring("not on the PATH")))
	for script, want := range map[string]string{
		"echo '  -c, --constructor path   path to the component constructor file'": "is the successor",
		"echo 'unknown command'; exit 1":                                           "unknown command",
		"echo 'Usage: ocm'":                                                        "another program",
	} {
		g.Expect(os.WriteFile(filepath.Join(dir, "ocm"), []byte("#!/bin/sh\n"+script), 0o700)).To(Succeed())
		g.Expect(CheckOCM(t.Context())).To(MatchError(And(ContainSubstring(want), ContainSubstring("Install version 0.48"))))
	}
}
