package references

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/manifest"
)

// Given are the Secrets and ConfigMaps of a plan that runs with no cluster.
type Given []client.Object

// Source returns a Source for the given objects that are in the namespace or have none. An empty namespace matches all.
func (g Given) Source(namespace string) Source {
	return func(_ context.Context, kind Kind, name string, into client.Object) (bool, error) {
		for _, obj := range g {
			if obj.GetName() != name || namespace != "" && obj.GetNamespace() != "" && obj.GetNamespace() != namespace {
				continue
			}
			if secret, ok := obj.(*corev1.Secret); ok && kind == Secret {
				*into.(*corev1.Secret) = *stored(secret.DeepCopy())
				return true, nil
			}
			if configMap, ok := obj.(*corev1.ConfigMap); ok && kind == ConfigMap {
				configMap.DeepCopyInto(into.(*corev1.ConfigMap))
				return true, nil
			}
		}
		return false, nil
	}
}

func stored(secret *corev1.Secret) *corev1.Secret {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.Type, secret.StringData = cmp.Or(secret.Type, corev1.SecretTypeOpaque), nil
	return secret
}

// ReadSample reads a file with one object, plus any Secrets and ConfigMaps that the object refers to.
func ReadSample(files ...manifest.File) (sample *unstructured.Unstructured, beside Given, err error) {
	objs, err := manifest.Parse(files...)
	if err != nil {
		return nil, nil, err
	}
	if len(objs) == 1 {
		return objs[0].(*unstructured.Unstructured), nil, nil
	}
	for _, obj := range objs {
		var typed client.Object
		switch obj.GetObjectKind().GroupVersionKind() {
		case corev1.SchemeGroupVersion.WithKind(string(Secret)):
			typed = &corev1.Secret{}
		case corev1.SchemeGroupVersion.WithKind(string(ConfigMap)):
			typed = &corev1.ConfigMap{}
		default:
			sample = obj.(*unstructured.Unstructured)
			continue
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.(*unstructured.Unstructured).Object, typed, true); err != nil {
			return nil, nil, fmt.Errorf("%s: the %s %s: %w", files[0].Name, obj.GetObjectKind().GroupVersionKind().Kind, obj.GetName(), err)
		}
		beside = append(beside, typed)
	}
	if len(objs) != len(beside)+1 {
		return nil, nil, fmt.Errorf("%s must hold one object, beside any Secrets and ConfigMaps", files[0].Name)
	}
	return sample, beside, nil
}
