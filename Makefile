.PHONY: build demo test lint bench

build:
	go build -o bin/extproc ./cmd/extproc

demo: build
	@envoy=$$(scripts/tool envoy) && exec bin/extproc demo --envoy "$$envoy" $(ARGS)

# RACE=1 runs the tests, and the sidecar that they start, under the race detector.
test:
	@for tool in envoy envoy-oldest ratelimit redis-server chromium; do scripts/tool $$tool >/dev/null || exit; done
	go test -count=1 -timeout 15m $(if $(RACE),-race) ./...

lint:
	go vet ./...
	lint=$$(scripts/tool golangci-lint) && "$$lint" run ./...

bench: build
	go build -o bin/bench ./bench
	envoy=$$(scripts/tool envoy) && bin/bench --envoy "$$envoy" --redis "$$(scripts/tool redis-server)" \
		--ratelimit "$$(scripts/tool ratelimit)" --sidecar bin/extproc $(ARGS)
