VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
RELEASE := $(shell sed -n 's/^version: //p' deploy/chart/Chart.yaml)
TOOLS   := $(CURDIR)/.tools
CONDA   := micromamba create --quiet --yes --channel conda-forge --prefix

export PATH := $(TOOLS)/cluster/bin:$(TOOLS)/lint/bin:$(TOOLS)/release/bin:$(TOOLS)/prometheus/usr/bin:$(PATH)

# The linter's cache remembers files by their paths, so no two checkouts may share one.
export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache

# No test may reach AWS. The scenarios replace these with the modelled account's address.
OFFLINE := AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=http://127.0.0.1:1 AWS_ENDPOINT_URL_STS=http://127.0.0.1:1

# These play thousands of rolls. The race detector would make that much slower, so it gets a sample.
SWEEPS := TestEmbedded|TestCrash|TestSimulation

SMOKE := volume-zone|way-back|handover

# kubectl's library brings Go's plugin loader, which makes the linker keep every method and triples the binary.
LEAN := -tags kustomize_disable_go_plugin_support
STAMP := -ldflags '-X zoneroller/cmd/cli.version=$(VERSION)'

.PHONY: help build install image dist demo quick test race smoke e2e lint terraform vuln verify soak fuzz bench bench-roll generate

build: ## bin/zoneroller
	go build $(LEAN) $(STAMP) -o bin/zoneroller ./cmd/zoneroller

install: ## the same, in Go's bin folder
	go install $(LEAN) $(STAMP) ./cmd/zoneroller

image: ## bin/image.tar, an OCI archive for amd64 and arm64, pushed if REPOSITORY is set; needs only Go
	for arch in amd64 arm64; do \
	  CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build $(LEAN) -trimpath -gcflags=all=-dwarf=false \
	    -ldflags '-s -w -X zoneroller/cmd/cli.version=$(RELEASE)' -o bin/linux-$$arch/zoneroller ./cmd/zoneroller || exit; \
	done
	go run -C deploy/image . -version $(RELEASE) -archive ../../bin/image.tar -repository '$(REPOSITORY)' \
	  ../../bin/linux-amd64/zoneroller ../../bin/linux-arm64/zoneroller

# One target at a time, because compiling the EC2 client takes gigabytes.
dist: $(TOOLS)/cluster $(TOOLS)/release ## a release in dist/, which is not published; needs micromamba
	helm package deploy/chart --destination bin
	deploy/release/notices.sh >bin/THIRD_PARTY_NOTICES.txt
	RELEASE=$(RELEASE) DOWNLOADS='$(if $(DOWNLOADS),$(DOWNLOADS:/=)/)' \
	  goreleaser release --config deploy/release/goreleaser.yaml --snapshot --clean --parallelism 1 --timeout 3h
	cp bin/zoneroller-$(RELEASE).tgz dist

help: ## this list
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-11s %s\n", $$1, $$2 }' Makefile

# A first run is nearly all compiling, so the generated API clients get no optimisation, and nothing gets debug data.
demo: ## roll a simulated cluster; needs only Go
	@$(OFFLINE) go run -gcflags=all=-dwarf=false $(foreach library,github.com/aws k8s.io,'-gcflags=$(library)/...=-dwarf=false -N -l') ./test/demo

quick: ## unit tests and the transcripts, for use while editing; needs only Go
	$(OFFLINE) go test $$(go list ./... | grep -Ev '/test/(scenarios|simulation)$$')
	$(OFFLINE) go test -run TestTranscripts ./test/scenarios

test: ## unit tests, all scenarios, the crash test and 200 random rolls, on virtual time; needs only Go
	$(OFFLINE) go test -timeout 30m ./...

race: ## unit tests, the transcripts and 20 random rolls with the race detector; needs a C compiler
	$(OFFLINE) go test -race -timeout 20m -skip '$(SWEEPS)' ./...
	$(OFFLINE) go test -race -timeout 20m -run TestSimulation ./test/simulation -from 201 -rolls 20

smoke: build $(TOOLS)/cluster ## the short part of e2e: the chart, the alerts, placement against the scheduler and three rolls
	$(OFFLINE) ZONEROLLER_BINARY=$(CURDIR)/bin/zoneroller go test -tags e2e -p 1 -count 1 ./deploy ./test/differential
	$(OFFLINE) ZONEROLLER_BINARY=$(CURDIR)/bin/zoneroller go test -tags e2e -count 1 -run 'TestReal/^($(SMOKE))$$' ./test/scenarios

