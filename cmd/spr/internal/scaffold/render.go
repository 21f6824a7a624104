// Package scaffold renders a project in memory, and writes it whole or not at all.
package scaffold

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"go/format"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/runtime"
	"github.com/spr/spr/templates"
)

// RuntimeDir is where a project has its copy of the runtime.
const RuntimeDir = "third_party/spr"

// optional are the files that a new repository often has already.
var optional = []string{"README.md", "CONTRIBUTING.md", "MAINTAINERS.md", ".gitignore", ".gitattributes", ".github/CODEOWNERS", ".github/dependabot.yml"}

// File is one file of a project.
type File struct {
	// Path is relative to the project, with slashes.
	Path string
	Data []byte
	// Optional is set for a file that is skipped if it already exists.
	Optional bool
}

// Rendering is the output of this version of the templates and the runtime. The same answers always give the same bytes.
type Rendering struct {
	Answers project.Answers
	// Files are the files that an author may edit. Runtime is empty for a project that builds against a checkout.
	Files, Runtime []File
}

// File returns the content of one of Files.
func (r Rendering) File(name string) []byte {
	return r.Files[slices.IndexFunc(r.Files, func(f File) bool { return f.Path == name })].Data
}

// Generate renders the files that depend only on the answers.
func Generate(answers project.Answers) (Rendering, error) {
	r, data, layers := Rendering{Answers: answers}, newTemplateData(answers), []string{"project"}
	if answers.Chart != nil {
		layers = append(layers, "chart")
	}
	if answers.Chart == nil && answers.RuntimeDir != "" {
		layers = append(layers, "checkout")
	}
	if answers.Sample {
		layers = append(layers, "sample")
	}
	if answers.Migrated {
		layers = []string{"project/go.mod.tmpl", "project/go.sum.tmpl", "project/.gitattributes.tmpl", "migrated"}
	}
	var err error
	r.Files, err = renderLayers(data, layers...)
	if err == nil && answers.RuntimeDir == "" {
		r.Runtime, err = renderRuntime(data)
	}
	return r, err
}

