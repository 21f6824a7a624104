package main

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/spr/spr/runtime/internal/tooling/preflight"
)

func TestALaterBuildMayPlanOnlyWhatIsAbsentOrOurs(t *testing.T) {
	g := NewWithT(t)
	cluster := fake.NewClientBuilder().WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme)).WithObjects(
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "foreign"}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "marked", Annotations: map[string]string{"example.com/spr-owner": "v1/default/dev"}}},
	).Build()
	secrets := func(names ...string) (objs []preflight.Object) {
		for _, name := range names {
			objs = append(objs, preflight.Object{GroupKind: schema.GroupKind{Kind: "Secret"}, ObjectKey: client.ObjectKey{Namespace: "a", Name: name}})
		}
		return objs
	}
	v := &visit{kind: schema.GroupVersionKind{Group: "example.com"}, clusters: preflight.Clusters{ControlPlane: cluster}}

	g.Expect(v.claim(t.Context(), secrets("marked"))).To(MatchError(ContainSubstring("Secret a/marked")), "it is from an earlier visit")
	g.Expect(v.claim(t.Context(), secrets("first"))).To(Succeed())
	v.admitted = []string{"a build"}
	g.Expect(cluster.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "first"}})).To(Succeed())

	g.Expect(v.claim(t.Context(), secrets("first", "foreign"))).To(MatchError(ContainSubstring("destroyed: Secret a/foreign.")))
	g.Expect(v.claim(t.Context(), secrets("first", "marked", "second"))).To(Succeed())
	g.Expect(v.claimed).To(Equal(secrets("first", "marked", "second")))
}
