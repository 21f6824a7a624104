// Package guard finds the resources that must be deleted before a service may be removed from a cluster. It works in any
// controller, without the rest of the runtime.
//
// [Guard.Check] answers clear, blocked or unknown, using only live reads. [Guard.Wait] says when a blocked check is worth
// repeating, and [Guard.RaiseFence] keeps a clear answer true while the service is removed.
//
// Check needs the rights to get and list CustomResourceDefinitions and to list the guarded kinds. Wait also watches those
// kinds. The fence needs get, create, patch and delete on ValidatingAdmissionPolicies and their bindings, and create on
// ConfigMaps in the namespace "default", where it only makes dry runs.
package guard

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/client-go/discovery"
	admission "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const defaultTimeout = 15 * time.Second

// Guard checks one cluster. It is safe for concurrent use and starts nothing in the background. Reuse it, because it caches
// CRDs.
type Guard struct {
	metadata  metadata.Interface
	watcher   metadata.Interface
	crds      apiextensions.CustomResourceDefinitionInterface
	discovery rest.Interface
	admission admission.AdmissionregistrationV1Interface
	core      core.ConfigMapsGetter

	mu          sync.Mutex
	definitions map[string]definition
}

// New returns a guard for the cluster that cfg reaches. Each request except a watch is limited to cfg.Timeout, or to 15
// seconds if that is zero.
func New(cfg *rest.Config) (*Guard, error) {
	bounded, unbounded := rest.CopyConfig(cfg), rest.CopyConfig(cfg)
	bounded.Timeout, unbounded.Timeout = cmp.Or(cfg.Timeout, defaultTimeout), 0

	g := &Guard{definitions: map[string]definition{}}
	httpClient, err := rest.HTTPClientFor(bounded)
	if err != nil {
		return nil, fmt.Errorf("guard: %w", err)
	}
	g.metadata, err = metadata.NewForConfigAndClient(bounded, httpClient)
	if err != nil {
		return nil, fmt.Errorf("guard: %w", err)
	}
	// The config was accepted above, so the other constructors cannot fail.
	g.watcher = metadata.NewForConfigOrDie(unbounded)
	g.crds = apiextensions.NewForConfigOrDie(bounded).CustomResourceDefinitions()
	g.discovery = discovery.NewDiscoveryClientForConfigOrDie(bounded).RESTClient()
	g.admission = admission.NewForConfigOrDie(bounded)
	g.core = core.NewForConfigOrDie(bounded)
	return g, nil
}