e2e: build $(TOOLS)/cluster $(TOOLS)/karpenter $(TOOLS)/moto $(TOOLS)/opentofu ## the scenarios on a real control plane, a roll against moto, handovers by OpenTofu, the chart, the alerts and the image; needs micromamba and promtool
	$(OFFLINE) ZONEROLLER_BINARY=$(CURDIR)/bin/zoneroller KARPENTER_BINARY=$(TOOLS)/karpenter MOTO_PYTHON=$(TOOLS)/moto/bin/python \
	TOFU_BINARY=$(TOOLS)/opentofu/bin/tofu \
	KARPENTER_MODULE=$$(go list -C test/karpenter -m -f '{{.Dir}}' sigs.k8s.io/karpenter) \
	go test -tags e2e -p 1 -count 1 -timeout 25m -skip 'TestEmbedded|TestCrash' ./cloud/karpenter ./deploy ./test/differential ./test/scenarios
	ZONEROLLER_BINARY=$(CURDIR)/bin/zoneroller go test -C deploy/image -count 1 .

lint: $(TOOLS)/lint ## go vet and golangci-lint; needs micromamba
	go build ./...
	go vet -tags e2e ./...
	golangci-lint run

terraform: $(TOOLS)/tofu ## validate both modules, and test the role's against a mocked provider that takes 1.4 GB; needs micromamba
	cd deploy/terraform && export TF_DATA_DIR=$(TOOLS)/tofu/data PATH=$(TOOLS)/tofu/bin:$$PATH $(OFFLINE) && \
	tofu fmt -check -diff -recursive && tofu init -plugin-dir $(TOOLS)/tofu/plugins && tofu validate && tofu test && \
	cd ../handover/examples/plain && tofu init -plugin-dir $(TOOLS)/tofu/plugins && tofu validate

vuln: build ## known vulnerabilities in bin/zoneroller; fetches Go's database unless VULNDB names a copy
	go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 $(VULNDB:%=-db %) -mode binary bin/zoneroller

verify: lint test race e2e ## before a release; CI runs lint, test and smoke

soak: FROM ?= 1
soak: ## 10,000 random rolls from the seed FROM; KEEP=/some/folder saves the transcripts of those that fail or need a pardon
	$(OFFLINE) go test -C test/simulation -count 1 -timeout 0 -run TestSimulation -from $(FROM) -rolls 10000 -keep '$(KEEP)'

fuzz: ## the settings and journal parsers, a minute each
	go test -run '^$$' -fuzz . -fuzztime 1m -fuzzminimizetime 1s ./internal/settings
	go test -run '^$$' -fuzz . -fuzztime 1m -fuzzminimizetime 1s ./roller/journal

bench: ## a planning pass on hard clusters, and the process's peak memory, at 500 and 5,000 nodes; BASE=commit compares with that one
	$(OFFLINE) test/bench/run.sh $(BASE)

bench-roll: NODES ?= 30
bench-roll: ## whole rolls on virtual time, against their floor; NODES=300 for a larger fleet
	$(OFFLINE) go test -C test/pace -timeout 2h -nodes $(NODES)

generate: $(TOOLS)/cluster ## the journal's deep copy, the docs' tables of settings, operators and metrics, and the plain manifests
	go generate ./roller/journal
	go run ./cmd/docgen
	deploy/generate.sh

$(TOOLS)/cluster:
	$(CONDA) $@ kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd kubernetes-helm=4.2.0

$(TOOLS)/lint:
	$(CONDA) $@ golangci-lint=2.12.2

$(TOOLS)/moto:
	$(CONDA) $@ moto=5.1.22

$(TOOLS)/opentofu:
	$(CONDA) $@ opentofu=1.11.5

$(TOOLS)/release:
	$(CONDA) $@ goreleaser=2.11.2 syft=1.44.0

$(TOOLS)/karpenter: test/karpenter/go.mod
	go build -C test/karpenter '-gcflags=all=-dwarf=false -N -l' -o $@ sigs.k8s.io/karpenter/kwok

# OpenTofu looks for the provider under its own registry's name, and conda-forge installs it under Terraform's.
$(TOOLS)/tofu:
	$(CONDA) $@ opentofu=1.11.5 terraform-provider-aws=6.46.0
	mv $@/plugins/registry.terraform.io $@/plugins/registry.opentofu.org
