package conformance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/manifest"
	"github.com/spr/spr/runtime/provider"
)

// plan returns what the command `plan` prints for the samples, at another version if one is given.
func (s *suite) plan(ctx context.Context, scratch, version string) (string, error) {
	args := []string{"plan"}
	for flag, name := range map[string]string{"service": "service.yaml", "config": "providerconfig.yaml"} {
		files, err := manifest.Files(s.Samples, name)
		if err != nil {
			return "", err
		}
		objs, err := manifest.Parse(files...)
		if err != nil {
			return "", err
		}
		var data []byte
		for _, obj := range objs {
			sample := obj.(*unstructured.Unstructured)
			if flag == "service" && version != "" && sample.GroupVersionKind().Group != "" {
				sample = atVersion(sample, version)
			}
			document, _ := sample.MarshalJSON() // It was read from YAML.
			data = fmt.Appendf(data, "---\n%s", document)
		}
		file := filepath.Join(scratch, name)
		if err := os.WriteFile(file, data, 0o600); err != nil {
			return "", err
		}
		args = append(args, "--"+flag, file)
	}
	var output strings.Builder
	err := s.execute(ctx, provider.Environment{Stdout: &output}, args...)
	return output.String(), err
}

// offered returns the offered versions, oldest first. It ignores errors in the samples, which the first spec reports.
func (s *suite) offered(ctx context.Context, scratch string) []string {
	offered, _ := rollout.OfferedVersions(func(version string) error {
		_, err := s.plan(ctx, scratch, version)
		return err
	})
	return slices.SortedStableFunc(slices.Values(offered), rollout.CompareVersions)
}

// readPlans notes the objects and the warnings of every version that the suite installs.
func (s *suite) readPlans(ctx context.Context, scratch string) error {
	versions := []string{""}
	if len(s.Versions) > 1 {
		versions = append(versions, s.Versions...)
	}
	for _, version := range versions {
		plan, err := s.plan(ctx, scratch, version)
		if err != nil {
			return err
		}
		if err := s.planned.Read(plan); err != nil {
			return err
		}
	}
	return nil
}
