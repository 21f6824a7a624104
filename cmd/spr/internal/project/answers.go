// Package project holds what an author tells `spr init`, the names that follow
// from it, and the rules for both.
package project

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	"golang.org/x/mod/module"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	namePrefix  = "service-provider-"
	groupSuffix = ".services.open-control-plane.io"

	// The platform runs a Job called sp-NAME-init, whose name has to fit a label.
	maxName = 55
	// The lower-cased name of the list kind has to fit a DNS label.
	maxKind = 59
	// The field manager, spr:GROUP, has to fit 128 bytes.
	maxGroup = 124
	// Helm's limit, which charts count on when they build names.
	maxRelease = 53
)

// Answers determine a project. They are stored in it.
type Answers struct {
	Name           string `json:"name"`
	Module         string `json:"module"`
	Kind           string `json:"kind"`
	Plural         string `json:"plural"`
	Group          string `json:"group"`
	ServiceVersion string `json:"serviceVersion"`
	Namespace      string `json:"namespace"`
	// Blocking are the kinds of that version's CRDs, as Kind.group, for the README.
	Blocking []string `json:"blocking,omitempty"`
	// Tested is the kind that TestPlan looks for. A project without it has no such test, and an upgrade adds none.
	Tested string `json:"tested,omitempty"`
	// Chart is nil for a service made of manifests.
	Chart *Chart `json:"chart,omitempty"`
	// Workload is set if the pods run on a workload cluster.
	Workload bool `json:"workload,omitempty"`
	// Sample is set if the project installs the sample service.
	Sample bool `json:"sample,omitempty"`
	// Migrated is set if the project came from the upstream template, and kept its own layout.
	Migrated bool `json:"migrated,omitempty"`
	// RuntimeDir is the checkout that go.mod points at, as go.mod spells it. It is
	// empty if the project has its own copy.
	RuntimeDir string `json:"runtimeDir,omitempty"`
}

