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
	"syscall"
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

	// FrontEnd is for a stack that must differ from its test's, as in a mixed fleet.
	FrontEnd FrontEnd
	// StagesPanic says that the test makes the module panic, or its Envoy crash.
	StagesPanic bool

	// Envoy is a name that Tool knows. The default is "envoy". With the module, "envoy-oldest" is the oldest for that.
	Envoy      string
	EnvoyFlags []string
	EnvoyArgs  []string // of Envoy itself, where EnvoyFlags are those of envoy-config
	Workers    int      // Envoy's; the default is one
	// EditEnvoy changes the bootstrap, to stage an operator's own settings.
	EditEnvoy  func(bootstrap string) string
	ServeFlags []string
	UnixSocket bool
}

// A Stack is one Envoy with its sidecar or its module, in front of an origin.
type Stack struct {
	Client
	AdminPort
	Origin *Origin
	// Sidecar is the process that runs Seawall. With the module, that is Envoy.
	Sidecar *proc.Process
	Envoy   *proc.Process
	Dir     string
	File    string // the configuration's path
	GRPC    config.Address
	Scaler  config.Address

	t         testing.TB
	opts      Options
	bootstrap string
}

// Start runs a stack until the test ends. If the test fails, it prints the logs.
func Start(t testing.TB, opts Options) *Stack {
	t.Helper()
	opts = opts.withFrontEnd(t)
	opts.Envoy = cmp.Or(opts.Envoy, "envoy")
	Tool(t, opts.Envoy)                 // which skips a short test before anything has started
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
	if !s.InModule() {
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
	if s.InModule() {
		args = append(append(args, "--filter", "module", "--module", Tool(t, "module"), "--"), opts.ServeFlags...)
	}
	s.bootstrap = Extproc(t, args...)
	if opts.EditEnvoy != nil {
		edited := opts.EditEnvoy(s.bootstrap)
		if edited == s.bootstrap {
			t.Fatal("EditEnvoy has changed nothing in the bootstrap")
		}
		s.bootstrap = edited
	}
	s.startEnvoy()
	return s
}

func (s *Stack) startEnvoy() {
	s.t.Helper()
	envoy, err := proc.Envoy{Program: Tool(s.t, s.opts.Envoy), Workers: s.opts.Workers, Dir: s.Dir, Args: s.opts.EnvoyArgs}.
		Start(s.t.Context(), []byte(s.bootstrap), config.Address{Network: "tcp", Address: s.Address})
	Must(s.t, err)
	own(s.t, "Envoy", envoy)
	s.Envoy = envoy
	if s.InModule() {
		s.Sidecar = envoy
		s.t.Cleanup(func() { s.checkModule(envoy) })
	}
}

var extAuthzTests sync.Map // their names

// UseExtAuthz makes Envoy call through ext_authz in a test, and in those under it.
func UseExtAuthz(t testing.TB) {
	t.Helper()
	SidecarOnly(t, "ext_authz")
	extAuthzTests.Store(t.Name(), true)
}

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

// StartSidecar starts the sidecar, again if it has been stopped. With the module, it starts
// Envoy again, on the same bootstrap.
func (s *Stack) StartSidecar() {
	s.t.Helper()
	if s.InModule() {
		s.bootstrap = strings.ReplaceAll(s.bootstrap, filepath.Join(s.Dir, "seawall.yaml"), s.File) // A test may have named another file.
		s.startEnvoy()
		return
	}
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

// RequestReload has the file read again, although it says nothing new. The module takes no signal,
// so for that the file gains an empty line.
func (s *Stack) RequestReload() {
	s.t.Helper()
	if !s.InModule() {
		s.Sidecar.Signal(syscall.SIGHUP)
		return
	}
	text, err := os.ReadFile(s.File)
	Must(s.t, err)
	WriteFile(s.t, s.File, string(text)+"\n")
}

// Pass returns a token from `extproc token`.
func (s *Stack) Pass(room, visitor string) string {
	s.t.Helper()
	return Extproc(s.t, "token", "--config", s.File, "--room", room, "--visitor", visitor, "--ttl", "10m")
}
