package controller

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync"
)

const runtimeVersion = "v0.3.0"

// providerVersion is set by the linker, to the tag of the image.
var providerVersion string

// ownVersion returns the provider's version. Outside an image, Go takes it from Git.
func ownVersion() string {
	if info, found := debug.ReadBuildInfo(); found && providerVersion == "" && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return cmp.Or(providerVersion, "dev")
}

// executableDigest identifies the build. The executable has the plan, its manifests and the runtime, so it changes whenever they do.
var executableDigest = sync.OnceValues(func() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%.6x", hash.Sum(nil)), err
})
