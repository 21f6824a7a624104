//go:build unix

package lock

import (
	"io"
	"os"
	"syscall"
)

const errHeld = syscall.EWOULDBLOCK

// take locks the folder itself.
func take(dir string) (io.Closer, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}