// Render returns the files of a new project, sorted.
func Render(answers project.Answers, service project.Service) ([]File, error) {
	r, err := Generate(answers)
	if err != nil {
		return nil, err
	}
	state, err := r.State()
	files := slices.Concat(r.Files, r.Runtime, r.Bases(), []File{state})
	serviceDir := path.Join("manifests", answers.ServiceVersion)
	if answers.Chart != nil {
		serviceDir = path.Join("charts", answers.Chart.Version)
	}
	if service.Archive != nil {
		files = append(files, File{Path: serviceDir + ".tgz", Data: service.Archive})
	}
	for _, file := range service.Files {
		files = append(files, File{Path: path.Join(serviceDir, file.Name), Data: file.Data})
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	return files, err
}

// templateData is what the templates see.
type templateData struct {
	project.Answers
	Runtime, RuntimePath, Version string
	Singular                      string
	// Target is the method of provider.Plan that takes the service's objects.
	Target string
	// Types are the types of the API package, sorted by name.
	Types []apiType
}

// apiType is a list if Item is set, a spec if Embeds is set, and otherwise an object.
type apiType struct {
	Name, Item string
	Embeds     []string
}

func newTemplateData(answers project.Answers) templateData {
	data := templateData{
		Answers:     answers,
		Runtime:     project.Runtime,
		RuntimePath: cmp.Or(answers.RuntimeDir, "./"+RuntimeDir),
		Version:     project.Version,
		Singular:    strings.ToLower(answers.Kind),
	}
	data.Target = "ControlPlane"
	if answers.Workload {
		data.Target = "Workload"
	}
	configSpec := []string{"ConfigSpec"}
	if answers.Chart != nil {
		configSpec = append(configSpec, "ChartSpec")
	}
	for kind, spec := range map[string][]string{answers.Kind: {"ServiceSpec"}, "ProviderConfig": configSpec} {
		data.Types = append(data.Types, apiType{Name: kind}, apiType{Name: kind + "List", Item: kind}, apiType{Name: kind + "Spec", Embeds: spec})
	}
	slices.SortFunc(data.Types, func(a, b apiType) int { return cmp.Compare(a.Name, b.Name) })
	return data
}

var functions = template.FuncMap{
	// Every answer is printable ASCII, which Go and YAML quote alike.
	"quote":    strconv.Quote,
	"modquote": modfile.AutoQuote,
	"lower":    strings.ToLower,
	// repository removes the major version from a module path.
	"repository": func(path string) string {
		prefix, _, _ := module.SplitPathVersion(path)
		return prefix
	},
	"scalar":   Scalar,
	"indented": Indented,
}

// Scalar formats a YAML string, with quotes only if it would otherwise have another type, such as "on".
func Scalar(s string) (string, error) {
	data, err := yaml.Marshal(s)
	return string(bytes.TrimSpace(data)), err
}

// Indented is JSON as YAML on lines of its own, indented by that many spaces.
func Indented(indent int, value json.RawMessage) (string, error) {
	data, err := yaml.JSONToYAML(value)
	var out strings.Builder
	for line := range strings.Lines(string(data)) {
		out.WriteString("\n" + strings.Repeat(" ", indent) + strings.TrimSuffix(line, "\n"))
	}
	return out.String(), err
}

// renderLayers renders folders of templates, or single templates. A later file replaces an earlier one with the same name.
func renderLayers(data templateData, dirs ...string) ([]File, error) {
	var files []File
	for _, dir := range dirs {
		err := fs.WalkDir(templates.Files, dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			_, relative, _ := strings.Cut(name, "/")
			file := File{Path: data.target(strings.TrimSuffix(relative, ".tmpl"))}
			file.Optional = slices.Contains(optional, file.Path)
			file.Data, err = renderFile(name, file.Path, data)
			if err != nil {
				return fmt.Errorf("rendering %s: %w", file.Path, err)
			}
			files = append(slices.DeleteFunc(files, func(f File) bool { return f.Path == file.Path }), file)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// target returns the path in the project for a template. CRDs get the file names that controller-gen gives them.
func (d templateData) target(name string) string {
	switch name {
	case "config/crd/service.yaml":
		return "config/crd/" + d.Group + "_" + d.Plural + ".yaml"
	case "config/crd/providerconfig.yaml":
		return "config/crd/" + d.Group + "_providerconfigs.yaml"
	case "notes.yaml":
		return path.Join("manifests", d.ServiceVersion, name)
	case "user-resource.yaml":
		return "config/samples/" + name
	default:
		return name
	}
}

func renderFile(name, target string, data templateData) ([]byte, error) {
	tmpl, err := template.New(path.Base(name)).Funcs(functions).ParseFS(templates.Files, name)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := tmpl.Execute(&out, data); err != nil {
		return nil, err
	}
	switch {
	case path.Ext(target) == ".go":
		return format.Source(out.Bytes())
	case path.Dir(target) == "config/crd":
		return formatCRD(out.Bytes())
	default:
		return out.Bytes(), nil
	}
}

// formatCRD lays a CRD out as controller-gen does. Where long lines fold depends
// on the length of the names in them.
func formatCRD(crd []byte) ([]byte, error) {
	var content json.RawMessage
	if err := yaml.Unmarshal(crd, &content); err != nil {
		return nil, err
	}
	formatted, err := yaml.JSONToYAML(content)
	return append([]byte("---\n"), formatted...), err
}

// The copy gets the version of the spr that makes it, which `make dist` may have stamped.
const versionFile = "internal/controller/build.go"

var versionLine = regexp.MustCompile(`(const runtimeVersion = )".*"`)

// renderRuntime returns the runtime as a module. It leaves out tests, and what only spr itself or a migrated provider uses.
func renderRuntime(data templateData) ([]File, error) {
	files, err := renderLayers(data, "runtime")
	if err != nil {
		return nil, err
	}
	err = fs.WalkDir(runtime.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && (entry.Name() == "testdata" || name == "internal/tooling/forecast" || name == "compat" && !data.Migrated):
			return fs.SkipDir
		case err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, "_cli.go"):
			return err
		}
		content, err := runtime.Source.ReadFile(name)
		if name == versionFile {
			content = versionLine.ReplaceAll(content, []byte("${1}"+strconv.Quote(project.Version)))
		}
		files = append(files, File{Path: path.Join("runtime", name), Data: content})
		return err
	})
	for i := range files {
		files[i].Path = path.Join(RuntimeDir, files[i].Path)
	}
	return files, err
}
