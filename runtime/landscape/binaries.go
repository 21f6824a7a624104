package landscape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	kubernetesVersion = "1.34.3"
	// envtest publishes only some patch releases.
	envtestVersion = "1.34.1"
)

// binaries is the folder that has the programs.
type binaries struct{ dir string }

// find returns the path of a program, or "" if it is missing.
func (b binaries) find(name string) string {
	path, _ := exec.LookPath(filepath.Join(b.dir, name))
	return path
}

func findBinaries(ctx context.Context, log io.Writer) (binaries, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return binariesIn(dir, "KUBEBUILDER_ASSETS")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return binaries{}, fmt.Errorf("set KUBEBUILDER_ASSETS, since there is no cache for Kubernetes binaries: %w", err)
	}
	version := cmp.Or(os.Getenv("SPR_KUBERNETES"), kubernetesVersion)
	prefix := filepath.Join(cache, "spr", "kubernetes-"+filepath.Base(version))
	if _, err := os.Stat(prefix); err != nil {
		if _, err := exec.LookPath("micromamba"); err != nil && version != kubernetesVersion {
			return binaries{}, errors.New("SPR_KUBERNETES needs micromamba; without it, set KUBEBUILDER_ASSETS")
		} else if err != nil {
			return download(filepath.Join(cache, "spr", "envtest"), log)
		}
		fmt.Fprintf(log, "Installing Kubernetes %s into %s\n", version, prefix)
		if err := install(ctx, prefix, version); err != nil {
			return binaries{}, err
		}
	}
	return binariesIn(filepath.Join(prefix, "bin"), "the cache (remove that folder to have it installed again)")
}

func binariesIn(dir, origin string) (binaries, error) {
	dir, err := filepath.Abs(dir)
	bin := binaries{dir}
	for _, name := range []string{"kube-apiserver", "etcd"} {
		if bin.find(name) == "" {
			return bin, fmt.Errorf("%s is not in %s, from %s", name, dir, origin)
		}
	}
	return bin, err
}

// install builds the environment beside prefix and renames it, so that tests
// that start together never see half of one. The binaries do not mind the move.
func install(ctx context.Context, prefix, version string) error {
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(prefix), "installing-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	env := filepath.Join(staging, "env")
	output, err := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", env,
		"--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+version, "kubernetes-client="+version, "etcd").CombinedOutput()
	if err != nil {
		return fmt.Errorf("installing Kubernetes with micromamba (or set KUBEBUILDER_ASSETS): %w\n%s", err, output)
	}
	if err := os.Rename(env, prefix); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}

// download starts one server just for envtest's download, which it offers no
// other way, so that the three that follow do not race for it.
func download(cache string, log io.Writer) (binaries, error) {
	dirs, _ := filepath.Glob(filepath.Join(cache, "*"+envtestVersion+"*"))
	if len(dirs) > 0 {
		return binariesIn(dirs[0], "the cache (remove that folder to have it downloaded again)")
	}
	fmt.Fprintf(log, "Downloading Kubernetes %s into %s\n", envtestVersion, cache)
	env := &envtest.Environment{
		UseExistingCluster:          new(false),
		DownloadBinaryAssets:        true,
		DownloadBinaryAssetsVersion: "v" + envtestVersion,
		BinaryAssetsDirectory:       cache,
	}
	if _, err := env.Start(); err != nil {
		return binaries{}, fmt.Errorf("downloading Kubernetes (or install micromamba, or set KUBEBUILDER_ASSETS): %w", err)
	}
	return binaries{dir: filepath.Dir(env.ControlPlane.GetAPIServer().Path)}, env.Stop()
}
