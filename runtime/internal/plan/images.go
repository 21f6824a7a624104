package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/plan/artifact"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/rollout"
)

// Artifacts returns the images and charts of every version on offer, as they are before any mirror.
// A chart may render a hook for an upgrade alone, so each version is also rendered as one. With no
// cluster to look passwords up in, that may fail, and the install has to do.
func (p Preview) Artifacts(ctx context.Context, c Case) (artifact.List, error) {
	c.unmirrored = true
	offered, known := rollout.OfferedVersions(func(version string) error {
		_, err := p.Run(ctx, c.at(version))
		return err
	})
	if !known {
		offered = []string{c.Service.GetServiceSpec().Version}
	}
	var list artifact.List
	for _, version := range offered {
		for _, upgrade := range []bool{false, true} {
			c.upgrade = upgrade
			result, err := p.Run(ctx, c.at(version))
			if err != nil && !upgrade {
				return artifact.List{}, fmt.Errorf("version %s: %w", version, err)
			}
			for _, obj := range result.Objects {
				list.Images = append(list.Images, pods.Images(obj)...)
			}
			list.Charts = append(list.Charts, result.Charts...)
		}
	}
	slices.Sort(list.Images)
	slices.SortFunc(list.Charts, func(a, b artifact.Chart) int {
		return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(a.Version, b.Version))
	})
	return artifact.List{Images: slices.Compact(list.Images), Charts: slices.Compact(list.Charts)}, nil
}

func (c Case) at(version string) Case {
	var change struct {
		Spec api.ServiceSpec `json:"spec"`
	}
	change.Spec.Version = version
	data, _ := json.Marshal(change)
	c.Service = c.Service.DeepCopyObject().(api.Service)
	_ = json.Unmarshal(data, c.Service) // Every service type has that field.
	return c
}
