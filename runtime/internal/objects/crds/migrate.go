package crds

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

const (
	migrationPage    = 500
	migrationWorkers = 4
	migrationManager = client.FieldOwner("spr-migration")
)

// Migrator migrates resources away from the API versions that their CRD is about to lose.
type Migrator struct {
	Client client.Client
	Permit objects.Permit
	Config *rest.Config
	// Settle is the time for a new storage version to reach all API servers.
	Settle time.Duration
}

// RewriteError is the failure to rewrite one resource.
type RewriteError struct {
	Kind schema.GroupKind
	Name string
	Err  error
}

func (e *RewriteError) Error() string {
	return "rewriting " + e.Kind.Kind + " " + e.Name + ": " + e.Err.Error()
}
func (e *RewriteError) Unwrap() error { return e.Err }

// Step migrates at most one page of resources, and saves the progress in state. Every step is safe to repeat. Once
// state is Done, the wanted CRD can be applied.
func (m Migrator) Step(ctx context.Context, c Change, state *objects.Migration) error {
	live, target, rewrite := c.Live.DeepCopy(), c.target(), c.rewrites()
	if rewrite && (storage(live) != target || Readable(live) != target) {
		var err error
		if live, err = m.setVersions(ctx, live, c.storing(target)); err != nil {
			return fmt.Errorf("making %s the storage version of %s: %w", target, c.Live.Name, err)
		}
	}
	if state.Generation != live.Generation || state.Done && rewrite {
		*state = objects.Migration{Generation: live.Generation}
	}
	if state.Done {
		return nil
	}
	if rewrite {
		settled, err := m.settled(ctx, live, state)
		if !settled {
			return err
		}
	}
	next, err := m.page(ctx, live, c.Wanted, target, state.Continue, rewrite || c.ChangesDefaults())
	if err != nil {
		return err
	}
	if next == "" && rewrite {
		before := live.DeepCopy()
		live.Status.StoredVersions = []string{target}
		if err := m.Client.Status().Patch(ctx, live, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), migrationManager); err != nil {
			return fmt.Errorf("writing the stored versions of %s: %w", live.Name, err)
		}
	}
	state.Continue, state.Done = next, next == ""
	return nil
}

// Finish runs after the new CRD is applied. It fixes the managed fields of resources that someone wrote in a removed
// version after Step had migrated them.
func (m Migrator) Finish(ctx context.Context, name string) error {
	crd := &definition{}
	if err := m.Client.Get(ctx, client.ObjectKey{Name: name}, crd); err != nil {
		return client.IgnoreNotFound(err)
	}
	return m.allPages(ctx, crd, false)
}

// StoreDefaults has every resource of a CRD stored again, with the values that it now gets from defaults.
func (m Migrator) StoreDefaults(ctx context.Context, live *definition) error {
	return m.allPages(ctx, live, true)
}

func (m Migrator) allPages(ctx context.Context, crd *definition, rewrite bool) error {
	for token := ""; ; {
		next, err := m.page(ctx, crd, crd, storage(crd), token, rewrite)
		if next == "" {
			return err
		}
		token = next
	}
}

// Widen adds what the wanted CRD adds, and removes nothing.
func (m Migrator) Widen(ctx context.Context, c Change) error {
	wide := c.Widened()
	if equality.Semantic.DeepEqual(wide.Spec, c.Live.Spec) {
		return nil
	}
	_, err := m.setVersions(ctx, c.Live, wide)
	return err
}

// storing returns the live CRD with target as its storage version. The other versions stay served.
func (c Change) storing(target string) *definition {
	next := c.Live.DeepCopy()
	if old := version(next, target); old != nil {
		widen(rootOf(*old), rootOf(*version(c.Wanted, target)), nil)
	} else {
		next.Spec.Versions = append(next.Spec.Versions, *version(c.Wanted, target))
	}
	for i, v := range next.Spec.Versions {
		next.Spec.Versions[i].Storage, next.Spec.Versions[i].Served = v.Name == target, v.Served || v.Name == target
	}
	return next
}

