// Package stored keeps the results of Plan.Once, which hold a service's generated
// passwords, in a Secret on the platform cluster.
package stored

import (
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/report"
)

// copyName is that of the copy beside volume claims on the workload cluster.
const copyName = "spr-stored"

// Objects are those that are stored for one tenant.
type Objects struct {
	Tenant platform.Tenant
	Group  api.Group
	// UID is that of the service object.
	UID    types.UID
	Scheme *runtime.Scheme
}

func (o Objects) secret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: o.Tenant.Namespace(),
		Name:      platform.RequestName(o.Tenant.Controller, o.Tenant.Key.Name, "stored"),
		Labels:    map[string]string{platform.ManagedByLabel: platform.ManagedBy(o.Tenant.Controller)},
	}}
}

func (o Objects) secretCopy() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: o.Tenant.WorkloadNamespace(), Name: copyName}}
}

// creatorKey is the annotation with the UID of the service object that made the Secret.
func (o Objects) creatorKey() string { return string(o.Group) + "/created-for" }

// Once stores what build made before anyone uses it, so that no crash makes it twice.
// workload is nil if the provider uses no such cluster.
func (o Objects) Once(ctx context.Context, workload client.Client, name, inputs string, build func() ([]client.Object, error)) ([]client.Object, error) {
	secret, err := o.read(ctx, workload)
	if err != nil {
		return nil, ours(fmt.Errorf("reading the stored objects: %w", err))
	}
	want := result{Format: format, Inputs: fmt.Sprintf("%x", sha256.Sum256([]byte(inputs)))}
	if data, ok := secret.Data[name]; ok {
		have, err := unpack(data)
		if err != nil || have.Format != format {
			// To build again would change the passwords of a running service.
			return nil, fmt.Errorf("the Secret %s is damaged or from a later release; deleting it, and any copy on a workload cluster, has its objects made anew", client.ObjectKeyFromObject(secret))
		}
		if have.Inputs == want.Inputs {
			return have.objects(), nil
		}
	}

	objs, err := build()
	if err != nil {
		return nil, err
	}
	for _, obj := range objs {
		content, err := inventory.Convert(obj, o.Scheme)
		if err != nil {
			return nil, err
		}
		want.Objects = append(want.Objects, content)
	}
	if err := o.write(ctx, secret, name, want); err != nil {
		return nil, ours(fmt.Errorf("storing the objects of %q: %w", name, err))
	}
	return want.objects(), nil
}

// ours lets a race that the runtime lost be known as one after it has passed through a Plan.
func ours(err error) error {
	if kube.LostRace(err) {
		return report.Explain(err, api.ReasonPlanFailed)
	}
	return err
}

// read returns the Secret, with no resourceVersion if there is none. It brings
// back a copy that has outlasted the tenant's namespace.
func (o Objects) read(ctx context.Context, workload client.Client) (*corev1.Secret, error) {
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

func (o Objects) write(ctx context.Context, secret *corev1.Secret, name string, r result) error {
	data, err := r.pack()
	if err != nil {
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

// Creator reports whether any objects are stored, and the UID of the service object
// that first stored some, if that is known.
func (o Objects) Creator(ctx context.Context) (exist bool, creator types.UID, err error) {
	live := kube.Metadata(corev1.SchemeGroupVersion.WithKind("Secret"))
	err = o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(o.secret()), live)
	return err == nil, types.UID(live.Annotations[o.creatorKey()]), client.IgnoreNotFound(err)
}

// CopyTo copies them into the tenant's namespace on the workload cluster. Volume
// claims there outlast a ControlPlane, whose namespace on the platform cluster does not.
func (o Objects) CopyTo(ctx context.Context, workload client.Client) error {
	secret, saved := o.secret(), o.secretCopy()
	if err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	_, err := controllerutil.CreateOrUpdate(ctx, workload, saved, func() error {
		saved.Data = secret.Data
		return nil
	})
	if err != nil {
		return fmt.Errorf("copying the stored objects to the workload cluster: %s", inventory.SecretRefusal(err))
	}
	return nil
}

// Forget deletes them.
func (o Objects) Forget(ctx context.Context) error {
	return client.IgnoreNotFound(o.Tenant.Client.Delete(ctx, o.secret()))
}
