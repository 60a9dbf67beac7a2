package main

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"seawall/envoy"
	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/internal/proc"
)

// bodyBytes is the size of the origin's answer, unless ?size= asks for another.
// ?delay= makes the origin slow.
const bodyBytes = 1 << 10

//go:embed bare.yaml
var bareBootstrap string

// A lab owns the processes and files of one suite, and their origin.
type lab struct {
	options
	dir       string
	ports     proc.Ports
	processes []*proc.Process

	origin   *http.Server
	upstream config.Address
	fetches  atomic.Int64
}

func newLab(ctx context.Context, opts options) (*lab, error) {
	dir, err := os.MkdirTemp("", "seawall-bench-")
	if err != nil {
		return nil, err
	}
	l := &lab{options: opts, dir: dir}
	keys, err := keyring.Generate("HS256")
	listener, listenErr := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err := errors.Join(err, listenErr, os.WriteFile(filepath.Join(dir, "keys.json"), keys, 0o600),
		os.WriteFile(filepath.Join(dir, "admin.token"), []byte(rand.Text()), 0o600)); err != nil {
		return nil, err
	}
	body := bytes.Repeat([]byte("x"), 1<<20)
	l.upstream = config.Address{Network: "tcp", Address: listener.Addr().String()}
	l.origin = &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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
	})}
	go l.origin.Serve(listener) //nolint:errcheck // it returns only when closed
	return l, nil
}

func (l *lab) close() {
	l.stopAll()
	_ = l.origin.Close()
	_ = os.RemoveAll(l.dir)
}

func (l *lab) stopAll() {
	for _, p := range slices.Backward(l.processes) {
		p.Kill()
	}
	l.processes = nil
}

func (l *lab) keep(p *proc.Process, err error) (*proc.Process, error) {
	if err == nil {
		l.processes = append(l.processes, p)
	}
	return p, err
}

// An edge is an Envoy, and the service that it calls, if any.
type edge struct {
	address        string
	envoy, service *proc.Process
	redis          *store // if the service uses one
	file           *config.File
	path           string // of the file
}

// configure writes a Seawall file on fresh ports, and loads it.
func (l *lab) configure(text string) (path string, file *config.File, err error) {
	grpc, err1 := l.ports.Next()
	admin, err2 := l.ports.Next()
	path = filepath.Join(l.dir, port(grpc)+".yaml")
	text = fmt.Sprintf("listen: {grpc: %q, admin: %q}\nkeys_file: keys.json\n%s", grpc, admin, text)
	if err := errors.Join(err1, err2, os.WriteFile(path, []byte(text), 0o600)); err != nil {
		return "", nil, err
	}
	file, err = config.Load(path)
	return path, file, err
}

// seawall starts the sidecar behind its own Envoy. That Envoy trusts one hop, so
// a request can name its client in X-Forwarded-For.
func (l *lab) seawall(ctx context.Context, text string) (*edge, error) {
	return l.seawallBehind(ctx, envoy.Options{}, text)
}

// seawallBehind is seawall with more options for Envoy.
func (l *lab) seawallBehind(ctx context.Context, opts envoy.Options, text string) (*edge, error) {
	path, file, err := l.configure(text)
	if err != nil {
		return nil, err
	}
	return l.behindEnvoy(ctx, opts, &edge{file: file, path: path}, exec.Command(l.sidecar, "serve", "--config", path, "--pprof"))
}

// floor starts the floor behind the Envoy that Seawall would have.
func (l *lab) floor(ctx context.Context) (*edge, error) {
	_, file, err := l.configure("")
	self, selfErr := os.Executable()
	if err := errors.Join(err, selfErr); err != nil {
		return nil, err
	}
	return l.behindEnvoy(ctx, envoy.Options{}, &edge{file: file}, exec.Command(self, "--floor", file.Listen.GRPC.Address))
}

func (l *lab) behindEnvoy(ctx context.Context, opts envoy.Options, e *edge, cmd *exec.Cmd) (_ *edge, err error) {
	if e.service, err = l.keep(proc.Start(ctx, cmd, e.file.Listen.GRPC)); err != nil {
		return nil, err
	}
	return l.startEnvoy(ctx, e, func(listen config.Address) ([]byte, error) {
		opts.Listen, opts.Upstream, opts.TrustedHops = listen, l.upstream, 1
		return envoy.Bootstrap(e.file, opts)
	})
}

// bare starts an Envoy that only proxies.
func (l *lab) bare(ctx context.Context) (*edge, error) {
	return l.fixedEnvoy(ctx, new(edge), bareBootstrap, config.Address{})
}

// fixedEnvoy starts an Envoy from a bootstrap that lacks only its ports.
func (l *lab) fixedEnvoy(ctx context.Context, e *edge, bootstrap string, service config.Address) (*edge, error) {
	return l.startEnvoy(ctx, e, func(listen config.Address) ([]byte, error) {
		return []byte(strings.NewReplacer("$LISTEN", port(listen), "$ORIGIN", port(l.upstream), "$SERVICE", port(service)).Replace(bootstrap)), nil
	})
}

func (l *lab) startEnvoy(ctx context.Context, e *edge, bootstrapFor func(listen config.Address) ([]byte, error)) (*edge, error) {
	listen, err := l.ports.Next()
	if err != nil {
		return nil, err
	}
	bootstrap, err := bootstrapFor(listen)
	if err != nil {
		return nil, err
	}
	e.address = listen.Address
	e.envoy, err = l.keep(proc.StartEnvoy(ctx, l.envoy, bootstrap, listen))
	return e, err
}

func port(a config.Address) string {
	return a.Address[strings.LastIndex(a.Address, ":")+1:]
}
