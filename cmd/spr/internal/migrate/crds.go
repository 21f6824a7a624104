package migrate

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
	"github.com/spr/spr/runtime/manifest"
)

// extendCRD gives a type's CRD the fields that were added to the type, as controller-gen
// would. The CRD is edited untyped, so that what this version does not know stays.
func extendCRD(m *module, plan *Plan, others *edit.Changes, embedded *pkg, t *apiType) error {
	found := false
	err := fs.WalkDir(os.DirFS(m.dir), dirOf(embedded.files[0]), func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".yaml" && path.Ext(name) != ".yml" {
			return err
		}
		original, err := edit.Read(m.dir, name)
		if err != nil {
			return err
		}
		objs, err := manifest.Parse(manifest.File{Name: name, Data: original.Text})
		if err != nil || len(objs) != 1 {
			return err
		}
		crd := objs[0].(*unstructured.Unstructured).Object
		if kind, _, _ := unstructured.NestedString(crd, "spec", "names", "kind"); kind != t.Name {
			return nil
		}
		for _, a := range t.added {
			schema, err := a.schema()
			if err != nil {
				return err
			}
			root := schemaOf(crd, t.pkg.name())
			if root == nil {
				return nil // It is reported as a CRD that was not found.
			}
			if err := unstructured.SetNestedMap(root, schema, a.location()...); err != nil {
				return nil //nolint:nilerr // So is this.
			}
			for _, other := range unconverted(crd) {
				// If a version lacks the spec or status, the versions already differ.
				if _, found, _ := unstructured.NestedMap(other, a.location()[:2]...); found {
					_ = unstructured.SetNestedMap(other, schema, a.location()...)
				}
			}
		}
		if len(unconverted(crd)) > 1 {
			plan.Steps = append(plan.Steps, "Give every version of "+t.Name+" the same fields in Go, the new ones too: "+name+" has no conversion webhook, so `init` refuses it if their schemas differ")
		}
		text, err := yaml.Marshal(crd)
		if start := bytes.Index(original.Text, []byte("apiVersion:")); len(t.added) > 0 {
			others.Write(original, slices.Concat(original.Text[:max(start, 0)], text))
		}
		found = true
		return err
	})
	if f, structure := t.pkg.structure(t.Name); err == nil && !found {
		plan.Steps = append(plan.Steps, "Generate the CRD of "+t.Name+" ("+f.at(structure)+"): no file in "+dirOf(embedded.files[0])+" has it alone, so it lacks the new fields")
	}
	return err
}

func (a addition) location() []string {
	return []string{"properties", strings.ToLower(a.part), "properties", a.json}
}

// schemaOf returns the schema of the named version, or of the CRD's only version.
func schemaOf(crd map[string]any, name string) map[string]any {
	versions := versionsOf(crd)
	for _, version := range versions {
		if version["name"] == name || len(versions) == 1 {
			field, _, _ := unstructured.NestedFieldNoCopy(version, "schema", "openAPIV3Schema")
			schema, _ := field.(map[string]any)
			return schema
		}
	}
	return nil
}

// unconverted returns the schemas of all versions, unless a webhook converts between them.
func unconverted(crd map[string]any) (schemas []map[string]any) {
	if strategy, _, _ := unstructured.NestedString(crd, "spec", "conversion", "strategy"); strategy == "Webhook" {
		return nil
	}
	for _, version := range versionsOf(crd) {
		name, _ := version["name"].(string)
		schemas = append(schemas, schemaOf(crd, name))
	}
	return schemas
}

func versionsOf(crd map[string]any) (versions []map[string]any) {
	field, _, _ := unstructured.NestedFieldNoCopy(crd, "spec", "versions")
	entries, _ := field.([]any)
	for _, entry := range entries {
		version, _ := entry.(map[string]any)
		versions = append(versions, version)
	}
	return versions
}

// schema returns the schema that the same field has in a generated project.
func (a addition) schema() (map[string]any, error) {
	answers, err := project.Answers{Name: "model"}.Complete()
	if err != nil {
		return nil, err
	}
	model, err := scaffold.Generate(answers)
	if err != nil {
		return nil, err
	}
	objs, err := manifest.Parse(manifest.File{Data: model.File("config/crd/" + answers.Group + "_" + answers.Plural + ".yaml")})
	if err != nil {
		return nil, err
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(objs[0])
	schema, _, err := unstructured.NestedMap(schemaOf(content, ""), a.location()...)
	schema["description"] = a.description
	return schema, err
}
