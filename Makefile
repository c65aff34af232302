export CGO_ENABLED := 0

# Tools are installed under bin/ by version, and are no dependencies of the module.
GOTESTSUM_VERSION := v1.13.0
LINT_VERSION      := v2.15.0
NFPM_VERSION      := v2.48.0
NFPM      := $(CURDIR)/bin/nfpm-$(NFPM_VERSION)/nfpm
TSC_VERSION       := 7.1.2
GOTESTSUM := $(CURDIR)/bin/gotestsum-$(GOTESTSUM_VERSION)/gotestsum
LINT      := $(CURDIR)/bin/golangci-lint-$(LINT_VERSION)/golangci-lint
TSC_DIR   := $(CURDIR)/bin/typescript-$(TSC_VERSION)
TSC       := $(TSC_DIR)/node_modules/.bin/tsc

# The tests start their own OpenSSH server on loopback. They install SeaweedFS and DuckDB
# under bin/ with micromamba, unless those are on PATH.
SSHD := $(or $(shell command -v sshd),/usr/sbin/sshd)
CHROME := $(or $(shell command -v $(or $(CHROMIUM),chromium)),/usr/bin/chromium)
NFT := $(or $(shell command -v nft),/usr/sbin/nft)
IP := $(or $(shell command -v ip),/usr/sbin/ip)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# The benchmarks' module imports this one, and follows its library versions.
IN_BENCH := cd test/bench && GOFLAGS=-mod=mod
# So does that of the shipping tests, which keeps Kubernetes' types out of this one.
IN_SHIPPING := cd test/shipping && GOFLAGS=-mod=mod

# VERSION=v1.2.3 overrides the version that git describes.
DIST      := dist
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE     := gridnode
BUILDER   := docker build
ARCH       = $(shell go env GOHOSTARCH)

.PHONY: dist image schema test-shipping
.PHONY: fuzz soak-overload soak-sim soak-planted soak-faults soak-retention namespaces
.PHONY: build test test-race soak lint bench databases

build:
	go build -trimpath -o bin/gridnode ./cmd/gridnode

dist: $(NFPM)
	DIST='$(DIST)' PLATFORMS='$(PLATFORMS)' NFPM='$(NFPM)' deploy/dist.sh packages

image:
	DIST=dist PLATFORMS=linux/$(ARCH) deploy/dist.sh image
	$(BUILDER) --platform linux/$(ARCH) --build-arg TARGETARCH=$(ARCH) --tag $(IMAGE) .

schema: build
	bin/gridnode schema > docs/pipeline.schema.json

# The closing summary names each skipped test and its reason. Results are not
# cached, because go test cannot see the sources of a binary that a test builds. The
# slow suites mostly wait, so more run at once than a small machine has cores.
test: $(GOTESTSUM) $(SSHD) $(CHROME) databases namespaces
	$(GOTESTSUM) -- -count=1 -p 4 -timeout 15m $(TEST_FLAGS) ./...

# The detector needs a C compiler. The nodes that tests start as processes are built without it.
test-race:
	$(MAKE) test CGO_ENABLED=1 TEST_FLAGS='-race -timeout 45m'

# The first two take 30 and 20 minutes whatever the machine, so the others run beside them.
soak: databases namespaces
	$(MAKE) -k -j3 -o databases soak-faults soak-retention soak-power soak-overload soak-planted soak-sim fuzz

soak-retention:
	go test -v -count=1 -timeout 60m -tags soak -run '^TestSoak' ./test/

# Pass flags like this: make soak-faults ARGS='-duration 5m -seed 7'.
soak-sim:
	go test -v -count=1 -timeout 0 -tags soak -run '^TestSoakSeeds$$' ./test/sim $(SIM_ARGS)

soak-planted:
	go test -v -count=1 -timeout 0 -tags soak -run '^TestSoakPlanted$$' ./test/sim

soak-faults: databases namespaces
	go test -v -count=1 -timeout 0 -tags soak -run '^TestSoak' ./test/faults $(ARGS)

.PHONY: soak-power
soak-power:
	go test -v -count=1 -timeout 0 -run Power ./test/powerloss -rounds 5

soak-overload:
	go test -v -count=1 -timeout 60m -tags soak -run '^TestSoak' ./test/overload

# The time is for each target. Choose folders like this: make fuzz FUZZ_TIME=5m FUZZ=formats.
FUZZ_TIME := 20s
fuzz:
	test/fuzzing/run.sh $(FUZZ_TIME) $(FUZZ)

lint: $(LINT) $(TSC)
	$(TSC) -p web/console
	$(LINT) run --build-tags soak ./...
	$(IN_BENCH) $(LINT) run ./...
	$(IN_SHIPPING) $(LINT) run ./...

# Pass flags like this: make bench ARGS='-runs 3 orders'. ARGS=-h lists them.
# ARGS=survey compares each feature with itself at a tenth of the size; -chart FILE draws the ratios.
bench: databases
	$(IN_BENCH) go run . $(ARGS)

# Builds the packages and the image, and runs them. It needs root, for network namespaces.
test-shipping: $(GOTESTSUM) $(NFPM)
	test/shipping/install.sh
	$(IN_SHIPPING) $(GOTESTSUM) -- -count=1 -timeout 20m ./...

# The fault run shapes networks of its own, which only Linux has.
namespaces: $(if $(filter Linux,$(shell uname -s)),$(NFT) $(IP))

databases:
	test/databases/install.sh

$(GOTESTSUM):
	GOBIN=$(@D) go install gotest.tools/gotestsum@$(GOTESTSUM_VERSION)

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(NFPM):
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

$(TSC):
	npm install --no-save --no-audit --no-fund --ignore-scripts --prefix $(TSC_DIR) typescript@$(TSC_VERSION)

$(CHROME):
	$(SUDO) apt-get update -qq
	$(SUDO) apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core

$(SSHD):
	$(SUDO) apt-get update -qq
	$(SUDO) apt-get install -y -qq --no-install-recommends openssh-server

$(NFT) $(IP):
	$(SUDO) apt-get update -qq
	$(SUDO) apt-get install -y -qq --no-install-recommends nftables iproute2
