package objects

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

func TestAKindThatAnAuthorRegistersGloballyIsStillACustomResource(t *testing.T) {
	kind := schema.GroupVersionKind{Group: "registered.example.com", Version: "v1", Kind: "Thing"}
	clientgoscheme.Scheme.AddKnownTypeWithName(kind, &metav1.PartialObjectMetadata{})
	if wave := waveOf(kind.GroupKind()); wave != WaveCustom {
		t.Errorf("its wave is %s, so it would be removed after its controller", wave)
	}
}
