package bench

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/spr/spr/runtime/landscape"
)

// process is the provider's binary, running with its default flags.
type process struct {
	*world
	cmd     *exec.Cmd
	address string
}

func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.ctx, filepath.Join(w.project, "bin/provider"), append(args, "--provider-name=bench")...)
	cmd.Env = []string{"KUBECONFIG=" + filepath.Join(w.project, "kubeconfig"), "POD_NAMESPACE=" + landscape.PodNamespace}
	return cmd
}

// start takes further flags from SPR_BENCH_FLAGS, such as an address for profiles.
func (w *world) start(flags ...string) *process {
	p := &process{world: w, address: w.freeAddress()}
	flags = append(flags, strings.Fields(os.Getenv("SPR_BENCH_FLAGS"))...)
	p.cmd = w.command(append([]string{"run", "--health-probe-bind-address=0", "--metrics-bind-address=" + p.address}, flags...)...)
	must(w.B, p.cmd.Start())
	w.Cleanup(func() { p.stop(syscall.SIGKILL) })
	w.until(50*time.Millisecond, func() bool { return p.metric("go_goroutines") > 0 })
	return p
}

func (w *world) freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(w.B, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (p *process) stop(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // It may have been stopped before.
	_ = p.cmd.Wait()
}

const (
	requests   = `rest_client_requests_total\{.*\}`
	writes     = `rest_client_requests_total\{.*method="(?:POST|PUT|PATCH|DELETE)"\}`
	reconciles = `controller_runtime_reconcile_total\{controller="service".*\}`
	resident   = "process_resident_memory_bytes"
	megabyte   = 1e6
)

// metric adds up the series that match.
func (p *process) metric(pattern string) float64 {
	resp, err := http.Get("http://" + p.address + "/metrics")
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(p.B, err)
	return p.sum(text, pattern)
}

func (w *world) sum(text []byte, pattern string) (sum float64) {
	for _, series := range regexp.MustCompile(`(?m)^`+pattern+` (\S+)$`).FindAllSubmatch(text, -1) {
		value, err := strconv.ParseFloat(string(series[1]), 64)
		must(w.B, err)
		sum += value
	}
	return sum
}

// peak is the most memory that has been resident so far, in MB.
func (p *process) peak() float64 {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	must(p.B, err)
	status, err := proc.NewStatus()
	must(p.B, err)
	return float64(status.VmHWM) / megabyte
}

// window is what the provider did in some time.
type window struct {
	requests, writes, reconciles, cpu float64
	// busiest is the most reconciles in one second, and resident the most memory, in MB.
	busiest, resident float64
}

// observe returns rates for each minute.
func (p *process) observe(minutes int) (w window) {
	totals := map[string]*float64{requests: &w.requests, writes: &w.writes, reconciles: &w.reconciles, "process_cpu_seconds_total": &w.cpu}
	for pattern, total := range totals {
		*total = p.metric(pattern)
	}
	last, seconds := w.reconciles, time.NewTicker(time.Second)
	defer seconds.Stop()
	for range 60 * minutes {
		<-seconds.C
		now := p.metric(reconciles)
		w.busiest, w.resident, last = max(w.busiest, now-last), max(w.resident, p.metric(resident)/megabyte), now
	}
	for pattern, total := range totals {
		*total = (p.metric(pattern) - *total) / float64(minutes)
	}
	return w
}

// cpu is in seconds. The benchmark's own process runs the stand-ins, and the baseline.
type cpu struct{ provider, servers, benchmark float64 }

func (w *world) cpu() (used cpu) {
	all, err := procfs.AllProcs()
	must(w.B, err)
	for _, proc := range all {
		switch stat, _ := proc.Stat(); {
		case stat.PID == os.Getpid():
			used.benchmark += stat.CPUTime()
		case stat.PPID == os.Getpid() && stat.Comm == "provider":
			used.provider += stat.CPUTime()
		case stat.PPID == os.Getpid():
			used.servers += stat.CPUTime()
		}
	}
	return used
}
