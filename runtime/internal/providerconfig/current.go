package providerconfig

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status"
)

// DefaultPoll is the poll interval where no config gives one.
const DefaultPoll = time.Minute

// Current is the config of one pass.
type Current struct {
	// Object is nil if there is none.
	Object api.Config
	source Source
}

// Name is that which the config has, or should have.
func (c Current) Name() string { return c.source.Name }

// Poll is how often a service is compared with its plan.
func (c Current) Poll() time.Duration {
	if c.Object == nil || c.Object.GetConfigSpec().PollInterval == nil {
		return DefaultPoll
	}
	return max(c.Object.GetConfigSpec().PollInterval.Duration, time.Second)
}

// Require halts if there is no config.
func (c Current) Require() error {
	if c.Object == nil {
		return status.Waiting(status.WaitingForConfig, "The platform operator has to create the ProviderConfig %s", c.Name()).UntilChange()
	}
	return nil
}

// Admit halts if the config, or anything that it names, is being deleted, and so takes
// no new dependents. The config must exist.
func (c Current) Admit(ctx context.Context) error {
	if c.Object.GetDeletionTimestamp() != nil {
		return status.Waiting(status.WaitingForConfig, "The ProviderConfig %s is being deleted, and takes no new services", c.Name())
	}
	for _, ref := range c.source.references(c.Object) {
		obj := kube.Metadata(ref.kind)
		if err := c.source.Platform.Client.Get(ctx, client.ObjectKey{Namespace: c.source.Namespace, Name: ref.name}, obj); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading the %s: %w", ref, err)
		}
		if obj.DeletionTimestamp != nil {
			return status.Waiting(status.WaitingForConfig, "The %s, which the ProviderConfig names, is being deleted, and takes no new services", ref)
		}
	}
	return nil
}

// AwaitHold halts until the config is held, or nothing is going to hold it. It must exist.
func (c Current) AwaitHold() error {
	holds := c.source.Holds()
	if holds.Held(c.Object) || holds.Waived(c.Object) || kube.Operation(c.Object) == api.OperationIgnore {
		return nil
	}
	return status.Waiting(status.WaitingForConfig, "The service is being registered with the ProviderConfig %s", c.Name())
}

// Secret reads a Secret in the provider's namespace. The name may come from a tenant,
// and the content go to one, so it never returns credentials of the platform's.
func (c Current) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := c.read(ctx, reference{secretKind, name}, secret); err != nil {
		return &corev1.Secret{}, err
	}
	issued, err := c.source.Platform.Issued(ctx, secret)
	if issued {
		err = fmt.Errorf("the Secret %s holds credentials that the platform issued, which no plan may read; name another", name)
	}
	if err != nil {
		return &corev1.Secret{}, err
	}
	return secret, nil
}

// CABundle returns the certificates that the config names, if any. It must exist.
func (c Current) CABundle(ctx context.Context) (string, error) {
	ref := c.Object.GetConfigSpec().CABundleRef
	if ref == nil {
		return "", nil
	}
	configMap := &corev1.ConfigMap{}
	if err := c.read(ctx, reference{configMapKind, ref.Name}, configMap); err != nil {
		return "", err
	}
	if configMap.Data[ref.Key] == "" {
		return "", status.Failing(status.WaitingForConfig, "The platform operator has to put the CA bundle under the key %q of the ConfigMap %s", ref.Key, ref.Name).UntilChange()
	}
	return configMap.Data[ref.Key], nil
}

func (c Current) read(ctx context.Context, ref reference, into client.Object) error {
	err := c.source.Platform.Client.Get(ctx, client.ObjectKey{Namespace: c.source.Namespace, Name: ref.name}, into)
	if apierrors.IsNotFound(err) {
		return status.Failing(status.WaitingForConfig, "The platform operator has to create the %s in the namespace %s", ref, c.source.Namespace)
	} else if err != nil {
		return fmt.Errorf("reading the %s: %w", ref, err)
	}
	return nil
}
