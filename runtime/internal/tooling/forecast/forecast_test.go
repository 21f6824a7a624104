package forecast

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/helm"
	"github.com/spr/spr/runtime/manifest"
)

var site = Site{Namespace: "ns"}

const stored, served, unserved = "served: true, storage: true", "served: true, storage: false", "served: false, storage: false"

func version(name, flags, spec string) string {
	return fmt.Sprintf("{name: %s, %s, schema: {openAPIV3Schema: {type: object, properties: {spec: %s}}}}", name, flags, spec)
}

func crd(versions ...string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.a.io},
		spec: {group: a.io, names: {kind: Thing, plural: things}, scope: Namespaced, versions: [` + strings.Join(versions, ", ") + `]}}`
}

func object(properties string) string { return "{type: object, properties: {" + properties + "}}" }

func annotated(object, name, annotations string) string {
	return with(object, "{name: a}", "{name: "+name+", annotations: {"+annotations+"}}")
}

func all(objects ...string) string { return strings.Join(objects, "\n---\n") }

func parse(t *testing.T, text string) []client.Object {
	t.Helper()
	objs, err := manifest.Parse(manifest.File{Name: "test", Data: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	return objs
}

func forecast(t *testing.T, from, to string) Report {
	t.Helper()
	r, err := site.Manifests(parse(t, from), parse(t, to))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// findings formats a report on one line, without its counts.
func findings(r Report) string {
	var found []string
	add := func(what string, items []string) {
		if len(items) > 0 {
			found = append(found, what+": "+strings.Join(items, ", "))
		}
	}
	add(fmt.Sprintf("kinds (any resource: %t)", r.LosesWorkload), r.Kinds)
	add("versions", each(r.Versions, func(v VersionLoss) string { return fmt.Sprintf("%v to %q stranded %t", v.Gone, v.MovedTo, v.Stranded) }))
	add("fields", each(r.Fields, func(f FieldLoss) string { return fmt.Sprintf("%s %v blocks %t", f.Version, f.Paths, f.Blocks) }))
	add("refused", each(r.Refused, func(i Immutable) string { return fmt.Sprintf("%s kept %t", name(i.ID), i.Kept) }))
	add("replaced", each(r.Replaced, func(i Immutable) string { return fmt.Sprintf("%s new pods %t", name(i.ID), i.NewPods) }))
	add("uncertain", each(r.Uncertain, Immutable.line))
	add("jobs", each(r.Jobs, Job.line))
	add("pruned", each(r.Pruned, name))
	add("claims", each(r.Claims, Claim.line))
	add("kept", each(r.Kept, name))
	add("hooks", each(r.Hooks, func(h Hook) string { return string(h.Event) + " " + h.Name }))
	if r.Chart != nil {
		add("random", r.Chart.Random)
	}
	return strings.Join(found, "; ")
}

func TestRemovedFields(t *testing.T) {
	const text, open = "{type: string}", "{type: object, x-kubernetes-preserve-unknown-fields: true}"
	ab, a := object("a: "+text+", b: "+object("c: "+text)), object("a: "+text)
	list := func(items string) string { return "{type: array, items: " + items + "}" }
	dictionary := func(values string) string { return "{type: object, additionalProperties: " + values + "}" }
	for _, c := range []struct{ why, from, to, want string }{
		{"only the topmost removed field is named", ab, a, "spec.b"},
		{"a new field is no loss", a, ab, ""},
		{"unknown fields are preserved", ab, open, ""},
		{"but not below a known one", ab, with(open, "true", "true, properties: {b: {type: object}}"), "spec.b.c"},
		{"they no longer are", open, a, "spec.*"},
		{"a map takes any key", a, dictionary(text), ""},
		{"it no longer does", dictionary(text), a, "spec.*"},
		{"in the values of a map", dictionary(ab), dictionary(a), "spec.*.b"},
		{"in lists", list(list(ab)), list(list(a)), "spec[*][*].b"},
		{"an embedded resource has its own", with(a, "{", "{x-kubernetes-embedded-resource: true, "), a, "spec.apiVersion spec.kind spec.metadata"},
	} {
		want := ""
		if c.want != "" {
			want = "fields: v1 [" + c.want + "] blocks true"
		}
		if got := findings(forecast(t, crd(version("v1", stored, c.from)), crd(version("v1", stored, c.to)))); got != want {
			t.Errorf("%s: got %q, want %q", c.why, got, want)
		}
	}
}

func TestChanges(t *testing.T) {
	wide, narrow := object("a: {type: string}, b: {type: string}"), object("a: {type: string}")
	v1 := crd(version("v1", stored, wide))
	const keep = "helm.sh/resource-policy: keep"
	hooked := all(
		annotated(aJob, "late", "helm.sh/hook: post-upgrade"),
		annotated(aJob, "b", "helm.sh/hook: pre-upgrade"),
		annotated(aJob, "a", `helm.sh/hook: pre-upgrade, helm.sh/hook-weight: "5"`),
		annotated(aSecret, "c", `helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-1"`),
		annotated(aJob, "first", "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded"),
		annotated(aJob, "last", "helm.sh/hook: pre-delete"))
	expiring := with(aJob, "backoffLimit", "ttlSecondsAfterFinished: 9, backoffLimit")
	for _, c := range []struct{ why, from, to, want string }{
		{"a kind is removed", all(v1, aJob, aSecret), aSecret, "kinds (any resource: false): Thing.a.io; pruned: Job ns/a"},
		{"and its controller", all(v1, aDeployment), aSecret, "kinds (any resource: true): Thing.a.io; pruned: Deployment ns/a"},
		{"no version is shared", v1, crd(version("v2", stored, narrow)), `versions: [v1] to "" stranded true`},
		{"a stored version is removed", crd(version("v1", stored, wide), version("v2", served, narrow)), crd(version("v2", stored, narrow)),
			`versions: [v1] to "v2" stranded false; fields: v1 [spec.b] blocks true`},
		{"one that stays in the CRD is not migrated", v1, crd(version("v1", unserved, wide), version("v2", stored, wide)), `versions: [v1] to "" stranded false`},
		{"another than the stored version narrows", crd(version("v1", stored, wide), version("v2", served, wide)), crd(version("v1", stored, wide), version("v2", served, narrow)),
			"fields: v2 [spec.b] blocks false"},
		{"a status narrows", with(v1, "{spec:", "{status:"), with(crd(version("v1", stored, narrow)), "{spec:", "{status:"), "fields: v1 [status.b] blocks false"},
		{"a CRD is never replaced", v1, with(v1, "Namespaced", "Cluster"), "refused: CustomResourceDefinition things.a.io kept false"},
		{"nor a claim", aClaim, with(aClaim, "Once", "Many"), "refused: PersistentVolumeClaim ns/a kept false"},
		{"nor what was kept", annotated(aBinding, "a", keep), with(aBinding, "view", "edit"), "refused: RoleBinding ns/a kept true"},
		{"a claim grows", aClaim, with(aClaim, "1Gi", "2Gi"), "uncertain: PersistentVolumeClaim ns/a: spec.resources.requests.storage"},
		{"a claim keeps its size", aClaim, with(aClaim, "1Gi", "1Mi"), ""},
		{"a template is renamed", aStatefulSet, with(aStatefulSet, "name: data", "name: disk"),
			"replaced: StatefulSet ns/a new pods true; claims: those from the template data of StatefulSet ns/a"},
		{"data is dropped", all(aStatefulSet, aClaim, annotated(aSecret, "a", keep)), aConfigMap,
			"pruned: StatefulSet ns/a; claims: PersistentVolumeClaim ns/a, those from the template data of StatefulSet ns/a; kept: Secret ns/a"},
		{"a namespace stays", with(aSecret, "{name: a}", "{name: a, namespace: old}"), aSecret, "pruned: Secret old/a; kept: Namespace old"},
		{"the default namespace is spelt out", aSecret, with(aSecret, "{name: a}", "{name: a, namespace: ns}"), ""},
		{"a Job is new", aSecret, all(aSecret, aJob), "jobs: Job ns/a is new"},
		{"but suspended", aSecret, all(aSecret, with(aJob, "backoffLimit: 1", "suspend: true")), ""},
		{"a Job is changed in place", aJob, with(aJob, "Limit: 1", "Limit: 2"), ""},
		{"unless it has gone", expiring, with(expiring, "Limit: 1", "Limit: 2"), "jobs: Job ns/a runs again, where its TTL has removed it"},
		{"its labels are not its work", expiring, with(expiring, "{name: a}", "{name: a, labels: {v: two}}"), ""},
		{"hooks run in order", all(aConfigMap, hooked), all(with(aConfigMap, "one", "two"), with(hooked, "a:1", "a:2")), "hooks: pre-upgrade c, pre-upgrade b, pre-upgrade a, post-upgrade late"},
		{"but only for a change", all(aConfigMap, hooked), all(hooked, aConfigMap), ""},
		{"what hooks left", all(aConfigMap, hooked), aConfigMap, "pruned: Job ns/late, Job ns/b, Job ns/a; kept: Secret ns/c"},
	} {
		if got := findings(forecast(t, c.from, c.to)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.why, got, c.want)
		}
	}
}

