package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// testChart is one chart of the corpus.
type testChart struct {
	// name is that of the folder, or of the file without .tgz.
	name, path string
	// release is the release's name under both tools. It is short, so that no chart truncates it, and it does not depend
	// on which charts are selected.
	release string
}

// findCharts returns the charts in dir whose names match.
func findCharts(dir string, only *regexp.Regexp) ([]testChart, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var charts []testChart
	for i, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		name, archive := strings.CutSuffix(entry.Name(), ".tgz")
		if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); (archive || err == nil) && only.MatchString(name) {
			charts = append(charts, testChart{name: name, path: path, release: fmt.Sprintf("rel%04d", i)})
		}
	}
	if len(charts) == 0 {
		return nil, fmt.Errorf("%s has no chart whose name matches %q", dir, only)
	}
	return charts, nil
}

// release is one installation of a chart.
type release struct {
	testChart
	namespace string
	// changedValues are the values of the upgrade, as JSON.
	changedValues string
	// exclusive is true if no other chart runs meanwhile.
	exclusive bool
}
