// Package guard finds the resources that must go before a service may be
// removed from a cluster. It needs nothing else from this module, and works in
// any controller.
//
// [Guard.Check] answers clear, blocked or unknown, from live reads alone.
// [Guard.Wait] says when a blocked answer is worth asking again, and
// [Guard.RaiseFence] keeps a clear answer true while the service is removed.
//
// Check needs the rights to get and list CustomResourceDefinitions and to list
// the guarded kinds. Wait also watches those kinds. The fence needs get, create,
// patch and delete on ValidatingAdmissionPolicies and their bindings, and create
// on ConfigMaps in the namespace "default", where it only makes dry runs.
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

// Guard looks at one cluster. It is safe for concurrent use, starts nothing in
// the background, and is cheaper to keep than to make again.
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

// New returns a guard for the cluster that cfg reaches. Each request but a watch
// is limited to cfg.Timeout, or to 15 seconds if that is zero.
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
	// With the config proved above, the other constructors cannot fail.
	g.watcher = metadata.NewForConfigOrDie(unbounded)
	g.crds = apiextensions.NewForConfigOrDie(bounded).CustomResourceDefinitions()
	g.discovery = discovery.NewDiscoveryClientForConfigOrDie(bounded).RESTClient()
	g.admission = admission.NewForConfigOrDie(bounded)
	g.core = core.NewForConfigOrDie(bounded)
	return g, nil
}