func TestOnAWorkloadClusterTheRuntimesOwnObjectsAreLeftOut(t *testing.T) {
	from := all(with(aDeployment, "containers", "serviceAccountName: old, containers"), aService)
	r, err := Site{Namespace: "ns", Workload: true}.Manifests(parse(t, from), parse(t, aDeployment))
	if got, want := findings(r), "pruned: Service a (workload cluster)"; err != nil || got != want || r.Added != 0 {
		t.Errorf("got %q, %d new and %v, want %q", got, r.Added, err, want)
	}
}

func TestLongListsAreCutShort(t *testing.T) {
	var many []string
	for i := range 40 {
		many = append(many, annotated(aSecret, fmt.Sprint("s", i), ""))
	}
	r := forecast(t, all(many...), aConfigMap)
	if short := r.Text("1", "2", false); strings.Count(short, "Secret ") != 15 || !strings.Contains(short, "and 25 more") {
		t.Error(short)
	}
	if whole := r.Text("1", "2", true); strings.Count(whole, "Secret ") != 40 {
		t.Error(whole)
	}
}

func chartOf(version, template string) Chart {
	return Chart{Source: version, Chart: &helm.Chart{Files: []manifest.File{
		{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: a, version: " + version + "}")},
		{Name: "templates/all.yaml", Data: []byte(template)},
	}}}
}

