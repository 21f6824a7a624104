package record

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

// copyName is that of the copy beside volume claims on the workload cluster.
const copyName = "spr-stored"

// StoredObjects keeps one tenant's results of Plan.Once, such as a rendered chart with its generated passwords.
type StoredObjects struct {
	Tenant platform.Tenant
	Group  api.Group
	// UID is that of the service object.
	UID    types.UID
	Scheme *runtime.Scheme
}

// secret has the results that the service runs with, and pendingSecret what a change needs until it is over.
func (o StoredObjects) secret() *corev1.Secret        { return o.named("stored") }
func (o StoredObjects) pendingSecret() *corev1.Secret { return o.named("pending") }

func (o StoredObjects) named(suffix string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: o.Tenant.Namespace(),
		Name:      platform.RequestName(o.Tenant.Controller, o.Tenant.Key.Name, suffix),
		Labels:    map[string]string{platform.ManagedByLabel: platform.ManagedBy(o.Tenant.Controller)},
	}}
}

func (o StoredObjects) secretCopy() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: o.Tenant.WorkloadNamespace(), Name: copyName}}
}

// creatorKey is the annotation with the UID of the service object that made the Secret.
func (o StoredObjects) creatorKey() string { return string(o.Group) + "/created-for" }

// read returns the Secret, with no resourceVersion if there is none. It brings
// back a copy that has outlasted the tenant's namespace.
func (o StoredObjects) read(ctx context.Context, workload client.Client) (*corev1.Secret, error) {
	secret, saved := o.secret(), o.secretCopy()
	err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if !apierrors.IsNotFound(err) || workload == nil {
		return secret, client.IgnoreNotFound(err)
	}
	if err := workload.Get(ctx, client.ObjectKeyFromObject(saved), saved); err != nil {
		return secret, client.IgnoreNotFound(err)
	}
	secret.Data = saved.Data
	return secret, o.Tenant.Client.Create(ctx, secret)
}

// Creator reports whether any objects are stored, and the UID of the service object
// that first stored some, if that is known.
func (o StoredObjects) Creator(ctx context.Context) (exist bool, creator types.UID, err error) {
	live := kube.Metadata(corev1.SchemeGroupVersion.WithKind("Secret"))
	err = o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(o.secret()), live)
	return err == nil, types.UID(live.Annotations[o.creatorKey()]), client.IgnoreNotFound(err)
}

// CopyTo copies them into the tenant's namespace on the workload cluster. Volume
// claims there outlast a ControlPlane, whose namespace on the platform cluster does not.
func (o StoredObjects) CopyTo(ctx context.Context, workload client.Client) error {
	secret, saved := o.secret(), o.secretCopy()
	if err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	_, err := controllerutil.CreateOrUpdate(ctx, workload, saved, func() error {
		saved.Data = secret.Data
		return nil
	})
	if err != nil {
		return fmt.Errorf("copying the stored objects to the workload cluster: %s", apierror.Discreet(err))
	}
	return nil
}

// Forget deletes them.
func (o StoredObjects) Forget(ctx context.Context) error {
	if err := o.Commit(ctx, nil); err != nil {
		return err
	}
	return client.IgnoreNotFound(o.Tenant.Client.Delete(ctx, o.secret()))
}
