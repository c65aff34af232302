export CGO_ENABLED := 0

# Tools are installed under bin/ by version, and are no dependencies of the module.
GOTESTSUM_VERSION := v1.13.0
LINT_VERSION      := v2.15.0
GOTESTSUM := $(CURDIR)/bin/gotestsum-$(GOTESTSUM_VERSION)/gotestsum
LINT      := $(CURDIR)/bin/golangci-lint-$(LINT_VERSION)/golangci-lint

# The tests start their own OpenSSH server on loopback. They install SeaweedFS and DuckDB
# under bin/ with micromamba, unless those are on PATH.
SSHD := $(or $(shell command -v sshd),/usr/sbin/sshd)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# The benchmarks' module imports this one, and follows its library versions.
IN_BENCH := cd test/bench && GOFLAGS=-mod=mod

.PHONY: build test soak lint bench databases

build:
	go build -trimpath -o bin/gridnode ./cmd/gridnode

# The closing summary names each skipped test and its reason. Results are not
# cached, because go test cannot see the sources of a binary that a test builds.
test: $(GOTESTSUM) $(SSHD) databases
	$(GOTESTSUM) -- -count=1 -timeout 15m ./...

soak: $(GOTESTSUM)
	$(GOTESTSUM) --format standard-verbose -- -count=1 -timeout 60m -tags soak -run '^TestSoak' ./test/

lint: $(LINT)
	$(LINT) run --build-tags soak ./...
	$(IN_BENCH) $(LINT) run ./...

# Pass flags like this: make bench ARGS='-runs 3 orders'. ARGS=-h lists them.
bench: databases
	$(IN_BENCH) go run . $(ARGS)

databases:
	test/databases/install.sh

$(GOTESTSUM):
	GOBIN=$(@D) go install gotest.tools/gotestsum@$(GOTESTSUM_VERSION)

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(SSHD):
	$(SUDO) apt-get update -qq
	$(SUDO) apt-get install -y -qq --no-install-recommends openssh-server