func TestAChartIsRenderedAsAnUpgradeWithoutItsRandomValues(t *testing.T) {
	const random = `"x{{ randAlphaNum 12 | lower }}"`
	template := all(
		with(aSecret, "stringData: {k: one}", "immutable: true, stringData: {k: "+random+"}"),
		with(aJob, "one", random),
		annotated(aConfigMap, `"run-{{ randAlphaNum 12 | lower }}"`, ""),
		"{{ if .Release.IsInstall }}"+annotated(aConfigMap, "welcome", "")+"{{ end }}",
		"{{ if .Release.IsUpgrade }}"+annotated(aJob, "migrate", "helm.sh/hook: pre-upgrade")+"{{ end }}")
	r, _, err := site.Charts(t.Context(), "a", chartOf("1.0.0", template), chartOf("2.0.0", template))
	want := "pruned: ConfigMap ns/welcome; hooks: pre-upgrade migrate; random: Secret a, ConfigMap run-*, Job a"
	if got := findings(r); err != nil || got != want || r.Added+r.Changed != 0 {
		t.Errorf("got %q, %d new, %d changed and %v, want %q", got, r.Added, r.Changed, err, want)
	}

	r, _, err = site.Charts(t.Context(), "a", chartOf("1.0.0", template), chartOf("1.0.0", template))
	if got := findings(r); err != nil || got != "" {
		t.Errorf("the same chart is not rendered again, but got %q and %v", got, err)
	}
}

