package references

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Seen collects a digest of each object that a plan has read, by which a later reconcile knows that the tenant has changed
// it. The digest is short, and salted with the object's UID, so it does not help to guess a value. The zero value is ready to use.
type Seen struct {
	mu      sync.Mutex
	digests map[string]string
	secrets []string
}

func (s *Seen) add(kind Kind, name string, obj client.Object) {
	var data []byte
	switch obj := obj.(type) {
	case *corev1.Secret:
		data, _ = json.Marshal(obj.Data)
	case *corev1.ConfigMap:
		data, _ = json.Marshal(corev1.ConfigMap{Data: obj.Data, BinaryData: obj.BinaryData})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.digests == nil {
		s.digests = map[string]string{}
	}
	s.digests[string(kind)+"/"+name] = fmt.Sprintf("%.4x", sha256.Sum256(append(data, obj.GetUID()...)))
}

func (s *Seen) addSecret(value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secrets = append(s.secrets, string(value))
}

// Secrets returns the values that were read from Secrets.
func (s *Seen) Secrets() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.secrets)
}

// Digests returns nil if nothing was read.
func (s *Seen) Digests() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.digests)
}

// Changed reports whether an object that two results of Digests have in common differs between them.
func Changed(before, after map[string]string) bool {
	for name, digest := range after {
		if old, has := before[name]; has && old != digest {
			return true
		}
	}
	return false
}
