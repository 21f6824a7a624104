// Package input safely opens the files and folders that a user names, and measures how much YAML aliases expand. It
// rejects files that would block the reader, and links that lead out of a folder.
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
	null, _ := os.Stat(os.DevNull) // If this fails, SameFile is false.
	switch {
	case info.Mode().IsRegular(), os.SameFile(info, null):
		return os.Open(name)
	case info.Mode().Type() == fs.ModeNamedPipe:
		return openPipe(name)
	default:
		return nil, RequireFile(name, info)
	}
}

// openPipe leaks a goroutine if no writer appears, because os.Open cannot be cancelled.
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

// RequireFile returns an error that says what name is, unless it is a regular file.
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

// Folder returns the files in dir. It opens only regular files and folders, and follows only links whose target is
// inside dir. An [os.Root] would also reject absolute links into dir.
func Folder(dir string) (fs.FS, error) {
	root, err := resolve(dir)
	return folder(root), err
}

func resolve(name string) (string, error) {
	name, err := filepath.EvalSymlinks(name)
	if err != nil || filepath.IsAbs(name) {
		return name, err
	}
	// The path of the working directory may contain a link too.
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	here, err = filepath.EvalSymlinks(here)
	return filepath.Join(here, name), err
}

type folder string

// Stat follows every link, so that a caller can decide to ignore a file without opening it.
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
