package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Fit compares files with what is in dir. It returns the files to write, and the paths of the optional files that
// already exist. Its error lists every other path that is in the way.
func Fit(dir string, files []File) (write []File, kept []string, err error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, nil, fmt.Errorf("%s is a file, not a folder; choose another with --dir", dir)
	}
	var collisions []string
	for _, file := range files {
		obstacle, err := findObstacle(dir, file.Path)
		switch {
		case err != nil:
			return nil, nil, err
		case obstacle == "":
			write = append(write, file)
		case file.Optional:
			kept = append(kept, file.Path)
		default:
			collisions = append(collisions, obstacle)
		}
	}
	if len(collisions) == 0 {
		// With no merge base, an upgrade knows that a file is not spr's.
		return slices.DeleteFunc(write, func(file File) bool {
			return slices.ContainsFunc(kept, func(name string) bool { return file.Path == BasePath(name) })
		}), kept, nil
	}
	slices.Sort(collisions)
	return nil, nil, fmt.Errorf("nothing was written, because %s already has these:\n  %s\nMove them away, or choose another folder with --dir",
		dir, strings.Join(slices.Compact(collisions), "\n  "))
}

// findObstacle returns the path, either name or a parent, that prevents name from being created in dir. A folder that
// only spr writes to is an obstacle as a whole.
func findObstacle(dir, name string) (string, error) {
	var current string
	for part := range strings.SplitSeq(name, "/") {
		current = path.Join(current, part)
		full := filepath.Join(dir, current)
		if _, err := os.Lstat(full); errors.Is(err, fs.ErrNotExist) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		if info, err := os.Stat(full); err != nil || !info.IsDir() || current == StateDir || current == RuntimeDir {
			break
		}
	}
	return current, nil
}

// Write creates files in dir, and overwrites none. If it fails, it removes what
// it has created.
func Write(dir string, files []File) error {
	var w writer
	for _, file := range files {
		if err := w.create(filepath.Join(dir, file.Path), file.Data); err != nil {
			for _, name := range slices.Backward(w.created) {
				err = errors.Join(err, os.Remove(name))
			}
			return fmt.Errorf("writing the project: %w", err)
		}
	}
	return nil
}

type writer struct{ created []string }

func (w *writer) create(name string, data []byte) error {
	if err := w.mkdir(filepath.Dir(name)); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	w.created = append(w.created, name)
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// mkdir is os.MkdirAll that remembers what it made.
func (w *writer) mkdir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := w.mkdir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	w.created = append(w.created, dir)
	return nil
}