var (
	kindPattern    = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
	versionPattern = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._+-]{0,62}[A-Za-z0-9])?$`)
	notInName      = regexp.MustCompile(`[^a-z0-9]+`)
	notInKind      = regexp.MustCompile(`[^A-Za-z0-9]+`)

	// takenKinds are declared in the API package, or registered in every API group.
	takenKinds = []string{
		"ProviderConfig", "ProviderConfigList", "ProviderConfigSpec", "ProviderConfigStatus", "GroupVersion", "AddToScheme",
		"List", "Status", "WatchEvent", "CreateOptions", "DeleteOptions", "GetOptions", "ListOptions", "PatchOptions", "UpdateOptions",
	}
)

// Complete fills in the answers that were left empty, and checks them all.
func (a Answers) Complete() (Answers, error) {
	if len(a.Name) > maxName || len(validation.IsDNS1035Label(a.Name)) > 0 {
		return a, fmt.Errorf("the name %q is not valid: a name has up to %d lower-case letters, digits and hyphens, starts with a letter and does not end with a hyphen; try %q",
			a.Name, maxName, suggestName(a.Name, maxName))
	}
	short := a.short()
	a.Module = cmp.Or(a.Module, "example.com/"+a.Name)
	a.Kind = cmp.Or(a.Kind, pascal(short))
	a.Group = cmp.Or(a.Group, short+groupSuffix)
	a.ServiceVersion = cmp.Or(a.ServiceVersion, "v1")
	a.Namespace = cmp.Or(a.Namespace, short+"-system")
	kindErr := a.checkKind()
	var pluralErr error
	if a.Plural != "" || kindErr == nil {
		a.Plural = cmp.Or(a.Plural, pluralize(a.Kind))
		pluralErr = a.checkPlural()
	}
	return a, errors.Join(a.checkModule(), kindErr, pluralErr, a.checkGroup(), a.checkVersion(), a.checkNamespace())
}

func (a Answers) short() string { return strings.TrimLeft(strings.TrimPrefix(a.Name, namePrefix), "-") }

// Release is the name of a chart's release.
func (a Answers) Release() string {
	return strings.TrimRight(a.short()[:min(len(a.short()), maxRelease)], "-")
}

func (a Answers) checkModule() error {
	host, _, _ := strings.Cut(a.Module, "/")
	_, _, validSuffix := module.SplitPathVersion(a.Module)
	var rule string
	switch err := module.CheckImportPath(a.Module); {
	case err != nil:
		rule = errors.Unwrap(err).Error()
	case !strings.Contains(host, "."):
		rule = "it must start with a domain name"
	case !validSuffix:
		rule = "a version at its end must be /v2 or higher"
	case strings.HasPrefix(a.Module+"/", Runtime+"/"):
		rule = "that is the runtime's own module"
	default:
		return nil
	}
	return fmt.Errorf("the module path %q is not valid: %s; try --module example.com/%s-provider", a.Module, rule, a.Name)
}

func (a Answers) checkKind() error {
	taken := func(kind string) bool {
		return slices.ContainsFunc(takenKinds, func(t string) bool { return strings.EqualFold(t, kind) })
	}
	if taken(a.Kind) {
		return fmt.Errorf("the kind %q is not valid: every provider's API already uses that name; try --kind %sService", a.Kind, a.Kind)
	}
	if len(a.Kind) <= maxKind && kindPattern.MatchString(a.Kind) {
		return nil
	}
	better := pascal(a.Kind)
	if !kindPattern.MatchString(better) || taken(better) {
		better = "Service" + better
	}
	return fmt.Errorf("the kind %q is not valid: a kind has up to %d letters and digits, and starts with a capital; try --kind %s",
		a.Kind, maxKind, better[:min(len(better), maxKind)])
}

func (a Answers) checkPlural() error {
	if a.Plural == "providerconfigs" || a.Plural == "providerconfig" {
		return fmt.Errorf("the plural %q is not valid: it belongs to the ProviderConfig; try --plural services", a.Plural)
	}
	if len(validation.IsDNS1035Label(a.Plural)) > 0 {
		return fmt.Errorf("the plural %q is not valid: a plural has up to 63 lower-case letters, digits and hyphens, and starts with a letter; try --plural %s",
			a.Plural, suggestName(a.Plural, 63))
	}
	return nil
}

func (a Answers) checkGroup() error {
	reserved := strings.HasSuffix("."+a.Group, ".k8s.io") || strings.HasSuffix("."+a.Group, ".kubernetes.io")
	if len(a.Group) > maxGroup || len(validation.IsDNS1123Subdomain(a.Group)) > 0 || !strings.Contains(a.Group, ".") || reserved {
		first, _, _ := strings.Cut(a.Group, ".")
		return fmt.Errorf("the group %q is not valid: a group is a lower-case domain name of up to %d characters, with a dot, outside k8s.io and kubernetes.io; try --group %s",
			a.Group, maxGroup, suggestName(first, maxName)+groupSuffix)
	}
	return nil
}

func (a Answers) checkVersion() error {
	if err := CheckVersion(a.ServiceVersion); err != nil {
		return fmt.Errorf("%w; try --service-version 1.0.0", err)
	}
	return nil
}

// CheckVersion refuses what cannot be a version of the service.
func CheckVersion(version string) error {
	if !versionPattern.MatchString(version) || module.CheckFilePath(version) != nil {
		return fmt.Errorf("the service version %q is not valid: it names a folder, so it has up to 64 letters and digits, with . _ + or - between them", version)
	}
	return nil
}

func (a Answers) checkNamespace() error {
	if len(validation.IsDNS1123Label(a.Namespace)) > 0 {
		return fmt.Errorf("the namespace %q is not valid: a namespace has up to 63 lower-case letters, digits and hyphens; try --namespace %s",
			a.Namespace, suggestName(a.Namespace, 63))
	}
	return nil
}

// suggestName returns the DNS label that is closest to s.
func suggestName(s string, limit int) string {
	name := strings.TrimLeft(notInName.ReplaceAllString(strings.ToLower(s), "-"), "-0123456789")
	return cmp.Or(strings.TrimRight(name[:min(len(name), limit)], "-"), "my-provider")
}

// pluralize leaves a kind that ends in a single s as it is: dns, postgres, secrets.
func pluralize(kind string) string {
	singular := strings.ToLower(kind)
	if strings.HasSuffix(singular, "s") && !strings.HasSuffix(singular, "ss") {
		return singular
	}
	// flect repeats a word that it mistakes for an acronym.
	if plural := flect.Pluralize(singular); plural == strings.ToLower(plural) {
		return plural
	}
	return singular + "s"
}

func pascal(s string) string {
	var kind strings.Builder
	for _, word := range notInKind.Split(s, -1) {
		if word != "" {
			kind.WriteString(strings.ToUpper(word[:1]) + word[1:])
		}
	}
	return kind.String()
}
