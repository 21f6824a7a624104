// Package references reads the Secrets and ConfigMaps in the namespace of a service object, and tracks which service
// objects to reconcile when one of them changes.
package references

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Kind is a kind that a plan may read.
type Kind string

// The kinds.
const (
	Secret    Kind = "Secret"
	ConfigMap Kind = "ConfigMap"
)

// Metadata returns an empty object for watching the kind.
func (k Kind) Metadata() *metav1.PartialObjectMetadata {
	return kube.Metadata(corev1.SchemeGroupVersion.WithKind(string(k)))
}

// Source reads the object of that name in the service object's namespace, and reports whether it exists.
type Source func(ctx context.Context, kind Kind, name string, into client.Object) (found bool, err error)

// Reader reads Secrets and ConfigMaps for one service object.
type Reader struct {
	// Kinds are the kinds that the provider has enabled.
	Kinds     []Kind
	Namespace string
	Source    Source
	// Notes, if set, is told to redact the values that are read.
	Notes *status.Notes
	// Lenient returns placeholders for missing objects and keys. The resulting plan must not be applied.
	Lenient bool
	// Seen, if set, collects what is read.
	Seen *Seen
}

// ReadsSecrets reports whether a plan may put a tenant's Secret into the service.
func (r Reader) ReadsSecrets() bool { return slices.Contains(r.Kinds, Secret) }

// Secret returns the name, type and data of a Secret. If keys is not empty, it returns only those keys.
func (r Reader) Secret(ctx context.Context, name string, keys []string) (*corev1.Secret, error) {
	live := &corev1.Secret{}
	if err := r.get(ctx, Secret, name, live); err != nil {
		return &corev1.Secret{}, err
	}
	if live.Type == corev1.SecretTypeServiceAccountToken {
		return &corev1.Secret{}, status.Failing(status.InvalidSpec, "The Secret %s is the token of a ServiceAccount, which is never read. Name another", name).UntilChange()
	}
	data, err := choose(r, Secret, name, live.Data, keys)
	for _, value := range data {
		if r.Notes != nil {
			r.Notes.ConcealSecret(string(value))
		}
		if r.Seen != nil {
			r.Seen.addSecret(value)
		}
	}
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: typeFor(live, data), Data: data}, err
}

// typeFor is Opaque if data lacks a key that the API server requires for the type of live.
func typeFor(live *corev1.Secret, data map[string][]byte) corev1.SecretType {
	required := map[corev1.SecretType][]string{
		corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
		corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
		corev1.SecretTypeDockercfg:        {corev1.DockerConfigKey},
		corev1.SecretTypeSSHAuth:          {corev1.SSHAuthPrivateKey},
		corev1.SecretTypeBasicAuth:        {corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey},
	}
	for _, key := range required[live.Type] {
		if live.Data[key] != nil && data[key] == nil {
			return corev1.SecretTypeOpaque
		}
	}
	return live.Type
}

// ConfigMap is like Secret, for a ConfigMap.
func (r Reader) ConfigMap(ctx context.Context, name string, keys []string) (*corev1.ConfigMap, error) {
	live := &corev1.ConfigMap{}
	if err := r.get(ctx, ConfigMap, name, live); err != nil {
		return &corev1.ConfigMap{}, err
	}
	all := map[string]string{}
	maps.Copy(all, live.Data)
	for key, value := range live.BinaryData {
		all[key] = string(value)
	}
	data, err := choose(r, ConfigMap, name, all, keys)
	chosen := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{}, BinaryData: map[string][]byte{}}
	for key, value := range data {
		if _, binary := live.BinaryData[key]; binary {
			chosen.BinaryData[key] = []byte(value)
		} else {
			chosen.Data[key] = value
		}
		if r.Notes != nil {
			r.Notes.ConcealSetting(value)
		}
	}
	return chosen, err
}

func (r Reader) get(ctx context.Context, kind Kind, name string, into client.Object) error {
	if !slices.Contains(r.Kinds, kind) {
		return fmt.Errorf("reading a tenant's %s needs Provider.Tenant%[1]ss", kind)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		// The message does not quote the name, because the tenant may have pasted a credential there.
		return status.Failing(status.InvalidSpec, "The spec must give the name of a %s in the namespace %s, and gives something else", kind, r.Namespace).UntilChange()
	}
	found, err := r.Source(ctx, kind, name, into)
	if r.Seen != nil && err == nil {
		r.Seen.add(kind, name, into)
	}
	switch {
	case found, err == nil && r.Lenient:
		return nil
	case err == nil:
		return status.Failing(status.ReferenceMissing, "The %s %s does not exist. Create it beside this object, in the namespace %s", kind, name, r.Namespace).UntilChange()
	default:
		return fmt.Errorf("reading the %s %s: %s", kind, name, text.Cause(err))
	}
}

func choose[V string | []byte](r Reader, kind Kind, name string, data map[string]V, keys []string) (map[string]V, error) {
	if len(keys) == 0 {
		return data, nil
	}
	chosen := map[string]V{}
	for _, key := range keys {
		value, found := data[key]
		switch {
		case found:
			chosen[key] = value
		case r.Lenient:
			chosen[key] = V("missing")
		default:
			return nil, status.Failing(status.ReferenceMissing, "The %s %s in the namespace %s has no key %q. Add it", kind, name, r.Namespace, text.Truncate(key, 253)).UntilChange()
		}
	}
	return chosen, nil
}
