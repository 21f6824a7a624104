package scaffold

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFailedWriteLeavesOnlyWhatWasThere(t *testing.T) {
	dir := t.TempDir()
	theirs := filepath.Join(dir, "late.txt")
	if err := os.WriteFile(theirs, []byte("theirs"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Write(dir, []File{{Path: "a/b/c.txt"}, {Path: "d.txt"}, {Path: "late.txt", Data: []byte("ours")}}); err == nil {
		t.Fatal("a file was overwritten")
	}
	entries, _ := os.ReadDir(dir)
	if content, _ := os.ReadFile(theirs); len(entries) != 1 || string(content) != "theirs" {
		t.Errorf("left %v, and %q in the user's file", entries, content)
	}
}
