package bench

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/spr/spr/runtime/api"
)

// tracker follows the service objects through a watch, so that waiting makes no requests.
type tracker struct {
	mu     sync.Mutex
	states map[string]state
}

// state is the zero value for an object that does not exist.
type state struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            api.ServiceStatus `json:"status"`
	Writes            int               `json:"-"`
}

func ready(s state) bool {
	return s.Status.Phase == api.PhaseReady && s.Status.ObservedGeneration == s.Generation
}
func blocked(s state) bool {
	return meta.IsStatusConditionTrue(s.Status.Conditions, api.ConditionDeletionBlocked)
}
func unblocked(s state) bool { return !blocked(s) }
func gone(s state) bool      { return s.Name == "" }

func track(w *world) *tracker {
	t := &tracker{states: map[string]state{}}
	seen := func(obj any) {
		var s state
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.(*unstructured.Unstructured).Object, &s); err != nil {
			w.Error(err)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		s.Writes = t.states[s.Name].Writes + 1
		t.states[s.Name] = s
	}
	informer := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(w.Onboarding.Config), serviceKind.GroupVersion().WithResource("benches"), "", 0, nil, nil).Informer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    seen,
		UpdateFunc: func(_, obj any) { seen(obj) },
		DeleteFunc: func(obj any) {
			name, _ := cache.DeletionHandlingObjectToName(obj)
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.states, name.Name)
		},
	})
	must(w.B, err)
	go informer.RunWithContext(w.ctx)
	return t
}

func (t *tracker) of(name string) state {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.states[name]
}

func (w *world) await(name string, holds func(state) bool) time.Duration {
	return w.until(time.Millisecond, func() bool { return holds(w.services.of(name)) })
}

// awaitAll waits for the first n tenants.
func (w *world) awaitAll(n int, holds func(state) bool) {
	for i := range n {
		w.until(50*time.Millisecond, func() bool { return holds(w.services.of(tenant(i))) })
	}
}

// change moves a tenant to another version, and returns how long it took to be ready in it.
func (w *world) change(name, version string) time.Duration {
	start, before := time.Now(), w.services.of(name).Generation
	must(w.B, w.setVersion(name, version))
	w.await(name, func(s state) bool { return s.Generation > before && ready(s) })
	return time.Since(start)
}
