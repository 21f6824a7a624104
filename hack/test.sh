#!/usr/bin/env bash
# Runs tests for the Makefile. It keeps their logs and Ginkgo's reports in bin/test, where
# test/summary looks for failed and skipped tests. The first argument names one of the commands below.
set -euo pipefail
cd "$(dirname "$0")/.."
results=$PWD/bin/test
mkdir -p "$results"
# This only ends a run that hangs. It must leave room for a machine that is half as fast.
timeout=75m

# A long suite mostly waits, so even two cores keep two of its processes busy. Each process has its own
# API servers, so memory sets the upper limit.
cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
procs=${PROCS:-$((cores >= 6 ? 4 : cores / 2 + 1))}

# plain NAME ARG... runs go test with the arguments.
plain() {
	go test -count=1 -v "${@:2}" 2>&1 | tee "$results/$1.log"
}

# suite NAME ARG... does the same for one package that has Ginkgo specs.
suite() {
	plain "$@" -ginkgo.json-report "$results/$1.json"
}

# parallel PACKAGE TEST [GINKGO_FLAG...] spreads the specs that the function TEST runs over several processes.
# The package's other tests run once, before them.
parallel() {
	local name=${1##*/} failed=0
	go test -c -o "$results/$name.bin" "./$1"
	# Ginkgo runs a binary in the folder that the binary is in, but tests expect their package's folder.
	printf '#!/usr/bin/env bash\ncd %q && exec %q "$@"\n' "$PWD/$1" "$results/$name.bin" >"$results/$name.test"
	chmod +x "$results/$name.test"
	"$results/$name.test" -test.v -test.timeout $timeout -test.skip "^$2\$" 2>&1 | tee "$results/$name.log" || failed=1
	go run github.com/onsi/ginkgo/v2/ginkgo --procs "$procs" --timeout $timeout --fail-on-empty --require-suite \
		--output-dir "$results" --json-report "$name.json" "${@:3}" "$results/$name.test" -- -test.run "^$2\$" || failed=1
	return $failed
}

# all-except PACKAGE... runs the tests of all other packages.
all-except() {
	local module listing package imports others=() failed=0
	module=$(go list -m)
	listing=$(go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./...)
	while read -r -u 3 package imports; do
		package=${package#"$module"}
		package=${package#/}
		if [[ " $* " == *" $package "* ]]; then
			continue
		elif [[ $imports == *onsi/ginkgo/v2[\]\ ]* ]]; then
			suite "${package//\//-}" -timeout $timeout "./$package" || failed=1
		else
			others+=("./$package")
		fi
	done 3<<<"$listing"
	plain rest -timeout $timeout -p $((procs > 1 ? procs - 1 : 1)) "${others[@]}" || failed=1
	return $failed
}

"$@"
