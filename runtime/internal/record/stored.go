package record

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

// StoredObjects keeps one tenant's results of Plan.Once, such as a rendered chart with its generated passwords.
type StoredObjects struct {
	Tenant platform.Tenant
	Group  api.Group
	UID    types.UID
	Scheme *runtime.Scheme
}

// secret has the results that the service runs with. pendingSecret has the results for an upgrade that has not finished.
func (o StoredObjects) secret() *corev1.Secret        { return o.named("stored") }
func (o StoredObjects) pendingSecret() *corev1.Secret { return o.named("pending") }

func (o StoredObjects) named(suffix string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: o.Tenant.Namespace(),
		Name:      platform.RequestName(o.Tenant.Controller, o.Tenant.Key.Name, suffix),
		Labels:    map[string]string{platform.ManagedByLabel: platform.ManagedBy(o.Tenant.Controller)},
	}}
}

// creatorKey is the annotation with the UID of the service object that created the Secret.
func (o StoredObjects) creatorKey() string { return string(o.Group) + "/created-for" }

// read returns the Secret, with no resourceVersion if it does not exist. It restores a lost Secret from the copy on the
// workload cluster.
func (o StoredObjects) read(ctx context.Context, workload *platform.Cluster) (*corev1.Secret, error) {
	secret := o.secret()
	err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if !apierrors.IsNotFound(err) || workload == nil {
		return secret, client.IgnoreNotFound(err)
	}
	saved := secretCopy(workload)
	if err := workload.Client.Get(ctx, client.ObjectKeyFromObject(saved), saved); err != nil {
		return secret, client.IgnoreNotFound(err)
	}
	secret.Data = saved.Data
	return secret, o.Tenant.Client.Create(ctx, secret)
}

// Creator reports whether any objects are stored, and the UID of the service object that first stored some, if that is
// known.
func (o StoredObjects) Creator(ctx context.Context) (exist bool, creator types.UID, err error) {
	live := kube.Metadata(corev1.SchemeGroupVersion.WithKind("Secret"))
	err = o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(o.secret()), live)
	return err == nil, types.UID(live.Annotations[o.creatorKey()]), client.IgnoreNotFound(err)
}

// Forget deletes the stored objects.
func (o StoredObjects) Forget(ctx context.Context) error {
	if err := o.Commit(ctx, nil); err != nil {
		return err
	}
	return client.IgnoreNotFound(o.Tenant.Client.Delete(ctx, o.secret()))
}

// copyKey is the name, among the pending results, of the copy of the live objects.
const copyKey = "spr.copy"

// Slot is the place for one result of Plan.Once.
type Slot struct {
	// Objects is nil if no result is stored for the inputs. Build one, and call Store.
	Objects []client.Object
	// Pending is set if the applied result has other inputs. The service may still run with that
	// result, so this one is kept apart until Commit.
	Pending bool
	// Previous is the applied result, if Pending is set.
	Previous []client.Object

	owner        StoredObjects
	secret       *corev1.Secret
	name, inputs string
}

// Find returns the slot for a name and its inputs. workload is nil if the provider uses no workload cluster.
func (o StoredObjects) Find(ctx context.Context, workload *platform.Cluster, name, inputs string) (Slot, error) {
	secret, applied, err := o.applied(ctx, workload, name)
	if err != nil {
		return Slot{}, err
	}
	if applied != nil && applied.Inputs != hash(inputs) {
		slot, err := o.findPending(ctx, name, inputs)
		slot.Previous = applied.objects()
		return slot, err
	}
	return Slot{Objects: applied.objects(), owner: o, secret: secret, name: name, inputs: inputs}, nil
}

// FindCopy returns the slot for the copy of the live objects that is made while an upgrade is held.
func (o StoredObjects) FindCopy(ctx context.Context, holdID string) (Slot, error) {
	return o.findPending(ctx, copyKey, holdID)
}

func (o StoredObjects) findPending(ctx context.Context, name, inputs string) (Slot, error) {
	slot := Slot{Pending: true, owner: o, secret: o.pendingSecret(), name: name, inputs: inputs}
	if err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(slot.secret), slot.secret); client.IgnoreNotFound(err) != nil {
		return Slot{}, fmt.Errorf("reading the pending objects: %w", err)
	}
	pending, err := resultIn(slot.secret, name)
	if pending != nil && pending.Inputs == hash(inputs) {
		slot.Objects = pending.objects()
	}
	return slot, err
}

