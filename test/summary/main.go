// Command summary lists the tests that failed or were skipped, so that they end a long log.
// It fails if a test failed, or was skipped and is not allowed to be.
//
//	summary ALLOWED RESULTS
//
// ALLOWED is a file like .ci/allowed-skips. RESULTS is a folder with the output of
// `go test -v` in *.log files, and Ginkgo's reports in *.json files.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2/types"
)

// skip is a test that did not run, with the message that it gave.
type skip struct{ test, message string }

// allowance lets the tests skip whose message matches.
type allowance struct {
	message *regexp.Regexp
	reason  string
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: summary ALLOWED RESULTS")
		os.Exit(2)
	}
	allowed, err := os.ReadFile(os.Args[1])
	if err == nil {
		err = check(os.Stdout, string(allowed), os.DirFS(os.Args[2]))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// check prints the allowed skips, and returns an error that names the others and the failed tests.
func check(out io.Writer, allowed string, results fs.FS) error {
	allowances, err := parseAllowances(allowed)
	if err != nil {
		return err
	}
	skips, failures, err := readResults(results)
	if err != nil {
		return err
	}
	var refused []error
	for _, s := range skips {
		i := slices.IndexFunc(allowances, func(a allowance) bool { return a.message.MatchString(s.message) })
		if i < 0 {
			refused = append(refused, fmt.Errorf("SKIPPED, which is not allowed: %s: %s", s.test, s.message))
			continue
		}
		fmt.Fprintf(out, "NOT RUN: %s: %s\n  %s\n", s.test, s.message, allowances[i].reason)
	}
	return errors.Join(slices.Concat(refused, failures)...)
}

func parseAllowances(text string) (all []allowance, err error) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		pattern, reason, found := strings.Cut(line, " => ")
		if !found {
			return nil, fmt.Errorf("the allowed skip %q has no reason", line)
		}
		message, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		all = append(all, allowance{message, reason})
	}
	return all, nil
}

func readResults(results fs.FS) (skips []skip, failures []error, err error) {
	logs, _ := fs.Glob(results, "*.log") // Only a bad pattern is an error.
	reports, _ := fs.Glob(results, "*.json")
	if len(logs) == 0 {
		return nil, nil, errors.New("there are no test results; run `make test` first")
	}
	for _, name := range slices.Concat(logs, reports) {
		data, err := fs.ReadFile(results, name)
		if err != nil {
			return nil, nil, err
		}
		if path.Ext(name) == ".log" {
			skips = append(skips, skippedTests(string(data))...)
			failures = append(failures, failedTests(name, string(data))...)
			continue
		}
		var suites []types.Report
		if err := json.Unmarshal(data, &suites); err != nil {
			return nil, nil, fmt.Errorf("reading %s: %w", name, err)
		}
		skips = append(skips, skippedSpecs(suites)...)
		failures = append(failures, failedSpecs(suites)...)
	}
	return skips, failures, nil
}

var (
	testLine    = regexp.MustCompile(`^=== (?:RUN|CONT|NAME) +(\S+)`)
	messageLine = regexp.MustCompile(`^ +\S+\.go:\d+: (.*)`)
	skipLine    = regexp.MustCompile(`--- SKIP: (\S+)`)
)

// skippedTests reads the output of `go test -v`, where the message of a skip is the last thing that its test logged.
func skippedTests(log string) (all []skip) {
	current, messages := "", map[string]string{}
	for line := range strings.Lines(log) {
		if match := testLine.FindStringSubmatch(line); match != nil {
			current = match[1]
		} else if match := messageLine.FindStringSubmatch(line); match != nil {
			messages[current] = match[1]
		} else if match := skipLine.FindStringSubmatch(line); match != nil {
			all = append(all, skip{match[1], messages[match[1]]})
			delete(messages, match[1])
		}
	}
	return all
}

// skippedSpecs leaves out the specs that have no message. A label filter has excluded those, or the
// setup of their suite has been skipped, and that is reported instead.
func skippedSpecs(suites []types.Report) (all []skip) {
	for _, suite := range suites {
		for _, spec := range suite.SpecReports {
			name := specName(suite, spec)
			switch {
			case spec.State == types.SpecStatePending:
				all = append(all, skip{name, "the spec is pending"})
			case spec.State == types.SpecStateSkipped && spec.Failure.Message != "":
				all = append(all, skip{name, spec.Failure.Message})
			}
		}
	}
	return all
}

func specName(suite types.Report, spec types.SpecReport) string {
	return strings.TrimSpace(suite.SuiteDescription + " suite " + spec.FullText())
}
