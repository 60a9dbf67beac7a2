.PHONY: build module demo tools test test-race test-quick test-browsers test-module test-shops test-keda test-faults test-slow fuzz soak generate lint lint-js client-types bench rehearse release

build:
	go build -o bin/extproc ./cmd/extproc

# Seawall as a dynamic module of Envoy. It needs Linux and a C compiler.
module:
	scripts/build-module "$$(go env GOARCH)" bin

demo: build
	@envoy=$$(scripts/tool envoy) && exec bin/extproc demo --envoy "$$envoy" $(ARGS)

# What the tests run beside Seawall.
tools:
	@for tool in envoy envoy-oldest envoy-oldest-for-module ratelimit redis-server chromium firefox node_modules prometheus promtool etcd kube-apiserver kafka helm crds; do scripts/tool $$tool >/dev/null || exit; done

# RACE=1 runs the tests, and the sidecar that they start, under the race detector.
# Most of them wait more than they work, so several run on each core.
# The fault test runs first and alone, since anything beside it starves its Redis.
# The end-to-end tests take the longest, so all the rest run beside them.
PACKAGES ?= ./internal/test/e2e ./...
test: tools
	$(if $(filter ./...,$(PACKAGES)),go test -count=1 -parallel 3 $(if $(RACE),-race) -run TestOverlappingFaults ./internal/test/chaos)
	go test -count=1 -timeout 28m -parallel 4 $(if $(RACE),-race) $(if $(filter ./...,$(PACKAGES)),-skip TestOverlappingFaults) $(PACKAGES)

# The request path and the capabilities under the race detector.
test-race:
	$(MAKE) test RACE=1 PACKAGES="./buffer/... ./cache/... ./filter/... ./limiter/... ./room/... ./scaling/..."

# Only the tests that need no other program than Go.
test-quick:
	go test -count=1 -short -parallel 4 $(PACKAGES)

# The end-to-end tests with every browser test in Firefox too. make test runs some in Chromium alone.
test-browsers: tools
	SEAWALL_TEST_BROWSERS=both go test -count=1 -timeout 40m -parallel 4 ./internal/test/e2e ./internal/test/rig/browser

# The end-to-end tests with Seawall inside Envoy, on the newest Envoy and on the module's oldest.
test-module: tools
	SEAWALL_TEST_MODULE=1 SEAWALL_TEST_BROWSERS=both go test -count=1 -timeout 40m -parallel 4 -skip TestThroughTheModule ./internal/test/e2e
	SEAWALL_TEST_MODULE=oldest go test -count=1 -timeout 40m -parallel 4 -skip TestThroughTheModule ./internal/test/e2e

# Real shops behind the sidecar and the module, in Chromium and Firefox. Installing pretix takes minutes.
test-shops:
	@for tool in envoy redis-server kafka chromium firefox django pretix; do scripts/tool $$tool >/dev/null || exit; done
	go test -count=1 -timeout 90m -tags shops -v ./internal/test/shops

# KEDA takes minutes to build, so it is apart from the rest. Its adapter listens on every
# interface, so the tests run without a network, and all that they need is fetched first.
test-keda:
	@for tool in keda keda-adapter envoy redis-server etcd kube-apiserver kube-controller-manager kubectl helm; do scripts/tool $$tool >/dev/null || exit; done
	go mod download
	go test -count=1 -timeout 20m -tags keda -exec $(CURDIR)/scripts/on-loopback -run TestKEDA -v ./internal/test/e2e ./internal/test/deploy

SEEDS ?= 1-200
# MODULE=1 makes all three replicas modules, and MODULE=mixed two of them.
modules = $(if $(MODULE),-modules $(if $(filter mixed,$(MODULE)),2,3))

# Overlapping faults, in one episode for each seed. An episode mostly waits, so several run at once.
test-faults:
	go test -count=1 -timeout 0 -parallel 3 $(if $(RACE),-race) -run TestOverlappingFaults -v ./internal/test/chaos -seeds $(SEEDS) $(modules) $(if $(EXTPROC),-extproc $(abspath $(EXTPROC)))

# Envoy Gateway's controller and translator take minutes to build too. The scheduler and the release are tried here.
test-slow: test-faults test-keda
	@scripts/tool egctl >/dev/null
	@scripts/tool envoy-gateway >/dev/null
	go test -count=1 -timeout 30m -tags slow -run TestSlow -v ./internal/test/deploy

FUZZTIME ?= 30s

