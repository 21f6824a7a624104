package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/spr/spr/runtime/landscape"
)

const startTimeout, stopTimeout = time.Minute, 10 * time.Second

// provider is the launcher for a landscape.
type provider struct {
	name string
	// log takes what the provider writes, and out shows it.
	log io.Writer
	out *console
	// admit, if set, may refuse a binary before it writes anything.
	admit func(ctx context.Context, binary string) error
}

// process is the provider's `run`.
type process struct {
	// stop returns when it has ended.
	stop  func()
	ended chan struct{}
	// These are set once it has ended.
	err    error
	lasted time.Duration
}

func (p *provider) command(ctx context.Context, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, append(args, "--environment=dev", "--verbosity=INFO", "--provider-name="+p.name)...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig("platform"), "POD_NAMESPACE="+landscape.PodNamespace, "DEV_DEBUG=true")
	cmd.Stdout = io.MultiWriter(p.log, &logView{out: p.out})
	cmd.Stderr = cmd.Stdout
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = stopTimeout
	return cmd
}

func (p *provider) install(ctx context.Context, binary string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if p.admit != nil {
		if err := p.admit(ctx, binary); err != nil {
			return err
		}
	}
	err := p.command(ctx, binary, "init").Run()
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the provider's `init` did not finish within %v", startTimeout)
	}
	return fmt.Errorf("the provider's `init` failed (%w); its output is above", err)
}

func (p *provider) start(ctx context.Context, binary string) (*process, error) {
	probes, err := freeAddress()
	if err != nil {
		return nil, err
	}
	// alive ends when the process does, and ends it.
	alive, end := context.WithCancel(ctx)
	cmd, began := p.command(alive, binary, "run", "--health-probe-bind-address="+probes), time.Now()
	if err := cmd.Start(); err != nil {
		end()
		return nil, err
	}
	running := &process{ended: make(chan struct{})}
	running.stop = func() {
		end()
		<-running.ended
	}
	go func() {
		_ = cmd.Wait() // ProcessState tells of a success too.
		running.err, running.lasted = fmt.Errorf("the provider's `run` ended (%v); its output is above", cmd.ProcessState), time.Since(began)
		close(running.ended)
		end()
	}()

	err = wait.PollUntilContextTimeout(alive, 50*time.Millisecond, startTimeout, false, func(ctx context.Context) (bool, error) {
		return answers(ctx, "http://"+probes+"/readyz"), nil
	})
	if err == nil {
		return running, nil
	}
	hangs := alive.Err() == nil
	running.stop()
	if hangs {
		return nil, fmt.Errorf("the provider's `run` was not ready within %v", startTimeout)
	}
	return nil, running.err
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func answers(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
