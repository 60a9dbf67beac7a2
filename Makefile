.PHONY: build demo test test-keda generate lint bench

build:
	go build -o bin/extproc ./cmd/extproc

demo: build
	@envoy=$$(scripts/tool envoy) && exec bin/extproc demo --envoy "$$envoy" $(ARGS)

# RACE=1 runs the tests, and the sidecar that they start, under the race detector.
test:
	@for tool in envoy envoy-oldest ratelimit redis-server chromium prometheus etcd kube-apiserver kafka; do scripts/tool $$tool >/dev/null || exit; done
	go test -count=1 -timeout 15m $(if $(RACE),-race) ./...

# The real KEDA operator takes minutes to build, so it is apart from the rest.
test-keda:
	@scripts/tool keda >/dev/null
	go test -count=1 -tags keda -run TestKEDA -v ./internal/e2e

generate:
	buf=$$(scripts/tool buf) && "$$buf" generate

lint:
	go vet -tags keda ./...
	buf=$$(scripts/tool buf) && "$$buf" lint && fresh=$$(mktemp -d) && "$$buf" generate --output "$$fresh" && \
		diff -r "$$fresh/internal/gen" internal/gen && rm -r "$$fresh"
	lint=$$(scripts/tool golangci-lint) && "$$lint" run ./...

bench: build
	go build -o bin/bench ./bench
	envoy=$$(scripts/tool envoy) && bin/bench --envoy "$$envoy" --redis "$$(scripts/tool redis-server)" \
		--ratelimit "$$(scripts/tool ratelimit)" --kafka "$$(scripts/tool kafka)" --sidecar bin/extproc $(ARGS)
