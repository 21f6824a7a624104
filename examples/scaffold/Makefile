IMAGE ?= example.com/scaffold:dev
GOLANGCI_LINT ?= $(if $(shell command -v golangci-lint),golangci-lint,go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

# A go.work in a folder above would otherwise decide which modules are used.
export GOWORK := off

.PHONY: help build test lint generate plan dev image

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/provider
	go build -o bin/provider .

test: ## Run the conformance suite on real API servers
	go test -count=1 -timeout 20m -v ./...

lint: ## Run go vet and golangci-lint
	go vet ./...
	$(GOLANGCI_LINT) run

generate: ## Write the deepcopy code and the CRDs after a change in api/
	go tool controller-gen object crd paths=./api/... output:crd:dir=config/crd

plan: ## Print what the samples would put on each cluster
	@go run . plan

dev: build ## Run the provider against local clusters until Ctrl-C
	go build -o bin/dev github.com/spr/spr/runtime/landscape/cmd/dev
	@exec bin/dev bin/provider

image: ## Build the container image $(IMAGE)
	docker build -t "$(IMAGE)" .
