package access

import (
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// stableMappings are those that a cluster has given for Kubernetes' own kinds at v1,
// which it serves for good. Remembering them spares most passes any discovery.
type stableMappings struct {
	mu    sync.Mutex
	known map[schema.GroupVersionKind]*meta.RESTMapping
}

// mapper asks a RESTMapper that is new to each pass about every other kind, since a
// stale answer would take a kind that has moved for one that is gone.
type mapper struct {
	meta.RESTMapper
	stable *stableMappings
}

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	key := kind.WithVersion(strings.Join(versions, ","))
	m.stable.mu.Lock()
	defer m.stable.mu.Unlock()
	if mapping := m.stable.known[key]; mapping != nil {
		return mapping, nil
	}
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if err == nil && mapping.Resource.Version == "v1" && (clientgoscheme.Scheme.IsGroupRegistered(kind.Group) || kind.Group == apiextensionsv1.GroupName) {
		m.stable.known[key], m.stable.known[mapping.GroupVersionKind] = mapping, mapping
	}
	return mapping, err
}