# Go fuzzes one target at a time.
fuzz:
	@grep -ro --exclude-dir='.?*' --include=fuzz_test.go '^func Fuzz[A-Za-z0-9_]*' . | sort | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s "$${file%/*}" || exit; \
	done

SOAK ?= 15m
SEED ?= 1

# One set of faults after another for that long, with a watch on goroutines and memory.
soak:
	go test -count=1 -timeout 0 $(if $(RACE),-race) -run TestSoak -v ./internal/test/chaos -soak $(SOAK) -seeds $(SEED) $(modules)

generate:
	buf=$$(scripts/tool buf) && "$$buf" generate

lint: lint-js
	go vet -tags keda,shops,slow ./...
	buf=$$(scripts/tool buf) && "$$buf" lint && fresh=$$(mktemp -d) && "$$buf" generate --output "$$fresh" && \
		diff -r "$$fresh/internal/gen" internal/gen && rm -r "$$fresh"
	lint=$$(scripts/tool golangci-lint) && "$$lint" run ./...

# The scripts that run in a visitor's browser, and the console's.
lint-js:
	eslint=$$(scripts/tool eslint) && "$$eslint" --config scripts/js/eslint.config.cjs --max-warnings 0 internal/page/*.js internal/page/client/*.js internal/app/admin/console
	tsc=$$(scripts/tool tsc) && "$$tsc" --project scripts/js && "$$tsc" --project scripts/js/tsconfig.console.json
	fresh=$$(mktemp -d) && $(call client-types,"$$fresh") && diff internal/page/client.d.ts "$$fresh/client.d.ts" && rm -r "$$fresh"

# client.d.ts is made from the JSDoc of those files in internal/page/client whose exports an app sees.
# sed cuts off the JSDoc that tsc repeats after the types. Run this when lint-js finds that they differ.
client-types = tsc=$$(scripts/tool tsc) && each=$$(mktemp -d) && "$$tsc" --project scripts/js/tsconfig.types.json --outDir "$$each" && \
	(cd "$$each" && sed '/^\/\*\*/,$$d' types.d.ts && cat error.d.ts room.d.ts) | grep -vE '^import |@import |^export \{\};' > $(1)/client.d.ts && rm -r "$$each"
client-types:
	$(call client-types,internal/page)

FIRST_RELEASE := 74709d4

# The suite accepting compares the sidecar with this build of it.
bin/extproc-first:
	source=$$(mktemp -d) && git archive $(FIRST_RELEASE) | tar -x -C "$$source" && go -C "$$source" build -o $(abspath $@) ./cmd/extproc && rm -r "$$source"

bench: build module bin/extproc-first
	go build -o bin/bench ./bench
	envoy=$$(scripts/tool envoy) && bin/bench --envoy "$$envoy" --redis "$$(scripts/tool redis-server)" \
		--ratelimit "$$(scripts/tool ratelimit)" --kafka "$$(scripts/tool kafka)" --sidecar bin/extproc --released bin/extproc-first $(ARGS)

# The command is not echoed, since ARGS may hold a secret. A --url needs no Envoy.
rehearse: build
	go build -o bin/rehearse ./cmd/rehearse
	@$(if $(findstring --url,$(ARGS)),,envoy=$$(scripts/tool envoy) &&) exec bin/rehearse --envoy "$$envoy" $(ARGS)

VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist

RELEASE_FLAGS = -trimpath -ldflags '-s -w -X main.release=$(VERSION)'

# An archive for each platform, and their checksums. It has the static binaries, and for Linux the module.
release:
	@for arch in $(patsubst linux/%,%,$(filter linux/%,$(PLATFORMS))); do scripts/build-module $$arch || exit; done
	set -e; for platform in $(PLATFORMS); do \
		name=seawall-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build $(RELEASE_FLAGS) -o $(DIST)/$$name/ ./cmd/extproc ./cmd/rehearse; \
		if [ $${platform%/*} = linux ]; then scripts/build-module $${platform#*/} $(DIST)/$$name $(RELEASE_FLAGS); fi; \
		tar -c LICENSE README.md CHANGELOG.md CONTRIBUTING.md docs charts envoy/examples $$(git ls-files examples) | tar -x -C $(DIST)/$$name; \
		tar -C $(DIST) -czf $(DIST)/$$name.tar.gz $$name; \
		rm -r $(DIST)/$$name; \
	done
	cd $(DIST) && sha256sum seawall-$(VERSION)-*.tar.gz >SHA256SUMS
