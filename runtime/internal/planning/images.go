package planning

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/pods"
	"github.com/spr/spr/runtime/manifest"
)

// Images returns those of every version on offer, sorted, as they are before any mirror. A chart
// may render a hook for an upgrade alone, so each version is also rendered as one. With no cluster
// to look passwords up in, that may fail, and the install has to do.
func (p Preview) Images(ctx context.Context, c Case) ([]string, error) {
	c.unmirrored = true
	versions := []string{c.Service.GetServiceSpec().Version}
	var unknown *manifest.UnknownVersionError
	if _, err := p.Run(ctx, c.at("not-on-offer")); errors.As(err, &unknown) {
		versions = unknown.Offered
	}
	var images []string
	for _, version := range versions {
		for _, upgrade := range []bool{false, true} {
			c.upgrade = upgrade
			result, err := p.Run(ctx, c.at(version))
			if err != nil && !upgrade {
				return nil, fmt.Errorf("version %s: %w", version, err)
			}
			for _, obj := range result.Objects {
				images = append(images, pods.Images(obj)...)
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images), nil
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
