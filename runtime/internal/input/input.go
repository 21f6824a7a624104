// Package input opens the files and folders that a user names. It refuses what would
// hang the reader, or bring it content from a place that was not named.
package input

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// writerWait is how long the writer of a named pipe has to open it.
const writerWait = 2 * time.Second

// Open opens a file, a pipe that has a writer, or the null device, or a link to one.
func Open(name string) (*os.File, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	null, _ := os.Stat(os.DevNull) // If there is none, nothing is the same as it.
	switch {
	case info.Mode().IsRegular(), os.SameFile(info, null):
		return os.Open(name)
	case info.Mode().Type() == fs.ModeNamedPipe:
		return openPipe(name)
	default:
		return nil, RequireFile(name, info)
	}
}

// openPipe leaves a goroutine behind if no writer comes, since an open cannot be called off.
func openPipe(name string) (*os.File, error) {
	var pipe *os.File
	opened := make(chan error, 1)
	go func() {
		var err error
		pipe, err = os.Open(name)
		opened <- err
	}()
	select {
	case err := <-opened:
		return pipe, err
	case <-time.After(writerWait):
		return nil, fmt.Errorf("%s is a named pipe (FIFO) that nothing writes to", name)
	}
}

// RequireFile says what name is, unless it is a regular file.
func RequireFile(name string, info fs.FileInfo) error {
	kind := "special file"
	switch mode := info.Mode(); {
	case mode.IsRegular():
		return nil
	case mode.IsDir():
		kind = "folder"
	case mode&fs.ModeNamedPipe != 0:
		kind = "named pipe (FIFO)"
	case mode&fs.ModeDevice != 0:
		kind = "device"
	case mode&fs.ModeSocket != 0:
		kind = "socket"
	}
	return fmt.Errorf("%s is a %s, not a regular file", name, kind)
}

// Folder returns the files in dir. It opens only regular files and folders, and follows
// only links that end inside dir. An [os.Root] would refuse those that are absolute.
func Folder(dir string) (fs.FS, error) {
	root, err := resolve(dir)
	return folder(root), err
}

func resolve(name string) (string, error) {
	name, err := filepath.EvalSymlinks(name)
	if err != nil || filepath.IsAbs(name) {
		return name, err
	}
	// The working directory may be known by a link, too.
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	here, err = filepath.EvalSymlinks(here)
	return filepath.Join(here, name), err
}

type folder string

// Stat follows any link, so that a reader can tell what it would be leaving out.
func (f folder) Stat(name string) (fs.FileInfo, error) { return fs.Stat(os.DirFS(string(f)), name) }

func (f folder) Open(name string) (fs.File, error) {
	info, err := f.Stat(name)
	if err != nil {
		return nil, err
	}
	target, err := filepath.EvalSymlinks(filepath.Join(string(f), name))
	if err != nil {
		return nil, err
	}
	if relative, err := filepath.Rel(string(f), target); err != nil || !filepath.IsLocal(relative) {
		return nil, fmt.Errorf("%s is a link to %s, outside the folder; put a copy in its place", name, target)
	}
	if err := RequireFile(name, info); err != nil && !info.IsDir() {
		return nil, err
	}
	return os.Open(target)
}
