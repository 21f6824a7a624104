package platform

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

// unservedFor is how long the answer holds that a kind is not served. Each such answer costs a
// discovery, which a plan would otherwise pay for every object of the kind.
const unservedFor = 250 * time.Millisecond

// mapper asks a RESTMapper that is new to each pass about every other kind, since a
// stale answer would take a kind that has moved for one that is gone.
type mapper struct {
	meta.RESTMapper
	unserved *cache.Expiring
}

func newMapper(fresh meta.RESTMapper) mapper { return mapper{fresh, cache.NewExpiring()} }

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	asked := kind.WithVersion(strings.Join(versions, ","))
	if mapping := kube.StableMapping(kind); mapping != nil && (asked.Version == "" || asked.Version == "v1") {
		return mapping, nil
	}
	if err, known := m.unserved.Get(asked); known {
		return nil, err.(error)
	}
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if meta.IsNoMatchError(err) {
		m.unserved.Set(asked, err, unservedFor)
	}
	return mapping, err
}
