package bench

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

// shaped is a CRD that stores the first of two versions.
const shaped = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: cards.shaped.example.com}
spec:
  group: shaped.example.com
  scope: Namespaced
  names: {kind: Card, plural: cards}
  versions:
  - name: %s
    served: true
    storage: true
    schema: &schema {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {text: {type: string}, colour: {type: string}}}}}}
  - {name: %s, served: true, storage: false, schema: *schema}
`

type cardSpec struct {
	Text   string `json:"text"`
	Colour string `json:"colour"`
}

func waits(s state) bool {
	return meta.IsStatusConditionTrue(s.Status.Conditions, api.ConditionUpgradeBlocked)
}

// BenchmarkChange checks a change against 1,000 and then 10,000 user resources of 2 KB,
// which all have the field that it drops. Then it migrates them.
func BenchmarkChange(b *testing.B) {
	p := checkAgainst(b, 1000, 10_000)
	b.ReportMetric(p.change(tenant(0), "migrated").Seconds(), "migration-s")
	b.ReportMetric(p.peak(), "peak-migration-MB")
}

// BenchmarkLargeCheck shows how that check grows.
func BenchmarkLargeCheck(b *testing.B) { checkAgainst(b, 10_000, 100_000) }

func checkAgainst(b *testing.B, counts ...int) *process {
	p, name := newWorld(b, 1).start(), tenant(0)
	must(b, p.order(name, "coloured"))
	p.await(name, ready)
	b.ReportMetric(p.peak(), "peak-before-MB")
	card := func(name string) client.Object {
		kind := schema.GroupVersionKind{Group: "shaped.example.com", Version: "v1alpha1", Kind: "Card"}
		return object(kind, "default", name, "spec", cardSpec{strings.Repeat("x", 2000), "red"})
	}
	p.use(card(tenant(0)))
	for _, count := range counts {
		p.each(count, func(n string) error { return client.IgnoreAlreadyExists(p.ControlPlane.Client.Create(p.ctx, card(n))) })
		must(b, p.setVersion(name, "plain"))
		took := p.await(name, func(s state) bool { return waits(s) && s.Status.Blockers[0].Count == int64(count) })
		b.ReportMetric(took.Seconds(), fmt.Sprintf("check-%dk-s", count/1000))
		b.ReportMetric(p.peak(), fmt.Sprintf("peak-%dk-MB", count/1000))
		p.change(name, "coloured")
	}
	return p
}
