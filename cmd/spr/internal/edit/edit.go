// Package edit changes the text files of an existing project. It normalizes line endings and byte order marks when it
// reads a file, and restores them when it writes.
package edit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
)

// MaxSize is the size of the largest file that is read.
const MaxSize = 16 << 20

var bom, crlf, lf = []byte("\ufeff"), []byte("\r\n"), []byte("\n")

// File is a file as it was read.
type File struct {
	// Path is relative to the project, with slashes.
	Path   string
	Exists bool
	Text   []byte

	raw  []byte
	mode fs.FileMode
}

// Read reads a file of the project in dir. A missing file is not an error.
func Read(dir, name string) (File, error) {
	if !filepath.IsLocal(name) {
		return File{}, fmt.Errorf("%s is outside the project", name)
	}
	info, err := os.Stat(filepath.Join(dir, name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return File{Path: name}, nil
	case err != nil:
		return File{}, err
	case info.Size() > MaxSize:
		return File{}, fmt.Errorf("%s is past the limit of %d MiB", name, MaxSize>>20)
	}
	raw, err := os.ReadFile(filepath.Join(dir, name))
	return File{Path: name, Exists: true, Text: Normalize(raw), raw: raw, mode: info.Mode().Perm()}, err
}

// Normalize returns data with LF line ends and no byte order mark.
func Normalize(data []byte) []byte { return bytes.ReplaceAll(bytes.TrimPrefix(data, bom), crlf, lf) }

// Is reports whether the file exists and has that text.
func (f File) Is(text []byte) bool { return f.Exists && bytes.Equal(f.Text, text) }

// Changes are made in order.
type Changes []change

type change struct {
	File
	text   []byte
	remove bool
}

// Write adds a change that sets the text of f, unless f already has that text.
func (c *Changes) Write(f File, text []byte) {
	if !f.Is(text) {
		*c = append(*c, change{File: f, text: text})
	}
}

// Remove removes f, if it exists.
func (c *Changes) Remove(f File) {
	if f.Exists {
		*c = append(*c, change{File: f, remove: true})
	}
}

// Files returns the files that change, as they were before.
func (c Changes) Files() []File {
	files := make([]File, len(c))
	for i, change := range c {
		files[i] = change.File
	}
	return files
}

// Diff is the unified diff of the files that show accepts.
func (c Changes) Diff(show func(path string) bool) []byte {
	var out []byte
	for _, change := range c {
		if show(change.Path) {
			out = append(out, diff.Diff("a/"+change.Path, change.Text, "b/"+change.Path, change.text)...)
		}
	}
	return out
}

// Apply makes the changes in dir. Each file is written atomically, and a failure restores the files that were already changed.
func (c Changes) Apply(dir string) error {
	for i, change := range c {
		err := put(dir, change.File, change.content(), !change.remove)
		if err == nil {
			continue
		}
		for _, done := range slices.Backward(c[:i]) {
			err = errors.Join(err, put(dir, done.File, done.raw, done.Exists))
		}
		return fmt.Errorf("changing %s: %w", change.Path, err)
	}
	return nil
}

func (c change) content() []byte {
	content := c.text
	if bytes.Contains(c.raw, crlf) {
		content = bytes.ReplaceAll(content, lf, crlf)
	}
	if bytes.HasPrefix(c.raw, bom) {
		content = slices.Concat(bom, content)
	}
	return content
}

func put(dir string, f File, content []byte, exists bool) error {
	name := filepath.Join(dir, f.Path)
	if !exists {
		err := os.Remove(name)
		// Removing a folder fails unless it is empty.
		for parent := filepath.Dir(f.Path); parent != "." && os.Remove(filepath.Join(dir, parent)) == nil; {
			parent = filepath.Dir(parent)
		}
		return err
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	// The name is fixed, so that the next run overwrites what a killed run left behind.
	temporary := name + ".spr-new"
	err := os.MkdirAll(filepath.Dir(name), 0o777)
	if err == nil {
		err = os.WriteFile(temporary, content, cmp.Or(f.mode, 0o666))
	}
	if err == nil {
		err = os.Rename(temporary, name)
	}
	return err
}
