package helm

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"

	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/manifest"
)

// entrySize is charged for each file and folder, as in a tar archive. That limits their number.
const entrySize = 512

// parsedFiles are the files that Helm parses as YAML when it loads a chart.
var parsedFiles = []string{"Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock"}

// budget is what is left of manifest.MaxSize. Helm's own limit restarts for each nested archive, and counts neither
// empty files nor YAML aliases.
type budget struct{ left int }

func newBudget() *budget { return &budget{manifest.MaxSize} }

func (b *budget) spend(what string, size int) error {
	b.left -= size
	if b.left < 0 {
		return fmt.Errorf("%s takes the chart past the limit of %d MiB, its maximum size", what, manifest.MaxSize>>20)
	}
	return nil
}

func (b *budget) spendAll(files []manifest.File) error {
	for _, file := range files {
		if err := b.spend(file.Name, len(file.Data)); err != nil {
			return err
		}
	}
	return nil
}

func (b *budget) readFile(folder fs.FS, name string) ([]byte, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return b.read(name, file)
}

func (b *budget) read(name string, file io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, int64(b.left)+1))
	if err != nil {
		return nil, err
	}
	return data, b.spend(name, entrySize+len(data))
}

// unpack returns the files in a .tgz. It checks their size before it loads them into memory.
func (b *budget) unpack(data []byte) ([]manifest.File, error) {
	stream, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("this is not a gzipped archive: %w", err)
	}
	size, _ := io.CopyN(io.Discard, stream, int64(b.left)+1) // Helm reports any damage that matters.
	if err := b.spend("unpacking it", int(size)); err != nil {
		return nil, err
	}
	unpacked, err := archive.LoadArchiveFiles(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	files := make([]manifest.File, len(unpacked))
	for i, file := range unpacked {
		files[i] = manifest.File{Name: file.Name, Data: file.Data}
		size -= int64(len(file.Data))
	}
	return files, b.spend("unpacking it", max(0, -int(size))) // A sparse file is larger than its part of the stream.
}

// expand charges for the aliases and nested archives that Helm expands when it loads files.
func (b *budget) expand(files []manifest.File) error {
	for _, file := range files {
		var err error
		switch name := inSubchart(file.Name); {
		case slices.Contains(parsedFiles, name) && input.Values(file.Data) > input.MaxValues:
			err = input.TooManyValues(file.Name)
		case slices.Contains(parsedFiles, name):
			err = b.spend("expanding the YAML aliases in "+file.Name, input.AliasGrowth(file.Data))
		case path.Dir(name) == "charts" && path.Ext(name) == ".tgz":
			err = b.expandArchive(file)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *budget) expandArchive(file manifest.File) error {
	if strings.IndexAny(path.Base(file.Name), "_.") == 0 {
		return nil // Helm ignores such files.
	}
	files, err := b.unpack(file.Data)
	if err == nil {
		err = b.expand(files)
	}
	if err != nil {
		return fmt.Errorf("the subchart %s: %w", file.Name, err)
	}
	return nil
}

// inSubchart returns the name that a file has in the innermost chart folder that holds it.
func inSubchart(name string) string {
	if parts := strings.SplitN(name, "/", 3); len(parts) == 3 && parts[0] == "charts" {
		return inSubchart(parts[2])
	}
	return name
}
