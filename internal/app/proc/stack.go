package proc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"seawall/envoy"
	"seawall/internal/config"
	"seawall/internal/keyring"
)

// A Stack runs edges in front of an origin, all on loopback. It owns their processes, and
// a temporary folder with a new keys.json and admin.token.
type Stack struct {
	Dir   string
	Ports Ports
	// Origin is where the next edge sends its requests.
	Origin config.Address

	envoy, sidecar string
	sidecars       int
	processes      []*Process
	origins        []*http.Server
}

// An Edge is a sidecar behind its own Envoy.
type Edge struct {
	Address        config.Address // Envoy's
	Envoy, Sidecar *Process
	File           *config.File
	Path           string // of the file
}

// NewStack returns a stack that runs these two programs. It must be closed.
func NewStack(envoyProgram, sidecarProgram string) (*Stack, error) {
	keys, err := keyring.Generate("HS256")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "seawall-")
	if err != nil {
		return nil, err
	}
	s := &Stack{Dir: dir, envoy: envoyProgram, sidecar: sidecarProgram}
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "keys.json"), keys, 0o600),
		os.WriteFile(filepath.Join(dir, "admin.token"), []byte(rand.Text()), 0o600))
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// StartOrigin serves a handler from this process, as the origin of the edges that follow.
func (s *Stack) StartOrigin(ctx context.Context, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // it returns only when closed
	s.origins = append(s.origins, server)
	s.Origin = config.Address{Network: "tcp", Address: listener.Addr().String()}
	return nil
}

// StartEdge starts a sidecar, and the Envoy that envoy-config gives for its file. text is
// that file without its listen section, and $ENVOY in it stands for Envoy's address.
// Without opts.Listen, Envoy takes a free port.
func (s *Stack) StartEdge(ctx context.Context, text string, opts envoy.Options, flags ...string) (e *Edge, err error) {
	if opts.Listen.Network == "" {
		if opts.Listen, err = s.Ports.Next(); err != nil {
			return nil, err
		}
	}
	if e, err = s.StartSidecar(ctx, strings.ReplaceAll(text, "$ENVOY", opts.Listen.Dialable().Address), flags...); err != nil {
		return nil, err
	}
	opts.Upstream = s.Origin
	bootstrap, err := envoy.Bootstrap(e.File, opts)
	if err != nil {
		return nil, err
	}
	e.Address = opts.Listen.Dialable()
	e.Envoy, err = s.StartEnvoy(ctx, bootstrap, e.Address)
	return e, err
}

// Configure writes a sidecar's file with free ports, and returns an edge that has no processes.
func (s *Stack) Configure(text string) (e *Edge, err error) {
	grpc, grpcErr := s.Ports.Next()
	admin, adminErr := s.Ports.Next()
	s.sidecars++
	e = &Edge{Path: filepath.Join(s.Dir, fmt.Sprintf("seawall-%d.yaml", s.sidecars))}
	text = fmt.Sprintf("listen: {grpc: %q, admin: %q}\n%s", grpc, admin, text)
	if err := errors.Join(grpcErr, adminErr, os.WriteFile(e.Path, []byte(text), 0o600)); err != nil {
		return nil, err
	}
	e.File, err = config.Load(e.Path)
	return e, err
}

// StartSidecar returns an edge that has no Envoy.
func (s *Stack) StartSidecar(ctx context.Context, text string, flags ...string) (*Edge, error) {
	e, err := s.Configure(text)
	if err != nil {
		return nil, err
	}
	if e.Sidecar, err = s.Keep(StartSidecar(ctx, s.sidecar, e.Path, e.File.Listen.GRPC, flags...)); err != nil {
		return nil, fmt.Errorf("--sidecar: %w", err)
	}
	return e, nil
}

// StartEnvoy runs Envoy on a bootstrap that listens at addr.
func (s *Stack) StartEnvoy(ctx context.Context, bootstrap []byte, addr config.Address) (*Process, error) {
	p, err := s.Keep(Envoy{Program: s.envoy, Dir: s.Dir}.Start(ctx, bootstrap, addr))
	if err != nil {
		return nil, fmt.Errorf("--envoy: %w", err)
	}
	return p, nil
}

// Keep takes the results of starting a process, and ends that process with the others.
func (s *Stack) Keep(p *Process, err error) (*Process, error) {
	if err == nil {
		s.processes = append(s.processes, p)
	}
	return p, err
}

// KillAll ends every process, the newest first. The stack can then start others.
func (s *Stack) KillAll() {
	for _, p := range slices.Backward(s.processes) {
		p.Kill()
	}
	s.processes = nil
}

// Close ends the processes and the origins, and removes the folder.
func (s *Stack) Close() {
	s.KillAll()
	for _, server := range s.origins {
		_ = server.Close() // its listener is of no more use
	}
	_ = os.RemoveAll(s.Dir) // it is a temporary folder
}
