package objects

import (
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

func TestARestrictedClientNeitherDeletesNorChangesACRD(t *testing.T) {
	g, ctx, scheme := NewWithT(t), t.Context(), runtime.NewScheme()
	g.Expect(apiextensionsv1.AddToScheme(scheme)).To(Succeed())
	cluster := Restricted(fake.NewClientBuilder().WithScheme(scheme).Build())
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "notes.example.com"}}
	g.Expect(cluster.Create(ctx, crd)).To(Succeed())
	untyped, patch := kube.Untyped(crdKind.WithVersion("v1")), client.RawPatch(types.MergePatchType, []byte("{}"))
	untyped.SetName(crd.Name)

	g.Expect([]error{
		cluster.Delete(ctx, crd), cluster.DeleteAllOf(ctx, crd), cluster.Update(ctx, crd), cluster.Patch(ctx, untyped, patch),
		cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(untyped)),
	}).To(HaveEach(MatchError(errNeedsPermit)))
	g.Expect(cluster.Update(ctx, crd, client.DryRunAll)).To(Succeed())
}
