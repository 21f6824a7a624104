package main

import (
	"bytes"
	"crypto/sha256"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// sources are the files that make a provider, by their path in its folder.
type sources map[string]source

type source struct {
	sum [sha256.Size]byte
	// generated is true of Go code that a tool wrote.
	generated bool
}

var (
	embedDirective = regexp.MustCompile(`(?m)^\s*//go:embed\s(.*)`)
	embedPattern   = regexp.MustCompile("\"[^\"]*\"|`[^`]*`|\\S+")
	generatedMark  = regexp.MustCompile(`(?m)^// Code generated .* DO NOT EDIT\.\r?$`)
	// scratchName matches hidden files, and what editors keep beside the file that they edit.
	scratchName = regexp.MustCompile(`^[.#]|~$|\.(sw[a-px]|bak|orig|tmp)$|___jb_\w+___$|^4913$`)
)

func isScratch(name string) bool {
	return scratchName.MatchString(path.Base(name)) && path.Base(name) != ".helmignore"
}

// readSources reads the Go code, the files that it embeds, and the files that configure a build. It calls enter before it
// lists a folder. It ignores read errors, which the build reports.
func readSources(enter func(dir string)) sources {
	found := sources{}
	wanted := []string{"go.mod", "go.sum", "Makefile", "*.mk", samplesDir + "/" + configSample}
	var others []string
	_ = filepath.WalkDir(".", func(name string, entry fs.DirEntry, _ error) error {
		name = filepath.ToSlash(name)
		switch {
		case entry == nil:
		case entry.IsDir() && name != "." && (name == "bin" || isScratch(name)):
			return fs.SkipDir
		case entry.IsDir():
			enter(name)
		case isScratch(name):
		case path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go"):
			wanted = append(wanted, embedded(path.Dir(name), found.add(name))...)
		default:
			others = append(others, name)
		}
		return nil
	})
	for _, name := range others {
		if slices.ContainsFunc(wanted, func(pattern string) bool { return covers(pattern, name) }) {
			found.add(name)
		}
	}
	return found
}

func (s sources) add(name string) (content []byte) {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, err := os.ReadFile(name)
	if err == nil {
		s[name] = source{sum: sha256.Sum256(content), generated: path.Ext(name) == ".go" && generatedMark.Match(content)}
	}
	return content
}

// embedded returns the patterns that code in dir embeds. The code need not parse.
func embedded(dir string, code []byte) (patterns []string) {
	if !bytes.Contains(code, []byte("//go:embed")) {
		return nil
	}
	for _, directive := range embedDirective.FindAllSubmatch(code, -1) {
		for _, pattern := range embedPattern.FindAllString(string(directive[1]), -1) {
			patterns = append(patterns, path.Join(dir, strings.TrimPrefix(strings.Trim(pattern, "\"`"), "all:")))
		}
	}
	return patterns
}

// covers reports whether pattern matches a file, or a folder that has it.
func covers(pattern, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if matches, _ := path.Match(pattern, name); matches {
			return true
		}
	}
	return false
}

// changedIn names the files that are new, different or gone in now.
func (s sources) changedIn(now sources) []string {
	either := maps.Clone(s)
	maps.Copy(either, now)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(either)), func(name string) bool { return s[name] == now[name] })
}

// forgetNewerThan drops the files that were saved after a binary was built, so that they count as changed.
func (s sources) forgetNewerThan(binary string) {
	built, err := os.Stat(binary)
	if err != nil {
		return
	}
	maps.DeleteFunc(s, func(name string, _ source) bool {
		info, err := os.Stat(name)
		return err == nil && info.ModTime().After(built.ModTime())
	})
}
