package preflight

import (
	"slices"
	"testing"

	"github.com/spr/spr/runtime/api"
)

func TestReadFindsEachObjectAndWarningOnce(t *testing.T) {
	const plan = `# Warning NotProvided: a Secret
# that nothing makes
# Warning Other: more
---
# Cluster: ControlPlane
apiVersion: v1
data:
  text: |
    ---
    # Warning NotOne: it is data
kind: ConfigMap
metadata: {name: a, namespace: home}
---
# Cluster: Workload
apiVersion: apps/v1
kind: Deployment
metadata: {name: b, namespace: away}
`
	var f Footprint
	for range 2 {
		if err := f.Read(plan); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"NotProvided: a Secret that nothing makes", "Other: more"}; !slices.Equal(f.Warnings, want) {
		t.Errorf("got the warnings %q, want %q", f.Warnings, want)
	}
	if got := List(f.Objects); got != "Namespace home, ConfigMap home/a, Namespace away, Deployment away/b" {
		t.Fatalf("got the objects %s", got)
	}
	if !f.Objects[0].shared() || f.Objects[2].shared() || f.Objects[3].Location != api.LocationWorkload {
		t.Errorf("got the locations of %#v", f.Objects)
	}
}
