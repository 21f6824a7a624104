package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/pods"
)

// layout turns a plan into the objects of each cluster, for a pass and a preview alike.
type layout struct {
	owner inventory.Owner
	// mapper is nil in a preview, and remote for a provider with no workload cluster.
	mapper meta.RESTMapper
	remote *pods.Remote
	extras pods.Extras
}

// arrange also returns what cannot work across clusters.
func (l layout) arrange(plan *Plan, scheme *runtime.Scheme) (objs []inventory.Object, problems []string, err error) {
	if objs, err = inventory.Resolve(plan.wishes, scheme, l.mapper); err != nil {
		return nil, nil, err
	}
	if l.remote != nil {
		objs, problems = l.remote.Relocate(objs)
	} else if slices.ContainsFunc(objs, func(obj inventory.Object) bool { return obj.Relocate }) {
		return nil, nil, inventory.InvalidError{Err: errors.New("it uses Workload, which needs Provider.Workload")}
	}
	objs, err = l.owner.Prepare(l.extras.Equip(objs))
	return objs, problems, err
}

// readExtras reads what the config gives to every pod.
func readExtras(ctx context.Context, world surroundings, provider string, config api.Config) (pods.Extras, error) {
	extras := pods.Extras{Prefix: provider}
	for _, ref := range config.GetConfigSpec().ImagePullSecrets {
		if slices.ContainsFunc(extras.PullSecrets, func(s *corev1.Secret) bool { return s.Name == ref.Name }) {
			continue
		}
		secret, err := world.secret(ctx, ref.Name)
		if err != nil {
			return extras, err
		}
		extras.PullSecrets = append(extras.PullSecrets, secret)
	}
	var err error
	extras.CABundle, err = world.caBundle(ctx)
	return extras, err
}

func (p *pass) controlPlaneConfig() *rest.Config {
	return rest.CopyConfig(p.memory.controlPlane.config)
}

func (p *pass) secret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, p.readReference(ctx, reference{secretKind, name}, secret)
}

func (p *pass) caBundle(ctx context.Context) (string, error) {
	ref := p.config.GetConfigSpec().CABundleRef
	if ref == nil {
		return "", nil
	}
	configMap := &corev1.ConfigMap{}
	if err := p.readReference(ctx, reference{configMapKind, ref.Name}, configMap); err != nil {
		return "", err
	}
	if configMap.Data[ref.Key] == "" {
		return "", failing(api.ReasonWaitingForConfig, "The platform operator has to put the CA bundle under the key %q of the ConfigMap %s", ref.Key, ref.Name).untilWoken()
	}
	return configMap.Data[ref.Key], nil
}

func (p *pass) readReference(ctx context.Context, ref reference, into client.Object) error {
	err := p.platform.Client.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: ref.name}, into)
	if apierrors.IsNotFound(err) {
		return failing(api.ReasonWaitingForConfig, "The platform operator has to create the %s in the namespace %s", ref, p.namespace)
	} else if err != nil {
		return fmt.Errorf("reading the %s: %w", ref, err)
	}
	return nil
}
