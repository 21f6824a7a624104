// Package manifest reads Kubernetes objects from YAML and JSON files.
package manifest

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/input"
)

// MaxSize is the most that the files of one version may hold together, in bytes,
// with their YAML aliases expanded.
const MaxSize = 32 << 20

// MaxObjects is the most objects that a service may have. It keeps their record,
// and the status that shows it, within the size that an API server stores.
const MaxObjects = 2000

const root = "manifests"

// File is a manifest file. Errors about its content begin with Name.
type File struct {
	Name string
	Data []byte
}

// UnknownVersionError reports a version for which there is no folder.
type UnknownVersionError struct {
	Version string
	Offered []string
}

func (e *UnknownVersionError) Error() string {
	if len(e.Offered) == 0 {
		return fmt.Sprintf("version %q is not on offer, and nor is any other", e.Version)
	}
	return fmt.Sprintf("version %q is not on offer; set spec.version to one of: %s", e.Version, strings.Join(e.Offered, ", "))
}

// Load returns the objects in the folder manifests/<version> of fsys, in the
// order of their files. The caller owns them and may change them. The files of
// an embed.FS are parsed only once.
func Load(fsys fs.FS, version string) ([]client.Object, error) {
	embedded, immutable := fsys.(embed.FS)
	if !immutable {
		return load(fsys, version)
	}
	parsed.Lock()
	defer parsed.Unlock()
	key := source{embedded, version}
	if parsed.objects[key] == nil {
		objs, err := load(fsys, version)
		if err != nil {
			return nil, err
		}
		parsed.objects[key] = objs
	}
	copies := make([]client.Object, len(parsed.objects[key]))
	for i, obj := range parsed.objects[key] {
		copies[i] = obj.DeepCopyObject().(client.Object)
	}
	return copies, nil
}

type source struct {
	files   embed.FS
	version string
}

var parsed = struct {
	sync.Mutex
	objects map[source][]client.Object
}{objects: map[source][]client.Object{}}

func load(fsys fs.FS, version string) ([]client.Object, error) {
	offered, err := versions(fsys)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(offered, version) {
		return nil, &UnknownVersionError{Version: version, Offered: offered}
	}
	dir := path.Join(root, version)
	files, err := Files(fsys, dir)
	if err != nil {
		return nil, err
	}
	objs, err := Parse(files...)
	if err == nil && len(objs) == 0 {
		// An empty plan would prune the running service.
		return nil, fmt.Errorf("%s holds no objects in .yaml, .yml or .json files", dir)
	}
	return objs, err
}

func versions(fsys fs.FS) ([]string, error) {
	entries, err := fs.ReadDir(fsys, root)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && !hidden(entry) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Files reads the file called name, or else the .yaml, .yml and .json files in
// and below that folder, in lexical order. It skips hidden files and folders,
// refuses pipes and devices in a folder, and stops reading at MaxSize.
func Files(fsys fs.FS, name string) ([]File, error) {
	var files []File
	budget := int64(MaxSize)
	err := fs.WalkDir(fsys, name, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case file != name && hidden(entry) && entry.IsDir():
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink && !hidden(entry) && isDir(fsys, file):
			return fmt.Errorf("%s is a link to a folder, and such links are not followed", file)
		case entry.IsDir(), file != name && (hidden(entry) || !isManifest(file)):
			return nil
		}
		if info, err := fs.Stat(fsys, file); err == nil && file != name && !info.Mode().IsRegular() {
			return input.RequireFile(file, info)
		}
		data, err := readAtMost(fsys, file, budget+1)
		if err != nil {
			return err
		}
		budget -= int64(len(data))
		if budget < 0 {
			return fmt.Errorf("%s takes the manifests past the limit of %d MiB", file, MaxSize>>20)
		}
		files = append(files, File{Name: file, Data: data})
		return nil
	})
	return files, err
}

func readAtMost(fsys fs.FS, name string, limit int64) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func isDir(fsys fs.FS, name string) bool {
	info, err := fs.Stat(fsys, name)
	return err == nil && info.IsDir()
}

func hidden(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}
