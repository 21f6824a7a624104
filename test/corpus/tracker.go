package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// releaseTracker finds the objects that one release has put into the cluster.
type releaseTracker struct {
	cluster *cluster
	release release
	// before has the objects that existed before an exclusive release was installed.
	before sets.Set[types.UID]
}

func (c *cluster) track(ctx context.Context, r release) (releaseTracker, error) {
	t := releaseTracker{cluster: c, release: r, before: sets.New[types.UID]()}
	if !r.exclusive {
		return t, nil
	}
	objs, err := c.listAll(ctx, true)
	for _, obj := range objs {
		t.before.Insert(obj.UID)
	}
	return t, err
}

func (t releaseTracker) filter(objs []object) []object {
	return slices.DeleteFunc(objs, func(obj object) bool {
		if t.release.exclusive {
			return t.before.Has(obj.UID)
		}
		return obj.Namespace != t.release.namespace && !strings.Contains(obj.Name, t.release.release)
	})
}

// objects returns all that exist of the release, except for the namespaces that the tools install it into.
func (t releaseTracker) objects(ctx context.Context) ([]object, error) {
	objs, err := t.cluster.listAll(ctx, t.release.exclusive)
	return slices.DeleteFunc(t.filter(objs), func(obj object) bool {
		return obj.resource == namespaces && strings.HasSuffix(obj.Name, t.release.release)
	}), err
}

// dataHolders returns the claims and CRDs of the release. To delete one of them is to lose data.
func (t releaseTracker) dataHolders(ctx context.Context) ([]object, error) {
	objs, err := t.cluster.list(ctx, claims, definitions)
	return t.filter(objs), err
}

// sweep deletes objs, and whatever else is left of the release, so that the next release finds none of it. It returns
// when discovery no longer has the release's APIs.
func (t releaseTracker) sweep(ctx context.Context, objs []object, timeout time.Duration) error {
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(ctx context.Context) (bool, error) {
		if len(objs) == 0 {
			return t.apisAreGone()
		}
		for _, obj := range objs {
			if err := t.cluster.forceDelete(ctx, obj); client.IgnoreNotFound(err) != nil {
				return false, err
			}
		}
		var err error
		objs, err = t.objects(ctx)
		return false, err
	})
	if err != nil {
		return fmt.Errorf("deleting what is left of %s, %v: %w", t.release.name, objs, err)
	}
	return nil
}

func (t releaseTracker) apisAreGone() (bool, error) {
	if !t.release.exclusive {
		return true, nil
	}
	resources, err := t.cluster.resources()
	return len(resources) == len(t.cluster.builtIn), err
}
