package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"seawall/envoy"
	"seawall/internal/app/proc"
	"seawall/internal/config"
)

// bodyBytes is the size of the origin's answer, unless ?size= asks for another.
// ?delay= makes the origin slow.
const bodyBytes = 1 << 10

//go:embed bare.yaml
var bareBootstrap string

// A lab is the stack of one suite, with an origin that counts its requests.
type lab struct {
	options
	*proc.Stack
	fetches atomic.Int64
	// wholePath says that a race compares the CPU of all processes alone, since a module has none of its own.
	wholePath bool
}

func newLab(ctx context.Context, opts options) (*lab, error) {
	stack, err := proc.NewStack(opts.envoy, opts.sidecar)
	if err != nil {
		return nil, err
	}
	l := &lab{options: opts, Stack: stack}
	if err := l.StartOrigin(ctx, l.origin()); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *lab) origin() http.HandlerFunc {
	body := bytes.Repeat([]byte("x"), 1<<20)
	return func(w http.ResponseWriter, r *http.Request) {
		l.fetches.Add(1)
		size, err := strconv.Atoi(r.URL.Query().Get("size"))
		if err != nil {
			size = bodyBytes
		}
		if delay, err := time.ParseDuration(r.URL.Query().Get("delay")); err == nil {
			time.Sleep(delay)
		}
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Content-Length", strconv.Itoa(size))
		_, _ = w.Write(body[:size])
	}
}

// An edge is an Envoy, and the service that it calls, if any.
type edge struct {
	address        string
	envoy, service *proc.Process
	redis          *redisServer // if the service uses one
	file           *config.File
	path           string // of the file
}

const keysLine = "keys_file: keys.json\n"

// seawall starts the sidecar behind its own Envoy. That Envoy trusts one hop, so
// a request can name its client in X-Forwarded-For.
func (l *lab) seawall(ctx context.Context, text string) (*edge, error) {
	return l.seawallBehind(ctx, envoy.Options{}, text)
}

// seawallBehind is seawall with more options for Envoy.
func (l *lab) seawallBehind(ctx context.Context, opts envoy.Options, text string) (*edge, error) {
	opts.TrustedHops = 1
	e, err := l.StartEdge(ctx, keysLine+text, opts, "--pprof")
	if err != nil {
		return nil, err
	}
	return &edge{address: e.Address.Address, envoy: e.Envoy, service: e.Sidecar, file: e.File, path: e.Path}, nil
}

// startSidecar returns an edge that has yet to be given its Envoy.
func (l *lab) startSidecar(ctx context.Context, text string) (*edge, error) {
	e, err := l.StartSidecar(ctx, keysLine+text, "--pprof")
	if err != nil {
		return nil, err
	}
	return &edge{service: e.Sidecar, file: e.File, path: e.Path}, nil
}

// floor starts the floor behind the Envoy that Seawall would have.
func (l *lab) floor(ctx context.Context) (*edge, error) {
	configured, err := l.Configure("")
	self, selfErr := os.Executable()
	if err := errors.Join(err, selfErr); err != nil {
		return nil, err
	}
	file := configured.File
	floor, err := l.Keep(proc.Start(ctx, exec.Command(self, "--floor", file.Listen.GRPC.Address), file.Listen.GRPC))
	if err != nil {
		return nil, err
	}
	return l.startEnvoy(ctx, &edge{service: floor, file: file}, func(listen config.Address) ([]byte, error) {
		return envoy.Bootstrap(file, envoy.Options{Listen: listen, Upstream: l.Origin, TrustedHops: 1})
	})
}

// bare starts an Envoy that only proxies.
func (l *lab) bare(ctx context.Context) (*edge, error) {
	return l.fixedEnvoy(ctx, new(edge), bareBootstrap, config.Address{})
}

// fixedEnvoy starts an Envoy from a bootstrap that lacks only its ports.
func (l *lab) fixedEnvoy(ctx context.Context, e *edge, bootstrap string, service config.Address) (*edge, error) {
	return l.startEnvoy(ctx, e, func(listen config.Address) ([]byte, error) {
		return []byte(strings.NewReplacer("$LISTEN", port(listen), "$ORIGIN", port(l.Origin), "$SERVICE", port(service)).Replace(bootstrap)), nil
	})
}

func (l *lab) startEnvoy(ctx context.Context, e *edge, bootstrapFor func(listen config.Address) ([]byte, error)) (*edge, error) {
	listen, err := l.Ports.Next()
	if err != nil {
		return nil, err
	}
	bootstrap, err := bootstrapFor(listen)
	if err != nil {
		return nil, err
	}
	e.address = listen.Address
	e.envoy, err = l.StartEnvoy(ctx, bootstrap, listen)
	return e, err
}

func port(a config.Address) string {
	return a.Address[strings.LastIndex(a.Address, ":")+1:]
}