func TestAChartThatCannotUpgradeIsReportedAndComparedAsAnInstall(t *testing.T) {
	template := all(`{{ if .Release.IsUpgrade }}{{ fail "no password" }}{{ end }}`+aSecret, annotated(aJob, "a", "helm.sh/hook: post-upgrade"))
	r, _, err := site.Charts(t.Context(), "a", chartOf("1.0.0", template), chartOf("2.0.0", template))
	if err != nil || findings(r) != "hooks: post-upgrade a" || !regexp.MustCompile(`Refused: .* upgrade from 1:\n.*no password`).MatchString(r.Text("1", "2", false)) {
		t.Errorf("got %v and:\n%s", err, r.Text("1", "2", false))
	}
}

// The runtime's own specs take these through real API servers.
func TestTheSharedCases(t *testing.T) {
	shared := os.Getenv("SPR_SHARED")
	if shared == "" {
		t.Skip("SPR_SHARED is not set, so the cases are not at hand")
	}
	for _, c := range []struct{ name, from, to, want string }{
		{"added-field-drift", "v1", "v2", ""},
		{"chart-hook-account", "v1", "v2", "hooks: pre-upgrade app"},
		{"chart-isinstall", "v1", "v2", ""},
		{"crd-added", "v1", "v2", "pruned: ConfigMap crd-added/only-v1"},
		{"downgrade-fields", "v2", "v1", "fields: v1 [spec.colour] blocks true"},
		{"dropped-kind", "v1", "v2", "kinds (any resource: true): Thing.dropped-kind.example.com; pruned: Deployment dropped-kind/app"},
		{"hpa-replicas", "v1", "v2", ""},
		{"job-template", "v1", "v2", "replaced: Job job-template/setup new pods false; jobs: Job job-template/setup runs again"},
		{"nodeport-rename", "v1", "v2", "pruned: Service nodeport-rename/front"},
		{"old-managed-fields", "v1", "v2", `versions: [v1alpha1] to "" stranded false`},
		{"pvc-renamed", "v1", "v2", "claims: PersistentVolumeClaim pvc-renamed/data"},
		{"selector", "v1", "v2", "replaced: Deployment selector/app new pods false"},
		{"stored-version", "v1", "v2", ""},
		{"stored-version", "v1", "v3", `versions: [v1alpha1] to "" stranded true`},
		{"strategy-recreate", "v1", "v2", ""},
		{"sts-claim-template", "v1", "v2", "replaced: StatefulSet sts-claim-template/db new pods false"},
	} {
		dirs := []string{filepath.Join(shared, "cases", c.name, c.from), filepath.Join(shared, "cases", c.name, c.to)}
		var r Report
		var err error
		if strings.HasPrefix(c.name, "chart-") {
			charts := readAll(t, dirs, func(dir string) (*helm.Chart, error) { return helm.Read(t.Context(), dir) })
			r, _, err = site.Charts(t.Context(), "a", Chart{Chart: charts[0], Source: c.from}, Chart{Chart: charts[1], Source: c.to})
		} else {
			files := readAll(t, dirs, func(dir string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, "all.yaml")) })
			r = forecast(t, string(files[0]), string(files[1]))
		}
		if got := findings(r); err != nil || got != c.want {
			t.Errorf("%s to %s: got %q and %v, want %q", c.name, c.to, got, err, c.want)
		}
	}
}

func readAll[T any](t *testing.T, dirs []string, read func(string) (T, error)) (contents []T) {
	t.Helper()
	for _, dir := range dirs {
		content, err := read(dir)
		if err != nil {
			t.Fatal(err)
		}
		contents = append(contents, content)
	}
	return contents
}
