package addversion

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
)

// staging is a hidden folder, so that no provider treats it as a version. Its name is fixed, so that the next run
// removes what a killed run left behind.
const staging = ".spr-new"

// fill plans to write the files of the service into a new folder, or its archive.
func (p *Plan) fill(folder, what string) error {
	if p.Service.Archive != nil {
		folder += ".tgz"
	}
	if _, err := os.Lstat(filepath.Join(p.Dir, folder)); err == nil {
		return fmt.Errorf("%s is in the way; move it, or choose another version", folder)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if p.Service.Archive != nil {
		p.Samples.Write(edit.File{Path: folder}, p.Service.Archive)
		p.Entries = append(p.Entries, Entry{folder, what})
		return nil
	}
	p.folder = folder
	p.Entries = append(p.Entries, Entry{folder + "/", what})
	return nil
}

// Apply makes all changes or none. The new folder appears atomically, before any sample refers to it.
func (p *Plan) Apply() error {
	if p.folder == "" {
		return p.Samples.Apply(p.Dir)
	}
	folder := filepath.Join(p.Dir, p.folder)
	staged := filepath.Join(filepath.Dir(folder), staging)
	files := make([]scaffold.File, len(p.Service.Files))
	for i, file := range p.Service.Files {
		files[i] = scaffold.File{Path: file.Name, Data: file.Data}
	}
	err := os.RemoveAll(staged)
	if err == nil {
		err = scaffold.Write(staged, files)
	}
	if err == nil {
		err = os.Rename(staged, folder)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(staged))
	}
	if err := p.Samples.Apply(p.Dir); err != nil {
		err = errors.Join(err, os.RemoveAll(folder))
		_ = os.Remove(filepath.Dir(folder)) // It fails unless this was the first chart.
		return err
	}
	return nil
}
