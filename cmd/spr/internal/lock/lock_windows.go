package lock

import (
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

const errHeld = windows.ERROR_SHARING_VIOLATION

// take opens a file exclusively. Windows deletes the file when the process ends. It cannot lock a folder.
func take(dir string) (io.Closer, error) {
	return os.OpenFile(filepath.Join(dir, ".spr-lock"), os.O_RDWR|os.O_CREATE|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o666)
}
