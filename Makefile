# `make help` lists the targets. .ci/run installs the programs that they need.

# The tests behind a build tag, as a pattern for -run.
tagged = $(shell git grep -lE '^//go:build .*($(1))' -- '*_test.go' | xargs sed -nE 's/^func (Test[A-Za-z0-9_]+).*/\1/p' | sort -u | paste -sd '|' -)

.PHONY: help build test test-race test-programs test-scale lint generate generated bench

help:
	@sed -nE 's/^([a-z-]+):.*## (.*)/\1\t\2/p' Makefile | expand -t 16

build: ## Build bin/hookline
	CGO_ENABLED=0 go build -trimpath -o bin/hookline ./cmd/hookline

test: ## The tests that need only Go
	go test ./...

test-race: ## The same under the race detector
	go test -race ./...

test-programs: ## The tests that need Alertmanager, an MCP server or the sample payloads
	go test -tags programs,shared -run '^($(call tagged,programs|shared))$$' ./...

test-scale: ## The full-size tests, which take minutes and an idle machine
	go test -tags scale -p 1 -parallel 1 -timeout 30m -v -run '^($(call tagged,scale))$$' ./...

lint: ## go vet, golangci-lint and buf lint
	go vet -tags programs,shared,scale ./...
	golangci-lint run
	cd proto && buf lint

generate: ## Rebuild the Go code from proto/
	cd proto && buf generate

generated: generate ## Fail if go.mod or the generated code is out of date
	go mod tidy -diff
	git diff --exit-code -- proto
	test -z "$$(git ls-files --others --exclude-standard proto)"

bench: ## The benchmark of docs/performance.md
	go run ./cmd/hookline-bench
