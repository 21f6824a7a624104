package samples

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/runtime/api"
)

const head = "apiVersion: a.io/v1\nkind: A\nmetadata: {name: a}\n"

func file(text string) edit.File { return edit.File{Path: "a.yaml", Exists: true, Text: []byte(text)} }

func TestOrderChangesOnlyTheVersion(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {version: v1}\n---\n"
	for before, want := range map[string]string{
		head + "spec:\n  version: v1   # why\n\n  other: v1\n":      head + "spec:\n  version: \"1.10\"   # why\n\n  other: v1\n",
		head + "spec:\n    version:\n        'v1'":                  head + "spec:\n    version:\n        '1.10'\n",
		head + "spec: {größe: 1, version: 1.9}\n":                   head + "spec: {größe: 1, version: \"1.10\"}\n",
		head + "spec: {image: {version: &v v1}, version: *v}\n":     head + "spec: {image: {version: &v v1}, version: \"1.10\"}\n",
		"---\n" + secret + head + "spec:\n  version: !!str v1\n":    "---\n" + secret + head + "spec:\n  version: !!str \"1.10\"\n",
		"# a\u2028# b\r" + head + "spec:\n  version: \"v1\"\n...\n": "# a\u2028# b\r" + head + "spec:\n  version: \"1.10\"\n...\n",

		`{"apiVersion":"a.io/v1","kind":"A","metadata":{"name":"a"},"spec":{"version":"v1"}}`: `{"apiVersion":"a.io/v1","kind":"A","metadata":{"name":"a"},"spec":{"version":"1.10"}}` + "\n",
	} {
		service, err := ParseService(file(before))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := service.Order("1.10"); err != nil || string(got) != want {
			t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
		}
	}
}

func TestOrderRefusesToChangeAnotherField(t *testing.T) {
	service, err := ParseService(file(head + "spec: {version: &v v1, tag: *v}\n"))
	if err == nil {
		_, err = service.Order("v2")
	}
	if err == nil || !strings.Contains(err.Error(), "spec.version in a.yaml cannot be edited on its own") {
		t.Error(err)
	}
}

func TestOfferAddsLinesAndCarriesTheValues(t *testing.T) {
	// Each case has the lines that are added marked with a plus.
	for why, lines := range map[string]string{
		"comments are copied, and those after the list stay there": `
  versions:
    - version: v1
      chartVersion: "1"
      # Ours.
      helmValues:
        # Needed.
        crds: yes   # really

        list:
        - 1.10
      helmValuesYAML: |
        # text
        probe: null
+    - version: "true"
+      chartVersion: "1.10"
+      # Ours.
+      helmValues:
+        # Needed.
+        crds: yes   # really
+
+        list:
+        - 1.10
+      helmValuesYAML: |
+        # text
+        probe: null

  # How often.
  pollInterval: 1m`,
		"a list that is not indented, with the values first": `
  versions:
  -   helmValues: {a: 1}
      chartVersion: "1"
      version: v1
# - version: v0
  -
      version: v2
      chartVersion: "2"
+  -   version: "true"
+      chartVersion: "1.10"
+      helmValues: {a: 1}
---
# The end.`,
		"an item on one line": `
  versions:
    - {version: v1, chartVersion: "1", helmValues: {a: 1}, helmValuesYAML: "b: null\n"}
+    - version: "true"
+      chartVersion: "1.10"
+      helmValues:
+        a: 1
+      helmValuesYAML: |
+        b: null`,
		"an anchor is not defined twice": `
  versions:
    - version: v1
      chartVersion: "1"
      helmValues: &base
        a: 1
+    - version: "true"
+      chartVersion: "1.10"
+      helmValues:
+        a: 1`,
	} {
		before, want := head+"spec:", head+"spec:"
		for line := range strings.Lines(lines + "\n") {
			added, isNew := strings.CutPrefix(line, "+")
			want += added
			if !isNew {
				before += line
			}
		}
		config, err := ParseConfig(file(before))
		if err != nil {
			t.Fatal(why, err)
		}
		next := config.Versions[0]
		next.Version, next.ChartVersion = "true", "1.10"
		if got, err := config.Offer(next, 0); err != nil || string(got) != want {
			t.Errorf("%s: got %v and\n%s\nwant\n%s", why, err, got, want)
		}
	}
}

func TestOfferAddsToAListInBrackets(t *testing.T) {
	config, err := ParseConfig(file(head + "spec: {versions: [{version: v1, chartVersion: a}]} # short\n"))
	if err != nil {
		t.Fatal(err)
	}
	got, err := config.Offer(api.ChartVersion{Version: "v2", ChartVersion: "b", HelmValues: &apiextensionsv1.JSON{Raw: []byte(`{"a":1}`)}}, 0)
	want := head + `spec: {versions: [{"version":"v2","chartVersion":"b","helmValues":{"a":1}},{version: v1, chartVersion: a}]} # short` + "\n"
	if err != nil || string(got) != want {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestAConfigThatCannotBeUsedIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		head + "spec: {versions: []}":                                    "has no spec.versions",
		head + "spec: {versions: [{version: 1.10}]}":                     "spec.versions.version in a.yaml is a number, and must be text",
		head + "all: &all [{version: v1}]\nspec: {versions: *all}":       "cannot be edited on its own",
		head + "all: &all {versions: [{version: v1}]}\nspec: {<<: *all}": "cannot be edited on its own",
		"\xff\xfea\x00": "is not UTF-8",
	} {
		if _, err := ParseConfig(file(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
