package providerconfig

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/internal/rollout"
)

// Keep stores the config's spec, so that services can still be planned with it after the next change. The config must exist.
func (c Current) Keep(ctx context.Context) error {
	spec, digest := rollout.PlannedSpec(c.Object)
	apiVersion, kind := c.source.Kind.ToAPIVersionAndKind()
	return c.source.Earlier.Keep(ctx, digest, spec, metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: c.Object.GetName(), UID: c.Object.GetUID()})
}

// At returns the config with the earlier spec of that digest. It returns false if that spec is not stored, or this build
// cannot decode it. The config must exist.
func (c Current) At(ctx context.Context, digest string) (Current, bool, error) {
	spec, err := c.source.Earlier.Spec(ctx, digest)
	if spec == nil {
		return c, false, err
	}
	metadata, _ := json.Marshal(metav1.ObjectMeta{Name: c.Object.GetName(), UID: c.Object.GetUID(), Labels: c.Object.GetLabels(), Annotations: c.Object.GetAnnotations()})
	earlier := c.source.New()
	if json.Unmarshal(fmt.Appendf(nil, `{"metadata":%s,"spec":%s}`, metadata, spec), earlier) != nil {
		return c, false, nil //nolint:nilerr // The service is then kept as it is in another way.
	}
	c.Object = earlier
	return c, true, nil
}
