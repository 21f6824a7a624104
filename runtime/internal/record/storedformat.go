package record

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
)

// storedFormat is the format that this runtime writes. Format 1 has the same fields, so it is read as it is.
// The number was raised because v0.1.0 would apply the hooks among the objects as ordinary objects.
const storedFormat = 2

// result is the result of one Plan.Once. It is stored under its name in a Secret, as gzipped JSON.
type result struct {
	Format int `json:"format"`
	// Inputs is the SHA-256 of the inputs.
	Inputs  string                       `json:"inputs"`
	Objects []*unstructured.Unstructured `json:"objects"`
	// Hooks is set instead of Objects for the delete hooks.
	Hooks []objects.Object `json:"hooks,omitempty"`
}

// objects returns nil only if r is nil.
func (r *result) objects() []client.Object {
	if r == nil {
		return nil
	}
	objs := make([]client.Object, len(r.Objects))
	for i, obj := range r.Objects {
		objs[i] = obj
	}
	return objs
}

func (r result) pack() ([]byte, error) {
	r.Format = storedFormat
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	err := errors.Join(json.NewEncoder(compressor).Encode(r), compressor.Close())
	return data.Bytes(), err
}

// resultIn returns nil if secret has no result of that name. A result that cannot be read is an
// error, because building it again would change the passwords of a running service.
func resultIn(secret *corev1.Secret, name string) (*result, error) {
	data, ok := secret.Data[name]
	if !ok {
		return nil, nil
	}
	r := &result{}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(reader).Decode(r)
	}
	switch key := client.ObjectKeyFromObject(secret); {
	case r.Format > storedFormat:
		return nil, fmt.Errorf("the Secret %s has format %d, from a later release of the provider; run that release", key, r.Format)
	case err != nil || r.Format < 1:
		return nil, fmt.Errorf("the Secret %s is damaged. Restore it, or delete it and any copy on a workload cluster to get new objects with new passwords", key)
	}
	return r, nil
}

func hash(inputs string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(inputs))) }
