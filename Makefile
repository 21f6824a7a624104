GOLANGCI_LINT ?= $(if $(shell command -v golangci-lint),golangci-lint,go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)
SEQUENCES ?= 300
HISTORIES ?= 1000
FIRST_SEED ?= 1
BENCH ?= .
PARALLEL ?= 3
STEP_TIMEOUT ?= 1m
ALLOWED_SKIPS ?= .ci/allowed-skips
export PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

export GOWORK := off

# The tests and the checks build with these settings, and so do the projects that they generate. That
# way all of them share one compilation of Kubernetes' libraries and of the runtime:
# - CGO_ENABLED=0 and -trimpath are what images and archives are built with. -trimpath also lets
#   projects in different folders share the build cache.
# - Without inlining and debug information, compiling and linking take a third less time.
# - The compiler, the linters and the API servers run faster when they collect garbage less often.
# - The tests run Make too, which must not inherit the flags of this Make.
TEST_ENV := MAKEFLAGS= CGO_ENABLED=0 GOGC=300 GOMEMLIMIT=5GiB \
	GOFLAGS="$$(go env GOFLAGS) -trimpath -vet=off '-gcflags=all=-l -dwarf=false' -ldflags=-s"
RACE_ENV := $(TEST_ENV) CGO_ENABLED=1

.PHONY: help build test compile-tests test-provider test-e2e test-rest test-pods compile-race race summary lint generate demo soak bench corpus dist record

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/spr
	go build -o bin/spr ./cmd/spr

test: ## Run all tests, on real API servers
	@$(MAKE) --no-print-directory --keep-going --jobs 2 test-provider test-e2e test-rest

# Go commands that run at the same time would each compile what is not in the cache yet, so one compiles it first.
compile-tests:
	$(TEST_ENV) go list -deps -test -export ./... >/dev/null
	cd examples/scaffold && $(TEST_ENV) go tool controller-gen --version

test-provider: compile-tests ## Run the tests of runtime/provider
	$(TEST_ENV) hack/test.sh parallel runtime/provider TestProvider

test-e2e: compile-tests ## Run the tests of generated projects and of the recorded releases
	$(TEST_ENV) hack/test.sh parallel test/e2e TestEndToEnd

test-rest: compile-tests ## Run the tests of all other packages
	$(TEST_ENV) hack/test.sh all-except runtime/provider test/e2e test/pods

test-pods: ## Run generated providers and their service on a real node. It needs root
	$(TEST_ENV) hack/test.sh suite pods -timeout 60m ./test/pods -pods

compile-race:
	$(RACE_ENV) go list -race -deps -test -export ./runtime/provider >/dev/null

race: compile-race ## Run the queue, the watches and the specs labelled race under the race detector
	$(RACE_ENV) hack/test.sh plain race-queue -race ./runtime/internal/controller/queue
	$(RACE_ENV) hack/test.sh suite race-provider -race -timeout 40m ./runtime/provider -ginkgo.label-filter race

summary: ## List the tests that failed or were skipped in the last runs. Only the skips in ALLOWED_SKIPS pass
	@$(TEST_ENV) go run ./test/summary $(ALLOWED_SKIPS) bin/test

# In one workspace, the libraries are analysed once and not for each module.
EXAMPLES := $(patsubst %/go.mod,%,$(wildcard examples/*/go.mod))
lint: ## Run go vet and golangci-lint, here and in the generated examples
	@mkdir -p bin && rm -f bin/lint.work* && GOWORK="$(CURDIR)/bin/lint.work" go work init "$(CURDIR)" $(EXAMPLES:%="$(CURDIR)/%")
	$(TEST_ENV) GOWORK="$(CURDIR)/bin/lint.work" go vet ./... $(EXAMPLES:%=./%/...)
	$(TEST_ENV) GOWORK="$(CURDIR)/bin/lint.work" $(GOLANGCI_LINT) run ./... $(EXAMPLES:%=./%/...)

generate: ## Refresh the deepcopy code, the templates that tools derive, and the examples
	$(TEST_ENV) go tool controller-gen object paths=./runtime/api/... paths=./runtime/compat/openmcp/... paths=./runtime/internal/platform/...
	$(TEST_ENV) hack/refresh-templates.sh
	$(TEST_ENV) hack/refresh-examples.sh

demo: ## Generate a provider, run it, and show a halted rollout and a blocked deletion
	@hack/demo.sh

soak: ## Run HISTORIES generated histories. Then run SEQUENCES random sequences, and a separate crash on each side of each write, under the race detector
	$(TEST_ENV) go test -count=1 -timeout 0 -v ./runtime/provider -ginkgo.timeout 24h -ginkgo.label-filter history -histories $(HISTORIES) -first-seed $(FIRST_SEED)
	$(RACE_ENV) go test -race -count=1 -timeout 0 -v ./runtime/provider -ginkgo.timeout 24h -ginkgo.label-filter 'random || crash' -both-sides -isolated-crashes -sequences $(SEQUENCES) -first-seed $(FIRST_SEED)

bench: ## Run the benchmarks that match BENCH, on real API servers
	SPR_SHARED="$${SPR_SHARED:-$(abspath $(wildcard ../shared))}" go test -vet=off -v -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 ./test/bench

corpus: ## Compare spr with Helm on each chart in the folder CHARTS, or on those that match ONLY
	@test -d "$(CHARTS)" || { echo 'Give a folder of charts, as in: make corpus CHARTS=../charts' >&2; exit 1; }
	$(TEST_ENV) go run ./test/corpus -charts "$(CHARTS)" -only '$(value ONLY)' -parallel $(PARALLEL) -timeout $(STEP_TIMEOUT)

dist: ## Build an archive of spr for each of PLATFORMS into dist/, stamped with VERSION
	@hack/dist.sh

record: ## Write the fixtures of the released binary SPR into test/releases
	@test -x "$(SPR)" || { echo 'Give the binary of the release, as in: make record SPR=bin/spr' >&2; exit 1; }
	$(TEST_ENV) SPR_SHARED= go test -count=1 -timeout 20m -v ./test/e2e -ginkgo.label-filter recorder -record "$(abspath $(SPR))"
