package controller

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"sync"
)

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
