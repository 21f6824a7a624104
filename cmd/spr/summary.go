package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
)

// summary is what `spr init` prints.
type summary struct {
	dir     string
	answers project.Answers
	service project.Service
	files   []scaffold.File
	kept    []string
	judged  project.Judgement
	dryRun  bool
}

func (s summary) String() string {
	return paragraphs(s.made(), s.installs(), s.blocks(), warnings(s.judged), s.next())
}

func paragraphs(sections ...string) string {
	return strings.Join(slices.DeleteFunc(sections, func(section string) bool { return section == "" }), "\n")
}

func (s summary) made() string {
	var out strings.Builder
	verb := "Created"
	if s.dryRun {
		verb = "Would create"
	}
	fmt.Fprintf(&out, "%s the provider %s in %s:\n", verb, s.answers.Name, s.dir)
	var lines []string
	for _, file := range s.files {
		lines = append(lines, describeFile(file.Path))
	}
	for _, line := range slices.Compact(lines) {
		fmt.Fprintf(&out, "  %s\n", line)
	}
	for _, name := range s.kept {
		hint := ""
		switch name {
		case ".gitignore":
			hint = " Add /bin/ to it."
		case ".gitattributes":
			hint = " To fold the runtime in reviews, add: /third_party/spr/** linguist-generated"
		}
		fmt.Fprintf(&out, "Your %s stays as it is.%s\n", name, hint)
	}
	return out.String()
}

// describeFile returns a file's line in the summary. All files in a folder that only spr writes to share one line.
func describeFile(name string) string {
	for _, known := range []struct{ path, purpose string }{
		{scaffold.StateDir + "/", "how the project was generated"},
		{scaffold.RuntimeDir + "/", "the shared runtime"},
		{".github/", "CI, releases and dependency updates"},
		{"manifests/", "the service, with a folder for each version"},
		{"charts/", "the chart, with a folder for each version"},
		{"config/crd/", "the provider's own CRDs"},
		{"config/samples/", "objects for `make dev` and the tests"},
		{"plan.go", "what to install, and the deletion hooks"},
		{"api/v1alpha1/", "what tenants and operators can set"},
	} {
		if strings.HasPrefix(name, known.path) {
			return fmt.Sprintf("%-18s %s", known.path, known.purpose)
		}
	}
	return name
}

func (s summary) installs() string {
	a, what := s.answers, "version "+s.answers.ServiceVersion
	if a.Sample {
		what = "a sample service"
	}
	out := fmt.Sprintf("Tenants order it with the kind %s (%s.%s).\nIt installs %s: %d objects, by default into the namespace %s.\n",
		a.Kind, a.Plural, a.Group, what, len(s.service.Objects), a.Namespace)
	if a.Chart != nil {
		out += "The versions on offer, and their values, are in config/samples/providerconfig.yaml.\n"
	}
	out += fetched(s.service)
	if a.Workload {
		out += "Its pods run on a workload cluster.\n"
	}
	if len(s.judged.Hooks) > 0 {
		out += "These hooks will run (see `spr guide hooks`):\n  " + strings.Join(s.judged.Hooks, "\n  ") + "\n"
	}
	return out
}

func fetched(service project.Service) string {
	if len(service.Fetched) == 0 {
		return ""
	}
	return "It fetched the subcharts " + strings.Join(service.Fetched, ", ") + ".\n"
}

func (s summary) blocks() string {
	kinds := s.service.Kinds()
	const advice = "If the service has user resources, name their kinds, or their CRDs' category, in Guard, in main.go. See `spr guide deletion`.\n"
	switch {
	case len(kinds) == 0 && s.judged.InstallsCRDs:
		return "Warning: the service brings no CRDs, and has the right to install them when it runs.\nNothing will block deletion until you name them. See `spr guide own-crds`.\n"
	case len(kinds) == 0 && s.answers.Chart != nil:
		return "Warning: the chart renders no CRDs, so nothing will block deletion.\nIf a value switches them on, give it with --values, or in helmValues later.\n" + advice
	case len(kinds) == 0:
		return "Warning: the manifests have no CRDs, so nothing will block deletion.\n" + advice
	}
	var out strings.Builder
	out.WriteString("Deleting the service will wait while the ControlPlane has any of these:")
	for i, kind := range kinds {
		if i > 0 && kind.Group == kinds[i-1].Group {
			fmt.Fprintf(&out, ", %s", kind.Kind)
		} else {
			fmt.Fprintf(&out, "\n  %s: %s", kind.Group, kind.Kind)
		}
	}
	return out.String() + "\n"
}

func warnings(judged project.Judgement) string {
	out := warning("pods need what the service does not bring", judged.Lacking) +
		warning("these cannot work from a workload cluster (see `spr guide workload`)", judged.Problems) +
		warning("these images are neither listed nor mirrored unless Plan names them in DeclareImages", judged.Images) +
		warning("these fields may keep the service from being installed", judged.UnknownFields)
	if judged.NoUpgrade != nil {
		out += "Warning: the chart fails when it is rendered as an upgrade with no cluster:\n" + judged.NoUpgrade.Detail() +
			"\nRun `make test`, which upgrades the service on real API servers.\n"
	}
	return out
}

func warning(about string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "Warning: " + about + ":\n  " + strings.Join(items, "\n  ") + "\n"
}

func (s summary) next() string {
	if s.dryRun {
		return ""
	}
	return nextIn(s.dir) + "  make test   # the whole lifecycle, on real API servers\n  make dev    # run it, and try it with kubectl\n  spr guide   # the manual\n"
}

// nextIn is the heading for commands that run in dir.
func nextIn(dir string) string {
	if filepath.Clean(dir) == "." {
		return "Next:\n"
	}
	return "Next:\n  cd " + shellQuote(dir) + "\n"
}

var plainWord = regexp.MustCompile(`^[\w./][\w./+-]*$`)

func shellQuote(dir string) string {
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir
	}
	if plainWord.MatchString(dir) {
		return dir
	}
	return "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
}
