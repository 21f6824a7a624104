package impact

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apifields "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

// watched has the parts of an object whose change may end a loss. A change of status is not among them.
type watched struct {
	uid                types.UID
	generation         int64
	finalizers, owners int
}

func watch(obj resource) watched {
	if obj.location != api.LocationControlPlane {
		return watched{}
	}
	return watched{obj.GetUID(), obj.GetGeneration(), len(obj.GetFinalizers()), len(obj.GetOwnerReferences())}
}

// Wait returns a function that returns when the check is worth repeating, or nil if there is nothing to watch. It watches
// only the first harmed object, because the upgrade cannot go ahead before that one changes.
func (f Findings) Wait(cluster *platform.Cluster) func(context.Context) error {
	blocking := f.Blocking()
	if len(blocking) == 0 || len(blocking[0].Examples) == 0 || blocking[0].Examples[0].watched.uid == "" {
		return nil
	}
	kind, first := blocking[0].Kind, blocking[0].Examples[0]
	changed := func(obj *metav1.PartialObjectMetadata) bool {
		return watch(resource{Object: obj, location: api.LocationControlPlane}) != first.watched
	}
	return func(ctx context.Context) error {
		config := rest.CopyConfig(cluster.Config)
		config.Timeout = 0
		server, err := metadata.NewForConfig(config)
		if err != nil {
			return err
		}
		mapping, err := cluster.Client.RESTMapper().RESTMapping(kind)
		if err != nil {
			return err
		}
		resources := server.Resource(mapping.Resource).Namespace(first.Namespace)
		options := metav1.ListOptions{FieldSelector: apifields.OneTermEqualSelector(metav1.ObjectNameField, first.Name).String()}
		now, err := resources.List(ctx, options)
		if err != nil || len(now.Items) == 0 || changed(&now.Items[0]) {
			return err
		}
		options.ResourceVersion = now.ResourceVersion
		events, err := resources.Watch(ctx, options)
		if err != nil {
			return err
		}
		defer events.Stop()
		for event := range events.ResultChan() {
			obj, ok := event.Object.(*metav1.PartialObjectMetadata)
			if !ok {
				return fmt.Errorf("the watch of %s has failed", kind)
			}
			if event.Type == apiwatch.Deleted || changed(obj) {
				break
			}
		}
		return nil
	}
}
