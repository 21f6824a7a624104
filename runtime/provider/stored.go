package provider

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
)

const storedFormat = 1

// stored is the result of one Plan.Once, as gzipped JSON under its name in a Secret.
type stored struct {
	Format int `json:"format"`
	// Inputs is the SHA-256 of the inputs.
	Inputs  string                       `json:"inputs"`
	Objects []*unstructured.Unstructured `json:"objects"`
}

func (p *pass) storedSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: p.tenant.Namespace(),
		Name:      platform.RequestName(p.tenantController, p.key.Name, "stored"),
		Labels:    map[string]string{platform.ManagedByLabel: platform.ManagedBy(p.tenantController)},
	}}
}

// once stores what build made before anyone uses it, so that no crash makes it twice.
func (p *pass) once(ctx context.Context, name, inputs string, build func() ([]client.Object, error)) ([]client.Object, error) {
	secret := p.storedSecret()
	if err := p.platform.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the stored objects: %w", err)
	}
	want := stored{Format: storedFormat, Inputs: fmt.Sprintf("%x", sha256.Sum256([]byte(inputs)))}
	if data, ok := secret.Data[name]; ok {
		have, err := unpack(data)
		if err != nil || have.Format != storedFormat {
			// To build again would change the passwords of a running service.
			return nil, fmt.Errorf("the Secret %s is damaged or from a later release; deleting it has its objects made anew", client.ObjectKeyFromObject(secret))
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
		content, err := inventory.Convert(obj, p.scheme)
		if err != nil {
			return nil, err
		}
		want.Objects = append(want.Objects, content)
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	if secret.Data[name], err = want.pack(); err == nil && secret.ResourceVersion == "" {
		err = p.platform.Client.Create(ctx, secret)
	} else if err == nil {
		err = p.platform.Client.Update(ctx, secret)
	}
	if err != nil {
		return nil, fmt.Errorf("storing the objects of %q: %w", name, err)
	}
	return want.objects(), nil
}

func (p *pass) forgetStored(ctx context.Context) error {
	return client.IgnoreNotFound(p.platform.Client.Delete(ctx, p.storedSecret()))
}

func (s stored) objects() []client.Object {
	objs := make([]client.Object, len(s.Objects))
	for i, obj := range s.Objects {
		objs[i] = obj
	}
	return objs
}

func (s stored) pack() ([]byte, error) {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	err := errors.Join(json.NewEncoder(compressor).Encode(s), compressor.Close())
	return data.Bytes(), err
}

func unpack(data []byte) (s stored, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(reader).Decode(&s)
	}
	return s, err
}
