package helm

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/client-go/rest"

	"github.com/spr/spr/runtime/internal/status/text"
)

// A template cannot be stopped, and a process that runs out of memory or stack cannot
// go on. So each render has a process of its own: this executable, with childArgument.
// The parent sends an order on standard input. The child writes the greeting and then
// reports on standard output, and gets an answer to each that is a question.
const (
	childArgument = "spr-render-chart"
	// greeting ends whatever other packages have printed as they were initialised.
	greeting = "\x00" + childArgument + "\n"

	// exitMemory is the child's exit code when it is past its memory.
	exitMemory = 77
	// maxStack is several times what Helm's 1,000 nested includes take.
	maxStack   = 32 << 20
	maxFailure = 1 << 20
)

type order struct {
	Job    job
	Memory int64
}

// report is a question, or else the end of the render.
type report struct {
	Question *question
	// Objects are JSON.
	Objects []byte
	Failure string
}

// question is a GET for the cluster.
type question struct{ URI, Accept string }

type answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Being an init, this works in any program that can render, test binaries included.
func init() {
	if len(os.Args) != 2 || os.Args[1] != childArgument {
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve() error {
	in, out := gob.NewDecoder(os.Stdin), os.Stdout
	os.Stdout = os.Stderr
	if _, err := out.WriteString(greeting); err != nil {
		return err
	}
	var o order
	if err := in.Decode(&o); err != nil {
		return err
	}
	if err := capMemory(o.Memory); err != nil {
		return err
	}
	debug.SetMaxStack(maxStack)
	debug.SetMemoryLimit(o.Memory * 3 / 4) // So that garbage alone does not reach the limit.
	go watchMemory(o.Memory)
	p := parent{reports: gob.NewEncoder(out), answers: make(chan answer)}
	go p.listen(in)

	var last report
	objs, err := o.Job.template(&rest.Config{Host: "controlplane", Transport: p, QPS: -1, WarningHandler: rest.NoWarnings{}})
	if err == nil {
		last.Objects, err = json.Marshal(objs)
	}
	if err != nil {
		last.Failure = text.Truncate(err.Error(), maxFailure)
	}
	return p.reports.Encode(last)
}

// watchMemory ends the process when it has taken more than limit. It can be late: the
// collector may hold it up for as long as a template takes to fill one huge allocation.
func watchMemory(limit int64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(5 * time.Millisecond) {
		metrics.Read(samples)
		if samples[0].Value.Uint64()-samples[1].Value.Uint64() > uint64(limit) {
			os.Exit(exitMemory)
		}
	}
}

// parent is the child's way to the cluster. A template asks one thing at a time.
type parent struct {
	reports *gob.Encoder
	answers chan answer
}

// listen ends the process when its input ends, as it does however the parent dies.
func (p parent) listen(in *gob.Decoder) {
	for {
		var a answer
		if err := in.Decode(&a); err != nil {
			os.Exit(1)
		}
		p.answers <- a
	}
}

func (p parent) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := p.reports.Encode(report{Question: &question{req.URL.RequestURI(), req.Header.Get("Accept")}}); err != nil {
		return nil, err
	}
	a := <-p.answers
	return &http.Response{StatusCode: a.Status, Header: a.Header, Body: io.NopCloser(bytes.NewReader(a.Body)), Request: req}, nil
}
