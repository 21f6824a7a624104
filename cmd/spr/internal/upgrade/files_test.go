package upgrade

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAnAuthorIsToldWhichMarkersToAdd(t *testing.T) {
	const (
		base = "// +kubebuilder:object:root=true\ntype Config struct{}\n"
		next = "// +kubebuilder:printcolumn:name=A\n// +kubebuilder:printcolumn:name=B\n" + base
	)
	g := NewWithT(t)
	g.Expect(newMarkers([]byte("// +kubebuilder:printcolumn:name=A\ntype Config struct{ Mine int }\n"), []byte(base), []byte(next))).
		To(HaveExactElements(ContainSubstring("type Config struct{}"), "// +kubebuilder:printcolumn:name=B"))
	g.Expect(newMarkers([]byte(next), []byte(base), []byte(next))).To(BeEmpty())
}
