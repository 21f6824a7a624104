package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spr/spr/runtime/manifest"
)

func TestAliasesCannotTakeManifestsPastTheSizeLimit(t *testing.T) {
	repeats := func(n int) string {
		return second + "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", n) + "]\n"
	}
	nested := second + "l0: &l0 [x]\n"
	for i := range 100 {
		nested += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d]\n", i+1, i)
	}
	for name, files := range map[string][]manifest.File{
		"a long text":    {file(repeats(512))},
		"many documents": {file(strings.Repeat(repeats(16)+"---\n", 32))},
		"several files":  {file(repeats(256)), file(repeats(256))},
		"nested aliases": {file(nested)},
		"merge keys":     {file(second + "a: &a {k: " + strings.Repeat("x", 1<<16) + "}\nb: [" + strings.Repeat("{<<: *a},", 512) + "]\n")},
	} {
		if _, err := manifest.Parse(files...); err == nil || !strings.Contains(err.Error(), "YAML aliases takes the manifests past the limit of 32 MiB") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if objs, err := manifest.Parse(file(repeats(16))); err != nil || len(objs) != 1 {
		t.Errorf("within the limit: got %d objects, %v", len(objs), err)
	}
}
