package stored

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/report"
)

// copyKey is that of the copy of the live objects, among the pending results.
const copyKey = "spr.copy"

// Build makes the objects that are stored.
type Build func() ([]client.Object, error)

// Once stores what build made before anyone uses it, so that no crash makes it twice. Beside
// a result for other inputs, which the service may be running with, the new one is pending
// until Settle. workload is nil if the provider uses no such cluster.
func (o Objects) Once(ctx context.Context, workload client.Client, name, inputs string, build Build) (objs []client.Object, pending bool, err error) {
	secret, have, err := o.applied(ctx, workload, name)
	switch {
	case err != nil:
		return nil, false, err
	case have == nil:
		objs, err = o.store(ctx, secret, name, inputs, build)
		return objs, false, err
	case have.Inputs == hash(inputs):
		return have.objects(), false, nil
	default:
		objs, err = o.pending(ctx, name, inputs, build)
		return objs, true, err
	}
}

// Applied returns the result that the service was last applied with, whatever its inputs.
func (o Objects) Applied(ctx context.Context, workload client.Client, name string) ([]client.Object, error) {
	objs, err := o.Previous(ctx, workload, name)
	if err == nil && objs == nil {
		err = fmt.Errorf("no objects are stored as %q", name)
	}
	return objs, err
}

// Previous is Applied, but returns nil if there is no such result.
func (o Objects) Previous(ctx context.Context, workload client.Client, name string) ([]client.Object, error) {
	_, have, err := o.applied(ctx, workload, name)
	if have == nil {
		return nil, err
	}
	return have.objects(), nil
}

// Peek returns what Once has stored for these inputs, if anything, and writes nothing.
func (o Objects) Peek(ctx context.Context, name, inputs string) ([]*unstructured.Unstructured, error) {
	for _, secret := range []*corev1.Secret{o.secret(), o.pendingSecret()} {
		if err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading the stored objects: %w", err)
		}
		if have, err := resultIn(secret, name); err != nil {
			return nil, err
		} else if have != nil && have.Inputs == hash(inputs) {
			return have.Objects, nil
		}
	}
	return nil, nil
}

// Result is one of Once.
type Result struct {
	Name, Inputs string
	Objects      []client.Object
}

// Put stores results in place of any that there are, for a service that does not run with those.
func (o Objects) Put(ctx context.Context, results []Result) error {
	for _, r := range results {
		secret, err := o.read(ctx, nil)
		if err == nil {
			_, err = o.store(ctx, secret, r.Name, r.Inputs, func() ([]client.Object, error) { return r.Objects, nil })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Copy is Once for the copy of the live objects that is made for one wait.
func (o Objects) Copy(ctx context.Context, wait string, build Build) ([]client.Object, error) {
	return o.pending(ctx, copyKey, wait, build)
}

// Settle makes the pending results of these names the applied ones, and deletes the others.
func (o Objects) Settle(ctx context.Context, names []string) error {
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

func (o Objects) applied(ctx context.Context, workload client.Client, name string) (*corev1.Secret, *result, error) {
	secret, err := o.read(ctx, workload)
	if err != nil {
		return nil, nil, ours(fmt.Errorf("reading the stored objects: %w", err))
	}
	have, err := resultIn(secret, name)
	return secret, have, err
}

func (o Objects) pending(ctx context.Context, name, inputs string, build Build) ([]client.Object, error) {
	secret := o.pendingSecret()
	if err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the pending objects: %w", err)
	}
	have, err := resultIn(secret, name)
	if err != nil {
		return nil, err
	}
	if have != nil && have.Inputs == hash(inputs) {
		return have.objects(), nil
	}
	return o.store(ctx, secret, name, inputs, build)
}

// store creates secret if it has no resourceVersion.
func (o Objects) store(ctx context.Context, secret *corev1.Secret, name, inputs string, build Build) ([]client.Object, error) {
	objs, err := build()
	if err != nil {
		return nil, err
	}
	made := result{Format: format, Inputs: hash(inputs)}
	for _, obj := range objs {
		content, err := inventory.Convert(obj, o.Scheme)
		if err != nil {
			return nil, err
		}
		made.Objects = append(made.Objects, content)
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	before := secret.Data[name]
	secret.Data[name], err = made.pack()
	switch {
	case err != nil, bytes.Equal(before, secret.Data[name]):
	case secret.ResourceVersion != "":
		err = o.Tenant.Client.Update(ctx, secret)
	default:
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, o.creatorKey(), string(o.UID))
		err = o.Tenant.Client.Create(ctx, secret)
	}
	if err != nil {
		return nil, ours(fmt.Errorf("storing the objects of %q: %w", name, err))
	}
	return made.objects(), nil
}

// resultIn returns nil if secret has none of that name.
func resultIn(secret *corev1.Secret, name string) (*result, error) {
	data, ok := secret.Data[name]
	if !ok {
		return nil, nil
	}
	have, err := unpack(data)
	if err != nil || have.Format != format {
		// To build again would change the passwords of a running service.
		return nil, fmt.Errorf("the Secret %s is damaged or from a later release; deleting it, and any copy on a workload cluster, has its objects made anew", client.ObjectKeyFromObject(secret))
	}
	return &have, nil
}

func hash(inputs string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(inputs))) }

// ours lets a race that the runtime lost be known as one after it has passed through a Plan.
func ours(err error) error {
	if kube.LostRace(err) {
		return report.Explain(err, api.ReasonPlanFailed)
	}
	return err
}
