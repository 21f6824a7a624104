package helm

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// maxLog is how much of a child's standard error is kept.
const maxLog = 64 << 10

// outOfMemory is how Go's runtime ends when the system refuses it memory.
var outOfMemory = regexp.MustCompile(`fatal error: .*(out of memory|cannot allocate memory)|pthread_create failed`)

type limits struct {
	time   time.Duration
	memory int64
}

// limitError is a render that was ended for what it took.
type limitError struct{ error }

// clusterError is a render that failed through no fault of the chart.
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
	// Threads, and glibc's arena for each, take addresses that count as memory.
	child.Env = append(os.Environ(), "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1")
	in, inErr := child.StdinPipe()
	out, outErr := child.StdoutPipe()
	if err := errors.Join(inErr, outErr, child.Start()); err != nil {
		return report{}, fmt.Errorf("starting a process to render the chart: %w", err)
	}
	// Not a deadline, before which a rate limiter would give up with an error of its own.
	defer time.AfterFunc(l.time, func() { cancel(context.DeadlineExceeded) }).Stop()
	last, err := converse(limited, in, out, order{Job: j, Memory: l.memory}, cluster)
	late := limited.Err() != nil
	in.Close()
	if err == nil || errors.As(err, new(clusterError)) {
		cancel(nil) // Otherwise it is on its way out, and its exit code says why.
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
		return "/proc/self/exe", nil // Still this program after its file is replaced or removed.
	}
	return os.Executable()
}

// converse gives the child its order, and answers its questions until it is done.
func converse(ctx context.Context, in io.Writer, out io.Reader, o order, cluster *relay) (report, error) {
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