func (m Migrator) setVersions(ctx context.Context, live, next *definition) (*definition, error) {
	return next, m.Permit.ChangeCRD(ctx, live, next, func(permitted client.Client) error {
		return permitted.Patch(ctx, next, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}), migrationManager)
	})
}

// settled reports whether writes are now stored in the CRD's storage version. The API server starts to use a new
// storage version some time after it has accepted the change to the CRD.
func (m Migrator) settled(ctx context.Context, crd *definition, state *objects.Migration) (bool, error) {
	if state.Since.IsZero() {
		server, err := discovery.NewDiscoveryClientForConfig(m.Config)
		if err != nil {
			return false, err
		}
		var served metav1.APIResourceList
		if err := server.RESTClient().Get().AbsPath("/apis", crd.Spec.Group, storage(crd)).Do(ctx).Into(&served); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		// This is StorageVersionHash of k8s.io/apiserver/pkg/endpoints/discovery.
		sum := sha256.Sum256([]byte(crd.Spec.Group + "/" + storage(crd) + "/" + crd.Spec.Names.Kind))
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool {
			return r.Name == crd.Spec.Names.Plural && (r.StorageVersionHash == "" || r.StorageVersionHash == base64.StdEncoding.EncodeToString(sum[:8]))
		}) {
			return false, nil
		}
		state.Since = metav1.NowMicro()
		return false, nil
	}
	return time.Since(state.Since.Time) >= m.Settle, nil
}

// page fixes the managed fields of one page of resources. If rewrite is set, it also has each of them stored again. It
// returns the continue token for the next page.
func (m Migrator) page(ctx context.Context, live, wanted *definition, target, token string, rewrite bool) (string, error) {
	if Readable(live) == "" {
		return "", nil
	}
	kind := schema.GroupVersionKind{Group: live.Spec.Group, Version: Readable(live), Kind: live.Spec.Names.Kind}
	list := kube.MetadataList(kind)
	err := m.Client.List(ctx, list, client.Limit(migrationPage), client.Continue(token))
	var expired apierrors.APIStatus
	if apierrors.IsResourceExpired(err) && errors.As(err, &expired) {
		// The error has a new token that continues from the same name. If it has none, the list starts again.
		err = m.Client.List(ctx, list, client.Limit(migrationPage), client.Continue(expired.Status().Continue))
	}
	if err != nil {
		return "", fmt.Errorf("listing %s: %w", live.Name, err)
	}

	kept := func(apiVersion string) bool {
		parsed, _ := schema.ParseGroupVersion(apiVersion)
		return version(wanted, parsed.Version) != nil
	}
	to := kind.Group + "/" + target
	var group errgroup.Group
	group.SetLimit(migrationWorkers)
	errs := make([]error, len(list.Items))
	for i := range list.Items {
		group.Go(func() error {
			obj := &list.Items[i]
			if err := m.rewrite(ctx, kind, obj, rewrite, func() bool { return fields.Relabel(obj, kept, to) }); client.IgnoreNotFound(err) != nil {
				errs[i] = &RewriteError{Kind: kind.GroupKind(), Name: text.Name(obj.Namespace, obj.Name), Err: err}
			}
			return nil
		})
	}
	_ = group.Wait() // Reporting the first error in list order keeps the message stable.
	if err := cmp.Or(errs...); err != nil {
		return "", err
	}
	return list.Continue, nil
}

// rewrite patches only metadata, so it cannot undo a concurrent write by the tenant.
func (m Migrator) rewrite(ctx context.Context, kind schema.GroupVersionKind, obj *metav1.PartialObjectMetadata, always bool, relabel func() bool) error {
	first := true
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		obj.SetGroupVersionKind(kind)
		if !first {
			if err := m.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
				return err
			}
			obj.SetGroupVersionKind(kind)
		}
		first = false
		before := obj.DeepCopy()
		switch {
		case relabel():
			return m.Client.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), migrationManager)
		case always:
			// An empty patch is enough: the API server stores an object whose encoding differs from the stored bytes.
			return m.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte("{}")), migrationManager)
		default:
			return nil
		}
	})
}
