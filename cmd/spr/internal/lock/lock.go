// Package lock keeps two commands from changing one project at once. The operating
// system holds the lock, so it ends with its process and leaves nothing behind.
package lock

import (
	"errors"
	"fmt"
	"io"
)

// Project locks the project in dir until the result is closed. It does not wait.
func Project(dir string) (io.Closer, error) {
	held, err := take(dir)
	switch {
	case errors.Is(err, errHeld):
		return nil, fmt.Errorf("another `spr upgrade`, `spr migrate` or `spr add-version` is already running in %s; this one changed nothing", dir)
	case err != nil:
		return nil, fmt.Errorf("locking the project in %s: %w", dir, err)
	}
	return held, nil
}
