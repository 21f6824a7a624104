package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// helmTool runs the helm binary.
type helmTool struct {
	// home has the kubeconfig and Helm's caches.
	home    string
	timeout time.Duration
}

func (h helmTool) install(ctx context.Context, r release) error {
	return h.wait(ctx, r, "", "install", r.release, r.path, "--create-namespace")
}

func (h helmTool) upgrade(ctx context.Context, r release) error {
	return h.wait(ctx, r, r.changedValues, "upgrade", r.release, r.path, "--values=-")
}

func (h helmTool) remove(ctx context.Context, r release) error {
	return h.wait(ctx, r, "", "uninstall", r.release)
}

// abandon has nothing to do, because Helm acts only while a command runs.
func (helmTool) abandon(context.Context, release) error { return nil }

// template returns what the chart renders with no cluster.
func (h helmTool) template(ctx context.Context, r release, kubeVersion string) ([]byte, error) {
	return h.run(ctx, r, "", "template", r.release, r.path, "--include-crds", "--skip-tests", "--kube-version="+kubeVersion)
}

// wait runs a command that waits for its objects, as the provider does.
func (h helmTool) wait(ctx context.Context, r release, input string, args ...string) error {
	_, err := h.run(ctx, r, input, append(args, "--wait", "--timeout="+h.timeout.String())...)
	return err
}

func (h helmTool) run(ctx context.Context, r release, input string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "helm", append(args, "--namespace="+r.namespace)...)
	// The caller's environment is left out, because variables such as HELM_KUBEAPISERVER could name another cluster.
	cmd.Env = []string{"HOME=" + h.home, "KUBECONFIG=" + filepath.Join(h.home, "kubeconfig"), "GOGC=300"}
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err == nil {
		return output, nil
	}
	if _, message, found := strings.Cut(stderr.String(), "Error: "); found {
		return nil, errors.New(message)
	}
	return nil, fmt.Errorf("helm %s: %w: %s", args[0], err, &stderr)
}
