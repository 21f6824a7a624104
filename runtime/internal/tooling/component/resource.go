package component

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/spr/spr/runtime/internal/plan/artifact"
)

// resource is an entry of a component's resources, in the form that `ocm add` reads.
type resource struct {
	Name          string   `yaml:"name"`
	ExtraIdentity identity `yaml:"extraIdentity"`
	Type          string   `yaml:"type"`
	Version       string   `yaml:"version"`
	Access        access   `yaml:"access"`
	Options       options  `yaml:"options"`
}

type options struct {
	// SkipDigest stops ocm from contacting the service's registries, which may be unreachable during a release.
	SkipDigest bool `yaml:"skipDigestGeneration"`
}

// identity distinguishes resources with the same name. It depends on no other resource, so it is stable across releases.
type identity struct {
	Reference string `yaml:"reference"`
}

type access struct {
	Type           string `yaml:"type"`
	ImageReference string `yaml:"imageReference,omitempty"`
	HelmRepository string `yaml:"helmRepository,omitempty"`
	HelmChart      string `yaml:"helmChart,omitempty"`
	Version        string `yaml:"version,omitempty"`
}

// target returns the artifact's address in a canonical form.
func (a access) target() string {
	if a.HelmChart != "" {
		chart := strings.TrimSuffix(a.HelmChart+":"+a.Version, ":")
		repository, inRegistry := strings.CutPrefix(strings.TrimSuffix(a.HelmRepository, "/"), "oci://")
		if !inRegistry {
			return repository + "/" + chart
		}
		a.ImageReference = repository + "/" + strings.ReplaceAll(chart, "+", "_")
	}
	if ref, err := name.ParseReference(a.ImageReference); err == nil {
		return ref.Name()
	}
	return a.ImageReference
}

var (
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
	// ocmVersion is semver as OCM relaxes it, with no number that starts with a zero.
	ocmVersion = regexp.MustCompile(`^v?(0|[1-9]\d*)(\.(0|[1-9]\d*)){0,2}(-` + preRelease + `(\.` + preRelease + `)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)
)

const preRelease = `(0|[1-9]\d*|\d*[A-Za-z-][0-9A-Za-z-]*)`

func newResource(prefix, kind, address, version string, from access) resource {
	if !ocmVersion.MatchString(version) {
		version = "<componentversion>" // ocm replaces this with the component's version.
	}
	return resource{
		Name: strings.Trim(notInName.ReplaceAllString(strings.ToLower(prefix+"-"+path.Base(address)), "-"), "-"),
		Type: kind, Version: version, Access: from, Options: options{SkipDigest: true},
	}
}

func imageResource(image string) (resource, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return resource{}, fmt.Errorf("the service's image %q is not a valid name; correct it in the manifests or the chart's values", image)
	}
	tagged, _, pinned := strings.Cut(image, "@")
	_, tag, hasTag := strings.Cut(path.Base(tagged), ":")
	if !hasTag && !pinned {
		image += ":latest" // A kubelet assumes this tag, but ocm does not.
	}
	r := newResource("image", "ociImage", ref.Context().RepositoryStr(), tag, access{Type: "ociArtifact", ImageReference: image})
	r.ExtraIdentity.Reference = image
	return r, nil
}

func chartResource(chart artifact.Chart) resource {
	address := strings.TrimSuffix(chart.URL, "/")
	version, _, _ := strings.Cut(chart.Version, "@")
	repository, base := path.Split(address)
	from := access{Type: "helm", HelmRepository: strings.TrimSuffix(repository, "/"), HelmChart: base + ":" + version}
	if inRegistry, ok := strings.CutPrefix(address, "oci://"); ok {
		// A tag cannot have a plus, so Helm writes an underscore. With a digest alone, there is no tag.
		from = access{Type: "ociArtifact", ImageReference: strings.Replace(inRegistry+":"+strings.ReplaceAll(chart.Version, "+", "_"), ":@", "@", 1)}
	}
	r := newResource("chart", "helmChart", address, version, from)
	r.ExtraIdentity.Reference = address + ":" + chart.Version
	return r
}
