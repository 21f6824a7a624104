VERSION ?= dev
REGISTRY ?= example.com
IMAGE ?= $(REGISTRY)/archive:$(VERSION)
SOURCE ?= https://example.com/archive
GOVULNCHECK ?= go run golang.org/x/vuln/cmd/govulncheck@v1.10.0
GOLANGCI_LINT ?= $(if $(shell command -v golangci-lint),golangci-lint,go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)
# The release tool is built in the runtime's module, so that go.mod has none of its libraries.
BUILD_RELEASE = go build -C "$$(go list -m -f '{{.Dir}}' github.com/spr/spr)" -buildvcs=false -o "$$PWD/bin/release" ./runtime/cmd/release

# A go.work in a folder above would otherwise decide which modules are used.
export GOWORK := off

# The kubeconfigs of clusters with nodes, for test and dev. They count on the command line alone.
CONTROLPLANE :=
WORKLOAD :=
unexport CONTROLPLANE WORKLOAD
export SPR_CONTROLPLANE := $(value CONTROLPLANE)
export SPR_WORKLOAD := $(value WORKLOAD)

# How many tenants dev orders the service for, to rehearse a rollout.
TENANTS :=
unexport TENANTS
export SPR_TENANTS := $(value TENANTS)

.PHONY: help build test lint generate check-generated vuln plan images dev image release

help: ## List the targets
	@awk -F ':.*## ' '/^[A-Za-z0-9][^:=]*:([^=].*)?## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/provider
	go build -o bin/provider .

test: ## Run the conformance suite on real API servers; with CONTROLPLANE=kubeconfig, on real pods
	go test -count=1 -timeout $(if $(SPR_CONTROLPLANE),90m,20m) -v ./...

lint: ## Run go vet and golangci-lint
	go vet ./...
	$(GOLANGCI_LINT) run

generate: ## Write the deepcopy code and the CRDs after a change in api/
	go tool controller-gen object crd paths=./api/... output:crd:dir=config/crd

check-generated: ## Fail if go mod tidy or make generate has work
	go mod tidy -diff
	@rm -rf bin/.before && mkdir -p bin/.before && cp -R api config/crd bin/.before
	@$(MAKE) --no-print-directory generate
	@diff -ru bin/.before/api api && diff -ru bin/.before/crd config/crd || { echo 'These files were out of date, and are now generated. Commit them.' >&2; exit 1; }

vuln: ## Look for known vulnerabilities in the code that the provider calls
	$(GOVULNCHECK) .

plan: ## Print what the samples would put on each cluster
	@go run . plan

images: ## List the images of every version, for a mirror
	@go run . images

dev: build ## Run the provider against local clusters, and rebuild it on every save; it takes CONTROLPLANE or TENANTS
	go build -o bin/dev github.com/spr/spr/runtime/landscape/cmd/dev
	@exec bin/dev bin/provider

image: ## Build the container image $(IMAGE)
	$(BUILD_RELEASE)
	bin/release image "$(IMAGE)"

release: ## Push the image for amd64 and arm64, and the OCM component, to $(REGISTRY)
	@echo "$(VERSION)" | grep -Eq '^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$$' || { echo 'Give a version, as in: make release VERSION=v0.1.0 REGISTRY=registry.example.com/team' >&2; exit 1; }
	@git rev-parse --quiet --verify HEAD >/dev/null && test -z "$$(git status --porcelain .)" || { echo 'Commit everything first: the component names the commit.' >&2; exit 1; }
	@mkdir -p bin
	go run . images --json >bin/artifacts.json
	$(BUILD_RELEASE)
	bin/release push bin/artifacts.json bin/component "VERSION=$(VERSION)" "IMAGE=$(IMAGE)" "SOURCE=$(SOURCE)" "COMMIT=$$(git rev-parse HEAD)"
	ocm transfer componentversions bin/component "$(REGISTRY)/components"
