package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"seawall/internal/app/proc"
	"seawall/internal/config"
)

// HotRestartArgs returns the Options.EnvoyArgs of a stack that can be hot restarted.
func HotRestartArgs(t testing.TB) []string {
	_, id, err := net.SplitHostPort(FreeAddress(t).Address) // No other test has this number.
	Must(t, err)
	t.Cleanup(func() { _ = os.Remove("/dev/shm/envoy_shared_memory_" + id + "0") }) // Envoy leaves it behind.
	return []string{"--base-id", id}
}

// Bootstrap returns what the stack's Envoy was started on.
func (s *Stack) Bootstrap() string { return s.bootstrap }

// EnvoyCommand returns the command for another Envoy like the stack's.
func (s *Stack) EnvoyCommand(bootstrap string, args ...string) *exec.Cmd {
	path := filepath.Join(s.t.TempDir(), "envoy.yaml")
	WriteFile(s.t, path, bootstrap)
	return proc.Envoy{Program: Tool(s.t, s.opts.Envoy), Workers: s.opts.Workers, Dir: s.Dir, Args: slices.Concat(s.opts.EnvoyArgs, args)}.Command(path)
}

// RunEnvoy runs such a command until the test ends. It returns once any process listens at the stack's address.
func (s *Stack) RunEnvoy(cmd *exec.Cmd) *proc.Process {
	s.t.Helper()
	envoy, err := proc.Start(s.t.Context(), cmd, config.Address{Network: "tcp", Address: s.Address})
	Must(s.t, err)
	own(s.t, "a later Envoy", envoy)
	s.t.Cleanup(func() { s.checkModule(envoy) })
	return envoy
}

// StartSuccessor begins a hot restart of s.Envoy, and does not wait for it.
func (s *Stack) StartSuccessor(bootstrap string, epoch int) *proc.Process {
	s.t.Helper()
	s.t.Cleanup(s.Envoy.Kill) // Once it has handed over its admin port, it cannot be asked for its streams.
	return s.RunEnvoy(s.EnvoyCommand(bootstrap, "--restart-epoch", strconv.Itoa(epoch)))
}

// AwaitOutput waits until a process has printed some text.
func AwaitOutput(t testing.TB, p *proc.Process, text string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("a process prints %q", text), func() bool { return strings.Contains(p.Output(), text) })
}

// ModuleThatPanics builds a library in which a method of filter.Exchange panics for a request
// whose Panic header names it. The sources stay as they are.
func ModuleThatPanics(t testing.TB, methods ...string) (path string) {
	t.Helper()
	Tool(t, "envoy") // which skips a short test
	dir, replaced := t.TempDir(), map[string]string{}
	opening := regexp.MustCompile(`(?m)^func \(x \*Exchange\) (` + strings.Join(methods, "|") + `)\(.*\{$`)
	sources, err := filepath.Glob(filepath.Join(root(), "filter", "*.go"))
	Must(t, err)
	found := 0
	for _, source := range sources {
		text, err := os.ReadFile(source)
		Must(t, err)
		if n := len(opening.FindAll(text, -1)); n > 0 {
			found, replaced[source] = found+n, filepath.Join(dir, filepath.Base(source))
			WriteFile(t, replaced[source], opening.ReplaceAllString(string(text), `$0 if x.req.Header.Get("panic") == "$1" { panic("staged") }`))
		}
	}
	if found != len(methods) {
		t.Fatalf("found %d of the methods %q", found, methods)
	}
	overlay, marshalErr := json.Marshal(map[string]any{"Replace": replaced})
	WriteFile(t, filepath.Join(dir, "overlay.json"), string(overlay))
	path = filepath.Join(dir, "libseawall.so")
	cmd := exec.Command("go", "build", "-buildmode=c-shared", "-overlay", filepath.Join(dir, "overlay.json"), "-o", path, "./cmd/libseawall")
	cmd.Dir = root()
	_, err = Output(cmd)
	Must(t, cmp.Or(marshalErr, err))
	return path
}
