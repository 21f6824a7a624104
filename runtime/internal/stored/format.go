package stored

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/inventory"
)

const format = 1

// result is that of one Plan.Once, as gzipped JSON under its name in the Secret.
type result struct {
	Format int `json:"format"`
	// Inputs is the SHA-256 of the inputs.
	Inputs  string                       `json:"inputs"`
	Objects []*unstructured.Unstructured `json:"objects"`
	// Hooks is set in place of Objects for the delete hooks.
	Hooks []inventory.Object `json:"hooks,omitempty"`
}

func (r result) objects() []client.Object {
	objs := make([]client.Object, len(r.Objects))
	for i, obj := range r.Objects {
		objs[i] = obj
	}
	return objs
}

func (r result) pack() ([]byte, error) {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	err := errors.Join(json.NewEncoder(compressor).Encode(r), compressor.Close())
	return data.Bytes(), err
}

func unpack(data []byte) (r result, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(reader).Decode(&r)
	}
	return r, err
}
