package rig

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"seawall/internal/app/proc"
	"seawall/internal/config"
)

// Options describe a stack. All are optional.
type Options struct {
	// Config is the file, without its listen section. A keys.json lies beside it.
	// $ENVOY in it stands for the address of the stack's Envoy.
	Config string
	// Listen is more of the listen section.
	Listen string
	// Files are written beside the configuration.
	Files map[string]string

	Handler http.HandlerFunc
	// Origin is used in place of a new one, so that replicas can share it.
	Origin *Origin

	// HTTPS makes Envoy end TLS, with a certificate that the stack's Client trusts.
	HTTPS bool

	Envoy      string // a name that Tool knows; the default is "envoy"
	EnvoyFlags []string
	Workers    int // Envoy's; the default is one
	// EditEnvoy changes the bootstrap, to stage an operator's own settings.
	EditEnvoy  func(bootstrap string) string
	ServeFlags []string
	UnixSocket bool
}

// A Stack is one Envoy with its sidecar, in front of an origin.
type Stack struct {
	Client
	AdminPort
	Origin  *Origin
	Sidecar *proc.Process
	Envoy   *proc.Process
	Dir     string
	File    string // the configuration's path
	GRPC    config.Address
	Scaler  config.Address

	t    testing.TB
	opts Options
}

// Start runs a stack until the test ends. If the test fails, it prints the logs.
func Start(t testing.TB, opts Options) *Stack {
	t.Helper()
	envoyPath := Tool(t, cmp.Or(opts.Envoy, "envoy"))
	dir, err := os.MkdirTemp("", "rig") // short enough to hold a Unix socket
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &Stack{
		t: t, opts: opts, Origin: opts.Origin, Dir: dir, File: filepath.Join(dir, "seawall.yaml"),
		GRPC: FreeAddress(t), AdminPort: AdminPort{t, FreeAddress(t)}, Scaler: FreeAddress(t),
	}
	listen := FreeAddress(t)
	s.Client = Client{t: t, Address: listen.Address}
	if opts.UnixSocket {
		s.GRPC = config.Address{Network: "unix", Address: filepath.Join(dir, "grpc.sock")}
	}
	if s.Origin == nil {
		s.Origin = StartOrigin(t, opts.Handler)
	}
	if _, given := opts.Files["keys.json"]; !given {
		s.Write("keys.json", Extproc(t, "keygen"))
	}
	for name, text := range opts.Files {
		s.Write(name, text)
	}
	s.Configure(opts.Config)
	if !UsesModule(t) {
		s.StartSidecar()
	}

	args := []string{"envoy-config", "--config", s.File, "--listen", listen.String(), "--upstream", s.Origin.Address().String()}
	if opts.HTTPS {
		cert := NewCertificate(t)
		s.Write("edge.pem", cert.PEM)
		s.Write("edge.key", cert.KeyPEM)
		s.tls = &tls.Config{RootCAs: cert.TLS.RootCAs, ServerName: "127.0.0.1"}
		args = append(args, "--tls-cert", filepath.Join(dir, "edge.pem"), "--tls-key", filepath.Join(dir, "edge.key"))
	}
	if UsesExtAuthz(t) {
		// envoy-config refuses the jobs that ext_authz cannot do. The sidecar keeps them.
		s.Write("blind.yaml", s.listen()+regexp.MustCompile(`, (cache: \{.*?\}|ends_session: true)`).ReplaceAllString(strings.ReplaceAll(opts.Config, "$ENVOY", s.Address), ""))
		args = append(args, "--filter", "extauthz", "--config", filepath.Join(dir, "blind.yaml"))
	}
	args = append(args, opts.EnvoyFlags...)
	if UsesModule(t) {
		args = append(append(args, "--filter", "module", "--module", Tool(t, "module"), "--"), opts.ServeFlags...)
	}
	bootstrap := Extproc(t, args...)
	if opts.EditEnvoy != nil {
		edited := opts.EditEnvoy(bootstrap)
		if edited == bootstrap {
			t.Fatal("EditEnvoy has changed nothing in the bootstrap")
		}
		bootstrap = edited
	}
	envoy, err := proc.Envoy{Program: envoyPath, Workers: opts.Workers, Dir: dir}.Start(t.Context(), []byte(bootstrap), listen)
	Must(t, err)
	own(t, "Envoy", envoy)
	s.Envoy = envoy
	if UsesModule(t) {
		s.Sidecar = envoy
	}
	return s
}

var extAuthzTests sync.Map // their names

// UseExtAuthz makes Envoy call through ext_authz in a test, and in those under it.
func UseExtAuthz(t testing.TB) { extAuthzTests.Store(t.Name(), true) }

// UsesExtAuthz reports whether UseExtAuthz holds for a test.
func UsesExtAuthz(t testing.TB) bool { return isUnder(t, &extAuthzTests) }

// own ends a process with the test, and fails the test if the process has reported a bug of its own.
func own(t testing.TB, name string, p *proc.Process) {
	t.Cleanup(func() {
		p.Kill()
		if strings.Contains(p.Output(), "DATA RACE") {
			t.Errorf("%s has a data race", name)
		}
		if strings.Contains(p.Output(), "an event that its state does not allow") {
			t.Errorf("%s left the table of a flight's transitions", name)
		}
		if t.Failed() {
			t.Logf("%s printed:\n%.20000s", name, p.Output())
		}
	})
}

// StartSidecar starts the sidecar, again if it has been stopped.
func (s *Stack) StartSidecar() {
	s.t.Helper()
	sidecar, err := proc.StartSidecar(s.t.Context(), Tool(s.t, "extproc"), s.File, s.Admin, s.opts.ServeFlags...)
	Must(s.t, err)
	own(s.t, "the sidecar", sidecar)
	s.Sidecar = sidecar
	s.AdminGet("/readyz") // it listens before it serves
}

// Write replaces a file beside the configuration.
func (s *Stack) Write(name, text string) {
	s.t.Helper()
	WriteFile(s.t, filepath.Join(s.Dir, name), text)
}

// Configure replaces the configuration, and keeps the addresses.
func (s *Stack) Configure(text string) {
	s.t.Helper()
	WriteFile(s.t, s.File, s.listen()+strings.ReplaceAll(text, "$ENVOY", s.Address))
}

func (s *Stack) listen() string {
	return fmt.Sprintf("listen: {grpc: %q, admin: %q, scaler: %q, %s}\n", s.GRPC, s.Admin, s.Scaler, s.opts.Listen)
}

// Reloading makes a change, and waits until the sidecar has counted a reload
// with the given result.
func (s *Stack) Reloading(result string, change func()) {
	s.t.Helper()
	series := fmt.Sprintf(`seawall_config_reloads_total{result=%q}`, result)
	before := s.Metric(series)
	change()
	s.AwaitMetric(series, before+1)
}

// Pass returns a token from `extproc token`.
func (s *Stack) Pass(room, visitor string) string {
	s.t.Helper()
	return Extproc(s.t, "token", "--config", s.File, "--room", room, "--visitor", visitor, "--ttl", "10m")
}
