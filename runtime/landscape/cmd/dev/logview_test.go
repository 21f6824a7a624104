package main

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheLogIsShownAsShortLines(t *testing.T) {
	entry := `{"time":"` + time.Date(2026, 3, 1, 9, 0, 0, 0, time.Local).Format(time.RFC3339) + `","provider":"a","environment":"dev",`
	const service = `"controller":"notes","controllerKind":"Notes","Notes":{"name":"dev"},"namespace":"default","name":"dev","reconcileID":"1"`
	failure := entry + `"level":"ERROR","msg":"Recovered","err":"nil map","stack":"debug.Stack()\n\tstack.go:1\npanic()\n\truntime/panic.go:2 +0x1\nmain.Plan()\n\tplan.go:7 +0x2\n"}` + "\n"
	log := entry + `"level":"INFO","msg":"Starting workers","worker count":16}
` + entry + `"level":"INFO","msg":"Waiting",` + service + `,"reason":"NotReady","message":"Deployment a/b is not available"}
` + entry + `"level":"INFO","msg":"Mine","size":3,"colour":"red","tags":["a"]}
` + failure + failure + entry + `"level":"INFO","msg":"Reconciled"}
` + failure + `panic: no JSON
{"no":"entry"}
`
	g, terminal := NewWithT(t), &strings.Builder{}
	g.Expect(io.Copy(&logView{out: &console{to: terminal}}, iotest.OneByteReader(strings.NewReader(log)))).To(BeEquivalentTo(len(log)))
	g.Expect(terminal.String()).To(Equal(`09:00:00 default/dev: Waiting (NotReady): Deployment a/b is not available
09:00:00 Mine colour=red size=3 tags=["a"]
09:00:00 ERROR Recovered: nil map
    at plan.go:7
09:00:00 Reconciled
09:00:00 ERROR Recovered: nil map
    at plan.go:7
panic: no JSON
{"no":"entry"}
`))
}
