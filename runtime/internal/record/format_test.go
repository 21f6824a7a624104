package record

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

const (
	entry = `{"location":"ControlPlane","group":"apps","kind":"Deployment","namespace":"n","name":"d","version":"v1","wave":"Workload",` +
		`"keep":true,"hook":true,"dropped":true,"leaving":true,"foreign":true,"ceded":["spec.replicas"],"tokenFor":"n/s","fingerprint":"f",` +
		`"established":true,"copied":"c","ran":"r","authority":"ca","replicas":2,"migration":{"generation":3,"continue":"next","done":true}}`
	applied  = `{"version":"1","digest":"d","spec":{"version":"1"},"releases":[{"name":"shop","revision":2,"inputs":"i"}],"deleteHooks":true}`
	progress = `{"run":"r","done":["a"],"attempt":{"step":"s","key":"k","of":{"location":"ControlPlane","kind":"Pod","name":"p"},"failures":1,"failure":"has failed"}}`
	// unchanged are the fields of a deletion that keep their names in format 2.
	unchanged = `"stage":"Workloads","forced":true,"block":{"reason":"CheckFailed","since":"2026-01-02T03:04:05Z"},"attempt":"a","interrupted":"2026-01-02T03:04:06Z",` +
		`"deleteHooks":` + progress + `,"lineage":{"owners":{"n":["o"]},"kinds":[{"group":"g","kind":"K"}]},"aggregated":{"roles":["view"],"since":"2026-01-02T03:04:07.000000Z"}`
	handover = `"helmReleases":[{"onPlatform":true,"namespace":"n","name":"h"}],"histories":[{"kind":"Secret","namespace":"n","release":"shop"}]`
)

func TestFormatOneIsMigratedWhole(t *testing.T) {
	for _, c := range []struct{ one, two string }{
		{`"started":true,"entries":[` + entry + `]`, `"inventory":{"state":"Installed","entries":[` + entry + `]}`},
		{`"lost":true,"fence":true`, `"inventory":{"state":"Lost"},"teardown":{"fence":"Up"}`},
		{`"served":true,"conditions":["Synced"]`, `"migrated":{"wasReady":true},"status":{"conditions":["Synced"]}`},

		{`"applied":` + applied + `,"waiting":"w"`, `"upgrade":{"applied":` + applied + `,"holdID":"w"}`},
		{`"changing":"t","intact":true,"hooks":` + progress, `"upgrade":{"state":"Preparing","target":"t","hooks":` + progress + `}`},
		{`"changing":"t","inherited":true`, `"upgrade":{"state":"Applying","target":"t","preexisting":true}`},

		{`"handover":{}`, `"takeOver":{"state":"Started"}`},
		{`"surveyed":true`, `"takeOver":{"state":"Finished"}`},
		{`"surveyed":true,"handover":{` + handover + `}`, `"takeOver":{"state":"Restarted",` + handover + `}`},

		{unchanged, `"teardown":{` + unchanged + `}`},
		{`"fence":true,"unproved":true`, `"teardown":{"fence":"Unproved"}`},
		{`"fence":true,"unfenced":true`, `"teardown":{"fence":"Ineffective"}`},
		{`"unfenced":true`, `"teardown":{"fence":"Skipped"}`},
	} {
		g, want := NewWithT(t), `{"format":2,"uid":"u",`+c.two+`}`
		for _, stored := range []string{`{"format":1,"uid":"u",` + c.one + `}`, want} {
			rec, err := decode([]byte(stored))
			g.Expect(err).NotTo(HaveOccurred(), stored)
			g.Expect(json.Marshal(rec)).To(MatchJSON(want), stored)
		}
	}
}

func TestRecordsThatCannotBeRead(t *testing.T) {
	for stored, want := range map[string]string{
		`{"format":3,"upgrade":7}`:                     "has format 3, from a later release",
		`{"format":1,"stage":"Later"}`:                 `unknown stage "Later"`,
		`{"format":2,"teardown":{"stage":"Later"}}`:    `unknown stage "Later"`,
		`{"format":1,"entries":7}`:                     "is damaged",
		`{"format":2,"inventory":{"entries":"short"}}`: "is damaged",
		`{"format":2,`:                                 "is damaged",
		`{}`:                                           "is damaged",
	} {
		_, err := decode([]byte(stored))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), stored)
	}
}

