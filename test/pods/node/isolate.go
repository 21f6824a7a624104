//go:build linux

// Package node runs a Kubernetes cluster with one real node, and needs no Docker. All of
// it lives in namespaces of its own, with no route out, and ends with their first process.
package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// plugins is where Debian puts containernetworking-plugins.
	plugins = "/usr/lib/cni"

	namespaces = syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWCGROUP
)

// kernelSettings are those that the kubelet sets for the whole machine, unless it reads these values.
var kernelSettings = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// Possible says why this machine cannot run a node, if it cannot.
func Possible(ctx context.Context) error {
	if os.Geteuid() != 0 {
		return errors.New("it needs root")
	}
	if len(hierarchies()) == 0 {
		return errors.New("it needs cgroup v1")
	}
	for _, program := range []string{"containerd", "ctr", "runc", "ip", plugins + "/bridge"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("it needs %s, from Debian's containerd, runc, iproute2 and containernetworking-plugins", program)
		}
	}
	if output, err := Isolated(ctx, "ip", "link", "add", "trial", "type", "bridge").CombinedOutput(); err != nil {
		return fmt.Errorf("the machine refuses new namespaces, or a bridge in them: %w %s", err, output)
	}
	return nil
}

// Isolated returns a command that is the first process of new namespaces. It may call Furnish.
func Isolated(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Furnish puts file systems of our own wherever a node would write to the machine.
func Furnish(dir string) error {
	if os.Getpid() != 1 {
		return errors.New("this process has no namespaces of its own")
	}
	controllers := hierarchies()
	var err error
	mount := func(source, target, kind string, flags uintptr, options string) {
		if err == nil {
			err = os.NewSyscallError("mount "+target, syscall.Mount(source, target, kind, flags, options))
		}
	}
	mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
	mount("proc", "/proc", "proc", 0, "")
	for _, folder := range []string{"/run", "/var/log", "/var/lib", cgroupRoot} {
		mount("tmpfs", folder, "tmpfs", 0, "mode=755")
	}
	// Mounted again, they start at our own cgroup, and pods stay within its limits.
	for _, options := range controllers {
		folder := filepath.Join(cgroupRoot, strings.TrimPrefix(options, "none,name="))
		if err == nil {
			err = os.Mkdir(folder, 0o755)
		}
		mount("cgroup", folder, "cgroup", 0, options)
	}
	for name, value := range kernelSettings {
		file := filepath.Join(dir, filepath.Base(name))
		err = errors.Join(err, os.WriteFile(file, []byte(value+"\n"), 0o600))
		mount(file, "/proc/sys/"+name, "", syscall.MS_BIND, "")
	}
	if err != nil {
		return err
	}
	return errors.Join(syscall.Sethostname([]byte(Name)), run("ip", "link", "set", "lo", "up"))
}

// hierarchies returns the mount options for each hierarchy of cgroup v1.
func hierarchies() (options []string) {
	own, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(own)) {
		if controllers := strings.Split(line, ":")[1]; controllers != "" {
			options = append(options, strings.Replace(controllers, "name=", "none,name=", 1))
		}
	}
	return options
}

func run(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, output)
	}
	return nil
}
