# RACE=1        tests, and the programs that they start, run with the race detector
# RACE=units    only the unit tests do
# DOCKER=0|1    real servers as processes or as containers; by default containers if an engine answers
# CASES=...     the benchmark cases to run; CASES=list names them
# BASELINE=REV  the benchmark compares the working tree with this commit, and not with other tools
# TEST_SEED=N   another seed for the crash suite

# Built from its module, because a linter must be compiled by the Go release whose standard library it reads.
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
# The linter's cache holds absolute paths, so findings from another checkout would miss the rules that select by path.
export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/.lint-cache
DOCKER ?= $(shell docker info >/dev/null 2>&1 && echo 1)

# The suites build and run the programs, which the test cache cannot see. They mostly wait, so more than one runs on each core.
TEST_FLAGS = -count=1 -parallel 4 $(if $(filter 1,$(RACE)),-race)
REAL_SERVERS = -p 1 -tags integration$(if $(filter 1,$(DOCKER)),$(comma)docker)
comma := ,

.PHONY: build demo test integration soak stack stack-down bench lint lint-python chart schema release-check

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/replayd ./cmd/replayctl

demo: build
	bin/replayctl demo

# The directory test is a separate module.
test:
	go test $(TEST_FLAGS) $(if $(filter units,$(RACE)),-race) ./...
	go -C test test $(TEST_FLAGS) -timeout 30m ./...

integration:
	go -C test test $(TEST_FLAGS) $(REAL_SERVERS) -timeout 15m ./...

soak:
	TEST_SOAK=1 go -C test test $(TEST_FLAGS) $(REAL_SERVERS) -timeout 2h -v ./...

# make integration includes it.
chart:
	charts/check

schema:
	go run ./internal/specschema

release-check:
	go -C test test -count=1 -tags release -timeout 30m -v ./release

stack:
	@go -C test run ./stack/ctl up

stack-down:
	@go -C test run ./stack/ctl down

bench:
	go -C test run ./bench $(if $(BASELINE),-baseline $(BASELINE)) $(CASES)

# The suites are checked with several sets of tags, because a tag also hides the files that it replaces.
lint: lint-python
	go vet ./...
	go -C test vet ./...
	go -C test vet -tags integration,docker,release ./...
	$(GOLANGCI_LINT) run ./...
	cd test && $(GOLANGCI_LINT) run --build-tags integration,release ./...
	cd test && $(GOLANGCI_LINT) run --build-tags docker ./stack/... ./harness/...

lint-python:
	python3 -m venv bin/.python
	bin/.python/bin/pip install --quiet ruff==0.17.9 mypy==2.5.0 -r examples/python-worker/requirements.txt
	bin/.python/bin/ruff check --no-cache
	bin/.python/bin/ruff format --no-cache --check examples/python-worker test/stack
	bin/.python/bin/mypy --cache-dir bin/.mypy-cache