func TestARecordIsMigratedOnlyWhenItChanges(t *testing.T) {
	g, records, service := NewWithT(t), Records{Group: "example.com", Controller: "c"}, types.NamespacedName{Namespace: "n", Name: "s"}
	const old = `{"format":1,"uid":"u","started":true}`
	live := &corev1.ConfigMap{Data: map[string]string{recordKey: old}}
	live.Namespace, live.Name = records.Key(service).Namespace, records.Key(service).Name
	cluster := fake.NewClientBuilder().WithObjects(live).Build()
	store := records.Store(cluster, service, Snapshot{})
	rec, err := store.Load(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	saved := func() string {
		g.Expect(store.Save(t.Context(), rec)).To(Succeed())
		g.Expect(cluster.Get(t.Context(), records.Key(service), live)).To(Succeed())
		return live.Data[recordKey]
	}

	g.Expect(saved()).To(Equal(old))
	rec.UID = "new"
	g.Expect(saved()).To(MatchJSON(`{"format":2,"uid":"new","inventory":{"state":"Installed"}}`))
}

func TestStoredObjectsOfEachFormat(t *testing.T) {
	for format, want := range map[int]string{0: "is damaged", 1: "", 2: "", 3: "has format 3, from a later release"} {
		g := NewWithT(t)
		var data bytes.Buffer
		compressor := gzip.NewWriter(&data)
		_, _ = fmt.Fprintf(compressor, `{"format":%d,"inputs":"i","objects":[{"apiVersion":"v1","kind":"Secret","metadata":{"name":"login"}}]}`, format)
		g.Expect(compressor.Close()).To(Succeed())
		stored, err := resultIn(&corev1.Secret{Data: map[string][]byte{"chart": data.Bytes()}}, "chart")
		if want != "" {
			g.Expect(err).To(MatchError(ContainSubstring(want)))
			continue
		}
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(stored.objects()).To(ConsistOf(HaveField("GetName()", "login")))
	}
}

// Each file in testdata has the fields of one format. A released file is never edited.
func TestAStoredTypeChangesOnlyWithItsFormat(t *testing.T) {
	for name, stored := range map[string]reflect.Type{
		"record-1":                           reflect.TypeFor[formatOne](),
		fmt.Sprint("record-", recordFormat):  reflect.TypeFor[Record](),
		fmt.Sprint("objects-", storedFormat): reflect.TypeFor[result](),
	} {
		got := strings.Join(fieldsOf(stored, ""), "\n") + "\n"
		if want, _ := os.ReadFile("testdata/" + name + ".txt"); got != string(want) {
			t.Errorf("%s no longer matches testdata/%s.txt, so an older runtime would misread it. Raise the format's number, "+
				"keep reading the old format, and save this under the new number:\n%s", stored, name, got)
		}
	}
}

// fieldsOf returns a line for each JSON field of a type, with its path and its kind of value.
func fieldsOf(t reflect.Type, path string) (lines []string) {
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{path + " " + t.Name()}
	case t.Kind() == reflect.Pointer:
		return fieldsOf(t.Elem(), path)
	case t.Kind() == reflect.Slice:
		return fieldsOf(t.Elem(), path+"[]")
	case t.Kind() == reflect.Map:
		return fieldsOf(t.Elem(), path+"{}")
	case t.Kind() != reflect.Struct:
		return []string{path + " " + t.Kind().String() + constantsOf(t)}
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "-" || !field.IsExported():
		case field.Anonymous && name == "":
			lines = append(lines, fieldsOf(field.Type, path)...)
		default:
			lines = append(lines, fieldsOf(field.Type, path+"."+cmp.Or(name, strings.ToLower(field.Name[:1])+field.Name[1:]))...)
		}
	}
	return lines
}

// constantsOf lists the values of an enum in this package or in the package objects. Reflection cannot, so it reads the source.
func constantsOf(t reflect.Type) (values string) {
	if !strings.Contains(t.PkgPath(), "/runtime/internal/") {
		return ""
	}
	files, _ := filepath.Glob(filepath.Join("..", filepath.Base(t.PkgPath()), "*.go"))
	for _, file := range files {
		source, _ := os.ReadFile(file)
		for _, match := range regexp.MustCompile(`(?m)^\t\w+ +`+t.Name()+` = (".*")$`).FindAllSubmatch(source, -1) {
			values += " " + string(match[1])
		}
	}
	return values
}