// Store saves objs and returns them as they will be read back. Call it before the objects are
// used, so that a crash cannot cause a password to be generated twice.
func (s Slot) Store(ctx context.Context, objs []client.Object) ([]client.Object, error) {
	made := &result{Inputs: hash(s.inputs)}
	for _, obj := range objs {
		content, err := objects.Convert(obj, s.owner.Scheme)
		if err != nil {
			return nil, err
		}
		made.Objects = append(made.Objects, content)
	}
	if err := s.owner.write(ctx, s.secret, s.name, *made); err != nil {
		return nil, fmt.Errorf("storing the objects of %q: %w", s.name, err)
	}
	return made.objects(), nil
}

// write puts a result into secret, and creates the Secret if it has no resourceVersion.
func (o StoredObjects) write(ctx context.Context, secret *corev1.Secret, name string, r result) error {
	data, err := r.pack()
	if err != nil || bytes.Equal(secret.Data[name], data) {
		return err
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[name] = data
	if secret.ResourceVersion != "" {
		return o.Tenant.Client.Update(ctx, secret)
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, o.creatorKey(), string(o.UID))
	return o.Tenant.Client.Create(ctx, secret)
}

// Applied returns the result that the service was last applied with, whatever its inputs. It is nil if there is none.
func (o StoredObjects) Applied(ctx context.Context, workload *platform.Cluster, name string) ([]client.Object, error) {
	_, applied, err := o.applied(ctx, workload, name)
	return applied.objects(), err
}

func (o StoredObjects) applied(ctx context.Context, workload *platform.Cluster, name string) (*corev1.Secret, *result, error) {
	secret, err := o.read(ctx, workload)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the stored objects: %w", err)
	}
	applied, err := resultIn(secret, name)
	return secret, applied, err
}

// SecretNames returns the names of the Secrets in the applied results. Their values may have been generated.
func (o StoredObjects) SecretNames(ctx context.Context) (names []string, _ error) {
	secret, err := o.read(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("reading the stored objects: %w", err)
	}
	for name := range secret.Data {
		stored, err := resultIn(secret, name)
		if err != nil {
			return nil, err
		}
		for _, obj := range stored.Objects {
			if obj.GetKind() == "Secret" {
				names = append(names, obj.GetName())
			}
		}
	}
	return names, nil
}

// StoredResult is a result of Plan.Once that is not stored yet.
type StoredResult struct {
	Name, Inputs string
	Objects      []client.Object
}

// Replace overwrites the applied results. A take-over uses it, because the running service has other values. workload may be nil.
func (o StoredObjects) Replace(ctx context.Context, workload *platform.Cluster, results []StoredResult) error {
	for _, r := range results {
		secret, err := o.read(ctx, workload)
		if err == nil {
			_, err = Slot{owner: o, secret: secret, name: r.Name, inputs: r.Inputs}.Store(ctx, r.Objects)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Commit makes the pending results of these names the applied ones, and deletes all pending results.
func (o StoredObjects) Commit(ctx context.Context, names []string) error {
	applied, pending := o.secret(), o.pendingSecret()
	if err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(pending), pending); err != nil {
		return client.IgnoreNotFound(err)
	}
	if len(names) > 0 {
		if err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(applied), applied); err != nil {
			return err
		}
		for _, name := range names {
			if data, ok := pending.Data[name]; ok {
				applied.Data[name] = data
			}
		}
		if err := o.Tenant.Client.Update(ctx, applied); err != nil {
			return fmt.Errorf("storing the applied objects: %w", err)
		}
	}
	return client.IgnoreNotFound(o.Tenant.Client.Delete(ctx, pending))
}

const deleteHooksKey = "spr.delete-hooks"

// PutDeleteHooks stores the delete hooks, because a deletion does not run the plan.
func (o StoredObjects) PutDeleteHooks(ctx context.Context, hooks []objects.Object) error {
	secret, err := o.read(ctx, nil)
	if err == nil {
		err = o.write(ctx, secret, deleteHooksKey, result{Hooks: hooks})
	}
	if err != nil {
		return fmt.Errorf("storing the delete hooks: %s", apierror.Redacted(err))
	}
	return nil
}

func (o StoredObjects) DeleteHooks(ctx context.Context) ([]objects.Object, error) {
	_, stored, err := o.applied(ctx, nil, deleteHooksKey)
	return cmp.Or(stored, &result{}).Hooks, err
}
