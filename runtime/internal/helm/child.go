package helm

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/spr/spr/runtime/internal/status/text"
)

// Go cannot stop a running template, or recover from running out of memory or stack. Each render therefore runs in a
// child process: this executable, started with childArgument. The parent sends a renderRequest on standard input. The
// child writes the greeting and then reports on standard output, and the parent answers each report that is a question.
const (
	childArgument = "spr-render-chart"
	// greeting marks the end of anything that other packages printed in their init functions.
	greeting = "\x00" + childArgument + "\n"

	// exitMemory is the child's exit code when it exceeds its memory limit.
	exitMemory = 77
	// maxStack is several times what Helm's 1,000 nested includes take.
	maxStack   = 32 << 20
	maxFailure = 1 << 20
)

type renderRequest struct {
	Job    job
	Memory int64
}

// report is a message from the child: either a question, or the result of the render.
type report struct {
	Question *question
	// Objects are JSON.
	Objects []byte
	Failure string
	// Guesses are UpgradeError.Guesses.
	Guesses []string
}

// question is a GET for the cluster.
type question struct{ URI, Accept string }

type answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// An init function makes every program that links this package able to act as the child, including test binaries.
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
	var o renderRequest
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
	if failure := (templateError{}); errors.As(err, &failure) {
		last.Guesses = failure.guesses
	}
	return p.reports.Encode(last)
}

// watchMemory exits the process when it uses more than limit. It can be late, because the garbage collector may pause
// it while a template fills one huge allocation.
func watchMemory(limit int64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(5 * time.Millisecond) {
		metrics.Read(samples)
		if samples[0].Value.Uint64()-samples[1].Value.Uint64() > uint64(limit) {
			os.Exit(exitMemory)
		}
	}
}

// parent is the child's http.RoundTripper. It sends each request to the parent process, one at a time.
type parent struct {
	reports *gob.Encoder
	answers chan answer
}

// listen receives the answers. It exits the process when standard input closes, which also happens if the parent dies.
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

// maxLog is how much of a child's standard error is kept.
const maxLog = 64 << 10

// outOfMemory matches the messages with which Go's runtime exits when it cannot get memory.
var outOfMemory = regexp.MustCompile(`fatal error: .*(out of memory|cannot allocate memory)|pthread_create failed`)

type limits struct {
	time   time.Duration
	memory int64
}

// limitError means that a render exceeded its time, memory or stack limit.
type limitError struct{ error }

// clusterError means that a render failed because of the cluster, not the chart.
type clusterError struct{ error }

func (e clusterError) Unwrap() error { return e.error }

func exceeded(format string, limit any) error {
	return limitError{fmt.Errorf(format+"; check the values for a huge count, an endless loop or a recursive tpl", limit)}
}

// run renders j in a child process, and returns its last report.
func (l limits) run(ctx context.Context, j job, cluster *relay) (report, error) {
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	self, err := executable()
	if err != nil {
		return report{}, err
	}
	var log head
	child := exec.CommandContext(limited, self, childArgument)
	child.Args[0], child.Stderr = os.Args[0], &log
	// Each thread, and glibc's arena for it, counts against the address space limit.
	child.Env = append(os.Environ(), "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1")
	in, inErr := child.StdinPipe()
	out, outErr := child.StdoutPipe()
	if err := errors.Join(inErr, outErr, child.Start()); err != nil {
		return report{}, fmt.Errorf("starting a process to render the chart: %w", err)
	}
	// A context deadline would make the rate limiter fail early with its own error.
	defer time.AfterFunc(l.time, func() { cancel(context.DeadlineExceeded) }).Stop()
	last, err := converse(limited, in, out, renderRequest{Job: j, Memory: l.memory}, cluster)
	late := limited.Err() != nil
	in.Close()
	if err == nil || errors.As(err, new(clusterError)) {
		cancel(nil) // In any other case the child is already exiting, and its exit code says why.
	}
	exit := child.Wait()

	switch {
	case err == nil:
		_, _ = os.Stderr.Write(log) // Helm's warnings.
		return last, nil
	case ctx.Err() != nil:
		return last, fmt.Errorf("the chart was still rendering when the time ran out: %w", ctx.Err())
	case late:
		return last, exceeded("rendering the chart takes longer than the time limit of %s", l.time)
	case errors.As(err, new(clusterError)):
		return last, err
	case bytes.Contains(log, []byte("fatal error: stack overflow")):
		return last, exceeded("the chart's templates recurse too deeply for the stack limit of %d MiB", maxStack>>20)
	case child.ProcessState.ExitCode() == exitMemory, outOfMemory.Match(log):
		return last, exceeded("rendering the chart takes more than the memory limit of %d MiB", l.memory>>20)
	default:
		line, _, _ := bytes.Cut(log, []byte("\n"))
		return last, fmt.Errorf("the process that renders the chart failed: %w %s", errors.Join(exit, err), line)
	}
}

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // This works even after the file is replaced or removed.
	}
	return os.Executable()
}

// converse sends the request to the child, and answers its questions until it reports a result.
func converse(ctx context.Context, in io.Writer, out io.Reader, o renderRequest, cluster *relay) (report, error) {
	output := bufio.NewReader(out)
	for line := ""; !strings.HasSuffix(line, greeting); {
		var err error
		line, err = output.ReadString('\n')
		if err != nil {
			return report{}, err
		}
	}
	send, receive := gob.NewEncoder(in), gob.NewDecoder(output)
	err := send.Encode(o)
	for err == nil {
		var next report
		if err := receive.Decode(&next); err != nil || next.Question == nil {
			return next, err
		}
		a, failure := cluster.get(ctx, *next.Question)
		if failure != nil {
			return report{}, clusterError{fmt.Errorf("the chart's lookup in the ControlPlane: %w", failure)}
		}
		err = send.Encode(a)
	}
	return report{}, err
}

// head keeps the first maxLog bytes that are written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), maxLog-len(*h))]...)
	return len(data), nil
}
