package migrate

import (
	"fmt"
	"go/ast"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/spr/spr/cmd/spr/internal/edit"
)

// addition is a field that the runtime needs in one of the author's API types.
type addition struct {
	// part is Spec or Status. In goType and deepCopy, %[1]s is the name of the runtime's package api.
	part, name, json, goType, markers, deepCopy string
	description                                 string
}

var (
	managed = addition{"Spec", "Managed", "managed", "*bool", "// +kubebuilder:default=true\n",
		"*out = new(bool)\n**out = **in",
		"Managed set to false leaves the service running and stops changing it."}
	blockers = addition{"Status", "Blockers", "blockers", "[]%[1]s.Blocker", "// +listType=atomic\n",
		"*out = make([]%[1]s.Blocker, len(*in))\nfor i := range *in {\n(*in)[i].DeepCopyInto(&(*out)[i])\n}",
		"Blockers are the resources in the ControlPlane that must be deleted before\nthe service can be removed."}
	observedGeneration = addition{part: "Status", name: "ObservedGeneration", json: "observedGeneration", goType: "int64",
		description: "ObservedGeneration is the generation that this status describes."}
	phase = addition{part: "Status", name: "Phase", json: "phase", goType: "string",
		description: "Phase is Progressing, Ready or Terminating."}
)

// apiType is the service type or the config type. Templates use its exported methods.
type apiType struct {
	pkg   *pkg
	Name  string
	added []addition
}

// field returns the Go type of a field of Spec or Status, or empty if there is none.
// It looks through embedded structs, and matches the Go name or the JSON name.
func (t *apiType) field(part, name, json string) (goType, at string) {
	var search func(structName string) (string, string)
	search = func(structName string) (string, string) {
		f, structure := t.pkg.structure(structName)
		if f == nil {
			return "", ""
		}
		for _, field := range structure.Fields.List {
			var tag string
			if field.Tag != nil {
				tag, _, _ = strings.Cut(reflect.StructTag(literal(field.Tag)).Get("json"), ",")
			}
			switch {
			case slices.ContainsFunc(field.Names, func(id *ast.Ident) bool { return id.Name == name }) || tag != "" && tag == json:
				return f.source(field.Type), f.at(field)
			case len(field.Names) > 0:
			case f.symbolOf(field.Type) == symbol{commonPkg, "Status"}:
				if goType := map[string]string{"ObservedGeneration": "int64", "Phase": "string", "Conditions": "[]metav1.Condition"}[name]; goType != "" {
					return goType, f.at(field)
				}
			case f.symbolOf(field.Type).pkg == "" && lastName(field.Type) != structName:
				if goType, at := search(lastName(field.Type)); goType != "" {
					return goType, at
				}
			}
		}
		return "", ""
	}
	if part == "" {
		return search(t.Name)
	}
	structName, _ := t.field("", part, "")
	return search(structName)
}

// Type returns the Go type of a field, for templates.
func (t *apiType) Type(part, name string) string {
	goType, _ := t.field(part, name, "")
	return goType
}

// Is reports whether the spec has a field of that type, whatever the type's package.
func (t *apiType) Is(name, goType string) bool {
	return packageName.ReplaceAllString(t.Type("Spec", name), "") == goType
}

var packageName = regexp.MustCompile(`\w+\.`)

// Added reports whether the migration has added that field.
func (t *apiType) Added(name string) bool {
	return slices.ContainsFunc(t.added, func(a addition) bool { return a.name == name })
}

// add appends a field to its struct and to the deepcopy code, as controller-gen would.
func (t *apiType) add(a addition) error {
	structName := t.Type("", a.part)
	f, structure := t.pkg.structure(structName)
	expand := func(f *file, code string) string {
		if !strings.Contains(code, "%") {
			return code
		}
		return fmt.Sprintf(code, f.qualifier(apiPkg))
	}
	f.insert(structure.Fields.Closing, fmt.Sprintf("\n// %s\n%s// +optional\n%s %s `json:\"%s,omitempty\"`\n",
		strings.ReplaceAll(a.description, "\n", "\n// "), a.markers, a.name, expand(f, a.goType), a.json))
	t.added = append(t.added, a)

	if copier, fn := t.pkg.function(structName, "DeepCopyInto"); copier != nil && a.deepCopy != "" {
		copier.insert(fn.Body.Rbrace, fmt.Sprintf("if in.%s != nil {\nin, out := &in.%[1]s, &out.%[1]s\n%s\n}\n", a.name, expand(copier, a.deepCopy)))
		if copier, outer := t.pkg.function(t.Name, "DeepCopyInto"); copier != nil {
			for _, stmt := range outer.Body.List {
				if copier.source(stmt) == "out."+a.part+" = in."+a.part {
					copier.replace(stmt, "in."+a.part+".DeepCopyInto(&out."+a.part+")")
				}
			}
		}
	}
	return t.pkg.project.commit()
}

func openAPIType(m *module, s symbol) (*apiType, error) {
	t := &apiType{pkg: m.packages[s.pkg], Name: s.name}
	spec, _ := t.pkg.structure(t.Type("", "Spec"))
	if spec == nil || !strings.HasSuffix(t.Type("Status", "Conditions"), ".Condition") {
		return nil, unrecognised("the type %s lacks the template's Spec, or Status with Conditions", s.name)
	}
	return t, nil
}

// extendAPI gives the API types the fields and methods that the runtime needs. It
// changes no field that they have.
func extendAPI(m *module, rec reconciler, plan *Plan, others *edit.Changes, crds symbol) error {
	for _, target := range []struct {
		symbol
		template  string
		additions []addition
	}{
		{rec.service, "service", []addition{managed, observedGeneration, phase, blockers}},
		{rec.config, "config", []addition{observedGeneration, phase}},
	} {
		t, err := openAPIType(m, target.symbol)
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(target.additions, func(a addition) bool {
			goType, at := t.field(a.part, a.name, a.json)
			if goType != "" && a.deepCopy != "" {
				plan.drop(at, "this field is yours, so the runtime does without its %s.%s", strings.ToLower(a.part), a.json)
			}
			return goType != ""
		})
		for _, a := range missing {
			if err := t.add(a); err != nil {
				return err
			}
		}
		if err := extendCRD(m, plan, others, m.packages[crds.pkg], t); err != nil {
			return err
		}
		if err := addMethods(m, t, target.template); err != nil {
			return err
		}
	}
	return nil
}

func addMethods(m *module, t *apiType, kind string) error {
	code, err := render(kind+".go.tmpl", struct {
		*apiType
		Package, API string
	}{t, t.pkg.name(), apiPkg})
	if err != nil {
		return err
	}
	original, err := edit.Read(m.dir, path.Join(dirOf(t.pkg.files[0]), "spr_"+kind+".go"))
	if err == nil && original.Exists {
		err = inTheWay(original.Path)
	}
	if err == nil {
		err = m.add(original, code)
	}
	return err
}
