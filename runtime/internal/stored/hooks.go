package stored

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/refusal"
)

// deleteHooksKey is that of the delete hooks, among the applied results.
const deleteHooksKey = "spr.delete-hooks"

// PutDeleteHooks stores the hooks that a deletion runs, which has no plan.
func (o Objects) PutDeleteHooks(ctx context.Context, hooks []inventory.Object) error {
	secret := o.secret()
	_, err := controllerutil.CreateOrUpdate(ctx, o.Tenant.Client, secret, func() (err error) {
		if secret.ResourceVersion == "" {
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, o.creatorKey(), string(o.UID))
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[deleteHooksKey], err = result{Format: format, Hooks: hooks}.pack()
		return err
	})
	if err != nil {
		return fmt.Errorf("storing the delete hooks: %s", refusal.Discreet(err))
	}
	return nil
}

// DeleteHooks returns what PutDeleteHooks stored, or nil.
func (o Objects) DeleteHooks(ctx context.Context) ([]inventory.Object, error) {
	secret := o.secret()
	if err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	have, err := resultIn(secret, deleteHooksKey)
	if have == nil {
		return nil, err
	}
	return have.Hooks, nil
}
