package main

import (
	"fmt"
	"regexp"

	"github.com/onsi/ginkgo/v2/types"
)

// maxMessage keeps one failure from pushing the others off the screen.
const maxMessage = 700

// failLine matches a failed test, and a failed package, which is all that a panic or a build error leaves.
var failLine = regexp.MustCompile(`(?m)^(?: *--- FAIL: |FAIL\t)(\S+)`)

// failedTests reads the output of `go test -v`.
func failedTests(file, log string) (all []error) {
	for _, match := range failLine.FindAllStringSubmatch(log, -1) {
		all = append(all, fmt.Errorf("FAILED: %s, in %s", match[1], file))
	}
	return all
}

func failedSpecs(suites []types.Report) (all []error) {
	for _, suite := range suites {
		for _, spec := range suite.SpecReports {
			if spec.Failed() {
				all = append(all, fmt.Errorf("FAILED: %s, at %s\n%.*s", specName(suite, spec), spec.Failure.Location, maxMessage, spec.Failure.Message))
			}
		}
	}
	return all
}
