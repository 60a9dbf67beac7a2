.PHONY: build demo test lint bench

build:
	go build -o bin/extproc ./cmd/extproc

demo: build
	@envoy=$$(scripts/tool envoy) && exec bin/extproc demo --envoy "$$envoy" $(ARGS)

# RACE=1 runs the tests, and the sidecar that they start, under the race detector.
test:
	@scripts/tool envoy >/dev/null && scripts/tool envoy-oldest >/dev/null
	go test -count=1 -timeout 15m $(if $(RACE),-race) ./...

lint:
	go vet ./...
	lint=$$(scripts/tool golangci-lint) && "$$lint" run ./...

bench: build
	go build -o bin/bench ./bench
	envoy=$$(scripts/tool envoy) && bin/bench --envoy "$$envoy" --sidecar bin/extproc $(ARGS)
