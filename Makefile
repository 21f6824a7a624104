GOLANGCI_LINT ?= $(if $(shell command -v golangci-lint),golangci-lint,go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)
SEQUENCES ?= 300
FIRST_SEED ?= 1
BENCH ?= .
# The tests run Make too, which must not inherit the flags of `make test`.
GO_TEST := MAKEFLAGS= go test -vet=off -count=1 -timeout 45m -v
export PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

export GOWORK := off

.PHONY: help build test test-some-specs test-other-specs test-e2e test-some-e2e test-other-e2e test-rest test-pods race lint generate demo soak bench dist record

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/spr
	go build -o bin/spr ./cmd/spr

test: ## Run all tests, on real API servers
	go build ./...
	@$(MAKE) --no-print-directory --keep-going --jobs 5 test-some-specs test-other-specs test-e2e test-rest

# The long suites mostly wait, so they run side by side, each in two halves.
SHARD := crash || random || change || hooks || takeover || fleet
test-some-specs:
	$(GO_TEST) ./runtime/provider -ginkgo.label-filter '!($(SHARD))'
test-other-specs:
	$(GO_TEST) -run '^TestProvider$$' ./runtime/provider -ginkgo.label-filter '$(SHARD)'
test-e2e: test-some-e2e test-other-e2e
test-some-e2e:
	$(GO_TEST) ./test/e2e -ginkgo.label-filter project
test-other-e2e:
	$(GO_TEST) ./test/e2e -ginkgo.label-filter '!project'
test-rest:
	$(GO_TEST) -p 1 $$(go list ./... | grep -Ev '/(runtime/provider|test/e2e)$$')

test-pods: ## Run generated providers and their service on a real node. It needs root
	go test -vet=off -count=1 -timeout 30m -v ./test/pods -pods

race: ## Run the queue, the watches and the specs labelled race under the race detector
	CGO_ENABLED=1 go test -race -vet=off -count=1 ./runtime/internal/schedule
	CGO_ENABLED=1 go test -race -vet=off -count=1 -timeout 20m ./runtime/provider -ginkgo.label-filter race

# In one workspace, the libraries are analysed once and not for each module.
EXAMPLES := $(patsubst %/go.mod,%,$(wildcard examples/*/go.mod))
lint: ## Run go vet and golangci-lint, here and in the generated examples
	@mkdir -p bin && rm -f bin/lint.work* && GOWORK="$(CURDIR)/bin/lint.work" go work init "$(CURDIR)" $(EXAMPLES:%="$(CURDIR)/%")
	GOWORK="$(CURDIR)/bin/lint.work" go vet ./... $(EXAMPLES:%=./%/...)
	GOWORK="$(CURDIR)/bin/lint.work" $(GOLANGCI_LINT) run ./... $(EXAMPLES:%=./%/...)

generate: ## Refresh the deepcopy code, the templates that tools derive, and the examples
	go tool controller-gen object paths=./runtime/api/... paths=./runtime/compat/openmcp/... paths=./runtime/internal/platform/...
	hack/refresh-templates.sh
	hack/refresh-examples.sh

demo: ## Generate a provider, run it, and show a blocked deletion
	@hack/demo.sh

soak: ## Run SEQUENCES random sequences, and the crash sweep on both sides of each write, under the race detector
	CGO_ENABLED=1 go test -race -vet=off -count=1 -timeout 0 -v ./runtime/provider -ginkgo.timeout 24h -ginkgo.label-filter 'random || crash' -both-sides -sequences $(SEQUENCES) -first-seed $(FIRST_SEED)

bench: ## Run the benchmarks that match BENCH, on real API servers
	SPR_SHARED="$${SPR_SHARED:-$(abspath $(wildcard ../shared))}" go test -vet=off -v -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 ./test/bench

dist: ## Build an archive of spr for each of PLATFORMS into dist/, stamped with VERSION
	@hack/dist.sh

record: ## Write the fixtures of the released binary SPR into test/releases
	@test -x "$(SPR)" || { echo 'Give the binary of the release, as in: make record SPR=bin/spr' >&2; exit 1; }
	SPR_SHARED= go test -vet=off -count=1 -timeout 20m -v ./test/e2e -ginkgo.label-filter recorder -record "$(abspath $(SPR))"
