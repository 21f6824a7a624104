package helm

import (
	"errors"
	"slices"
	"testing"

	"github.com/spr/spr/runtime/manifest"
)

func TestAnUpgradeWithNoClusterLooksUpWhatTheInstallRendered(t *testing.T) {
	const objects = `
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: one}}
---
{apiVersion: v1, kind: Secret, metadata: {name: placeholder}}
---
{apiVersion: v1, kind: Service, metadata: {name: db}}
---
{apiVersion: v1, kind: Secret, metadata: {name: stays, annotations: {helm.sh/hook: pre-install}}, data: {k: dg==}}
---
{apiVersion: v1, kind: Secret, metadata: {name: deleted, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: later, annotations: {helm.sh/hook: pre-upgrade}}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com},
 spec: {group: example.com, names: {kind: Thing, plural: things}, versions: [{name: v1, served: true}]}}
`
	for name, c := range map[string]struct {
		// needs is what the chart's upgrade fails without.
		needs   string
		fails   bool
		guesses []string
	}{
		"a Secret has its stringData as data, a type and Helm's label": {
			needs: `and (eq ($db.data.password | b64dec) "one") (not $db.stringData) (eq $db.type "Opaque") (index $db.metadata.labels "app.kubernetes.io/managed-by")`,
		},
		"only the hooks that an install leaves are there": {needs: `and (lookup "v1" "Secret" "ns" "stays") (eq (len (lookup "v1" "Secret" "" "").items) 3)`},
		"the install's CRDs are served":                   {needs: `.Capabilities.APIVersions.Has "example.com/v1/Thing"`},
		"a failure for a missing value is certain":        {needs: `.Values.password`, fails: true},
		"a failure for a missing key is certain":          {needs: `$db.data.other`, fails: true},
		"an object in another namespace may exist":        {needs: `lookup "v1" "Secret" "other" "db"`, fails: true, guesses: []string{"Secret other/db"}},
		"a pod may fill in an empty Secret":               {needs: `(lookup "v1" "Secret" "ns" "placeholder").data`, fails: true, guesses: []string{"Secret ns/placeholder"}},
		"an API server adds to a Service":                 {needs: `(lookup "v1" "Service" "ns" "db").spec`, fails: true, guesses: []string{"Service ns/db"}},
		"a list may have more items":                      {needs: `(lookup "v1" "Node" "" "").items`, fails: true, guesses: []string{"every Node"}},
	} {
		t.Run(name, func(t *testing.T) {
			guard := `{{ $db := lookup "v1" "Secret" "ns" "db" }}{{ if .Release.IsUpgrade }}{{ if not (` + c.needs + `) }}{{ fail "no upgrade" }}{{ end }}{{ end }}`
			chart := &Chart{Files: []manifest.File{
				{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: a, version: 1.0.0}")},
				{Name: "templates/all.yaml", Data: []byte("---" + objects)},
				{Name: "templates/NOTES.txt", Data: []byte(guard)},
			}}
			release := Release{Name: "a", Namespace: "ns"}
			installed, err := chart.Render(t.Context(), release)
			if err != nil {
				t.Fatal(err)
			}
			_, err = chart.RenderUpgrade(t.Context(), release, installed)
			var failure *UpgradeError
			if errors.As(err, &failure) != c.fails || !c.fails && err != nil || c.fails && !slices.Equal(failure.Guesses, c.guesses) {
				t.Errorf("got %#v, want failure %t with the guesses %q", err, c.fails, c.guesses)
			}
		})
	}
}
