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
	// SkipDigest keeps ocm from the service's registries, which the release may be unable to reach.
	SkipDigest bool `yaml:"skipDigestGeneration"`
}

// identity tells namesakes apart. It depends on no other resource, and so is the same in every release.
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

// target is the same for two ways to write the address of one artifact.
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
		version = "<componentversion>" // ocm puts the component's in its place.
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
		image += ":latest" // A node takes that for granted, and ocm does not.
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
