package references

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestReadersAreTheServicesWhoseLastReconcileAsked(t *testing.T) {
	g, x, dev := NewWithT(t), &Index{}, types.NamespacedName{Namespace: "team", Name: "dev"}
	x.note(dev, reference{Secret, "bucket"})
	x.note(types.NamespacedName{Namespace: "other", Name: "dev"}, reference{Secret, "bucket"})
	bucket := &metav1.ObjectMeta{Namespace: "team", Name: "bucket"}
	g.Expect(x.Readers(Secret, bucket)).To(ConsistOf(dev))
	g.Expect(x.Readers(ConfigMap, bucket)).To(BeEmpty())

	x.Begin(nil, dev)
	g.Expect(x.Readers(Secret, bucket)).To(BeEmpty())
	g.Expect(x.asked).To(HaveLen(1))
}

func TestTheCacheDropsTheLastAppliedAnnotation(t *testing.T) {
	obj := Secret.Metadata()
	obj.Name, obj.ResourceVersion, obj.Annotations = "bucket", "7", map[string]string{corev1.LastAppliedConfigAnnotation: `{"stringData":{}}`}
	NewWithT(t).Expect(NameOnly(obj)).To(HaveField("ObjectMeta", metav1.ObjectMeta{Name: "bucket", ResourceVersion: "7"}))
}

func TestPartOfASecretHasATypeThatFitsIt(t *testing.T) {
	g := NewWithT(t)
	tls := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "tls"}, Type: corev1.SecretTypeTLS, StringData: map[string]string{"ca.crt": "a", "tls.crt": "b", "tls.key": "c"}}
	r := Reader{Kinds: []Kind{Secret}, Source: Given{tls}.Source("")}
	g.Expect(r.Secret(t.Context(), "tls", []string{"ca.crt"})).To(HaveField("Type", corev1.SecretTypeOpaque))
	g.Expect(r.Secret(t.Context(), "tls", []string{"tls.crt", "tls.key"})).To(HaveField("Type", corev1.SecretTypeTLS))
}
