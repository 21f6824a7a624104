package main

import (
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
)

func TestOnlyPassedTestsAndAllowedSkipsPass(t *testing.T) {
	const allowed = "# A comment.\n^no pod ran => It needs root.\n"
	goTest := func(message string) string {
		return "=== RUN   TestA\n    a_test.go:1: " + message + "\n=== RUN   TestB\n    b_test.go:1: no pod ran\n--- PASS: TestB (0.00s)\n--- SKIP: TestA (0.00s)\n"
	}
	spec := func(state, message string) string {
		return `[{"SuiteDescription":"Shop","SpecReports":[{"LeafNodeText":"sells","State":"` + state + `","Failure":{"Message":"` + message + `"}}]}]`
	}
	for name, c := range map[string]struct{ allowed, log, report, output, err string }{
		"an allowed Go test is listed":    {allowed, goTest("no pod ran"), "[]", "NOT RUN: TestA: no pod ran\n  It needs root.\n", ""},
		"another Go test fails":           {allowed, goTest("needs helm"), "[]", "", "TestA: needs helm"},
		"a subtest with no message fails": {allowed, "=== RUN   TestA/b\n    --- SKIP: TestA/b (0.00s)\n", "[]", "", "TestA/b"},
		"an allowed spec is listed":       {allowed, "", spec("skipped", "no pod ran"), "NOT RUN: Shop suite sells: no pod ran\n  It needs root.\n", ""},
		"another spec fails":              {allowed, "", spec("skipped", "needs helm"), "", "sells: needs helm"},
		"a pending spec fails":            {allowed, "", spec("pending", ""), "", "pending"},
		"a filtered spec is no skip":      {allowed, "", spec("skipped", ""), "", ""},
		"an empty list allows nothing":    {"", goTest("no pod ran"), "[]", "", "TestA"},
		"an allowance needs a reason":     {"no pod ran\n", "", "[]", "", "has no reason"},
		"a failed Go test is named":       {allowed, "=== RUN   TestA/b\n    --- FAIL: TestA/b (0.00s)\n", "[]", "", "FAILED: TestA/b, in a.log"},
		"a failed package is named":       {allowed, "FAIL\tshop/till [build failed]\n", "[]", "", "FAILED: shop/till"},
		"a failed spec gives its message": {allowed, "", spec("failed", "sold out"), "", "FAILED: Shop suite sells, at :0\nsold out"},
		"an unreadable report fails":      {allowed, "", "[", "", "reading a.json"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var output strings.Builder
			err := check(&output, c.allowed, fstest.MapFS{"a.log": {Data: []byte(c.log)}, "a.json": {Data: []byte(c.report)}})
			g.Expect(output.String()).To(Equal(c.output))
			if c.err == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(c.err)))
			}
		})
	}
}

func TestMissingResultsFail(t *testing.T) {
	NewWithT(t).Expect(check(&strings.Builder{}, "", fstest.MapFS{})).To(MatchError(ContainSubstring("no test results")))
}
