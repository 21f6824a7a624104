package manifest_test

import (
	"embed"
	"errors"
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/spr/spr/runtime/manifest"
)

const (
	first = `apiVersion: v1
kind: ConfigMap
metadata:
  name: first
data:
  script: |
    echo {{ .Name }} $(HOME) größe
    ---
    kind: not a key
`
	second = `apiVersion: v1
kind: ServiceAccount
metadata:
  name: second
`
	clean      = first + "---\n" + second
	firstJSON  = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"first"},"data":{"script":"echo {{ .Name }} $(HOME) größe\n---\nkind: not a key\n"}}`
	secondJSON = "{\n\t\"apiVersion\": \"v1\", \"kind\": \"ServiceAccount\", \"metadata\": {\"name\": \"second\"}\n}"
)

func file(content string) manifest.File { return manifest.File{Name: "in.yaml", Data: []byte(content)} }

func TestFilesAsPeopleSaveThemGiveTheSameObjects(t *testing.T) {
	want, err := manifest.Parse(file(clean))
	if err != nil || len(want) != 2 {
		t.Fatalf("the clean file gave %v, %v", want, err)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"CRLF":                   strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                     strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":                    "\ufeff" + clean,
		"joined files with BOMs": "\ufeff---\n" + first + "\ufeff---\n" + second,
		"UTF-16 from PowerShell": utf16,
		"empty documents":        "---\n---\n# nothing\n---\n" + first + "--- # next\n\n---  \n" + second + "---",
		"end markers":            first + "...\n" + second + "...\n",
		"a directive":            "%YAML 1.1\n---\n" + clean,
		"no final newline":       strings.TrimSuffix(clean, "\n"),
		"a repeated object":      clean + "---\n" + second,
		"a List":                 "apiVersion: v1\nkind: List\nitems:\n- " + firstJSON + "\n- {apiVersion: v1, kind: ServiceAccount, metadata: {name: second}}\n",
		"a JSON List":            `{"apiVersion":"v1","kind":"List","items":[` + firstJSON + "," + secondJSON + "]}",
		"a JSON stream":          firstJSON + "\n" + secondJSON + "\n",
		"JSON with comments":     firstJSON + "\n# a comment\n---\n# another\n" + secondJSON,
		"flow style":             first + "--- {apiVersion: v1, kind: ServiceAccount, metadata: {name: second}}\n",
	} {
		if got, err := manifest.Parse(file(content)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestMistakesAreNamedWithFileAndLine(t *testing.T) {
	for content, want := range map[string]string{
		clean + "  labels: [\n":                                              "in.yaml: line 15: did not find expected node content",
		clean + " labels: {}\nsecrets: []\n":                                 "in.yaml: line 15: did not find expected key",
		clean + "\tlabels: {}\n":                                             "in.yaml: line 15: found a tab",
		first + second:                                                       "in.yaml: line 11: a second kind in one document",
		first + "---\n\nreplicas: 3\n":                                       "in.yaml: line 12: this is not a Kubernetes object",
		"404: Not Found":                                                     "in.yaml: line 1: this is not a Kubernetes object",
		"<html></html>":                                                      "in.yaml: line 1: this is not a Kubernetes object",
		"apiVersion: v1\nkind: Pod\n":                                        "the Pod has no metadata.name",
		second + "  labels: {version: 1.5}\n":                                "quote such values",
		second + "---\n" + second + "secrets: []\n":                          "line 6: ServiceAccount second differs from its first definition at in.yaml: line 1",
		firstJSON + "\n" + `{"apiVersion": ]`:                                "in.yaml: line 2: did not find expected",
		first + "---\n" + second + "  # gr\xf6\xdfe\n":                       "UTF-8",
		"apiVersion: v1\nkind: List\nitems: [{kind: A}]\n":                   "item 1: this is not a Kubernetes object",
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n": "kubectl kustomize",
	} {
		if _, err := manifest.Parse(file(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("for %q, got %v, want %q", content, err, want)
		}
	}
}

func TestLoadReadsOneVersion(t *testing.T) {
	fsys := fstest.MapFS{
		"manifests/1.0/a.yaml":       {Data: []byte(first)},
		"manifests/1.0/sub/_b.JSON":  {Data: []byte(secondJSON)},
		"manifests/1.0/README.md":    {Data: []byte("# Not a manifest: [")},
		"manifests/1.0/._a.yaml":     {Data: []byte("\x00\x05")},
		"manifests/1.0/.old/a.yaml":  {Data: []byte("[")},
		"manifests/2.0/comment.yaml": {Data: []byte("# nothing\n")},
	}
	if objs, err := manifest.Load(fsys, "1.0"); err != nil || len(objs) != 2 {
		t.Errorf("got %v, %v", objs, err)
	}
	if _, err := manifest.Load(fsys, "2.0"); err == nil || !strings.Contains(err.Error(), "holds no objects") {
		t.Errorf("an empty version gave %v", err)
	}
	for _, version := range []string{"3", "", ".", "1.0/sub", "../manifests/1.0"} {
		var unknown *manifest.UnknownVersionError
		if _, err := manifest.Load(fsys, version); !errors.As(err, &unknown) || !reflect.DeepEqual(unknown.Offered, []string{"1.0", "2.0"}) {
			t.Errorf("version %q gave %v", version, err)
		}
	}
}

//go:embed manifests
var embedded embed.FS

func TestOneTenantsChangesDoNotReachAnother(t *testing.T) {
	for range 2 {
		objs, err := manifest.Load(embedded, "v1")
		if err != nil || objs[0].GetName() != "original" {
			t.Fatalf("got %v, %v", objs, err)
		}
		objs[0].SetName("changed")
	}
}

func TestTheSizeLimitCoversAllFilesTogether(t *testing.T) {
	half := &fstest.MapFile{Data: make([]byte, manifest.MaxSize/2)}
	fsys := fstest.MapFS{"a.yaml": half, "b.yaml": half}
	if _, err := manifest.Files(fsys, "."); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	fsys["c.yaml"] = &fstest.MapFile{Data: []byte("#")}
	if _, err := manifest.Files(fsys, "."); err == nil || !strings.Contains(err.Error(), "c.yaml takes the manifests past the limit of 32 MiB") {
		t.Errorf("past the limit: %v", err)
	}
}

func TestALinkedFolderIsNotSkippedInSilence(t *testing.T) {
	fsys := fstest.MapFS{"in/crds": {Mode: fs.ModeSymlink, Data: []byte("../crds")}, "crds/a.yaml": {Data: []byte(first)}}
	if _, err := manifest.Files(fsys, "in"); err == nil || !strings.Contains(err.Error(), "in/crds is a link") {
		t.Errorf("got %v", err)
	}
}
