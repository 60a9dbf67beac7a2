package rig

import (
	"context"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"seawall/internal/app/proc"
)

// A FrontEnd is one of the two ways to run Seawall.
type FrontEnd string

// The front ends.
const (
	Sidecar FrontEnd = "sidecar"
	Module  FrontEnd = "module"
)

// moduleVariable makes a whole run use the module: "1" on the newest Envoy, and "oldest" on the module's oldest.
const moduleVariable = "SEAWALL_TEST_MODULE"

// These hold the names of tests.
var moduleTests, oldestModuleTests sync.Map

// UseModule runs Seawall inside Envoy in a test, and in those under it.
func UseModule(t testing.TB) { moduleTests.Store(t.Name(), true) }

// UseOldestModule is UseModule on the oldest Envoy that the module supports.
func UseOldestModule(t testing.TB) {
	UseModule(t)
	oldestModuleTests.Store(t.Name(), true)
}

// UsesModule reports whether UseModule holds for a test. SEAWALL_TEST_MODULE makes it hold for all.
func UsesModule(t testing.TB) bool {
	return isUnder(t, &moduleTests) || os.Getenv(moduleVariable) != ""
}

// SidecarOnly leaves out the rest of a test that uses the module. It is only for a subject
// that does not exist there, and reason names that subject.
func SidecarOnly(t testing.TB, reason string) {
	t.Helper()
	if UsesModule(t) {
		t.Skipf("only for the sidecar: %s", reason)
	}
}

// isUnder reports whether a test, or one above it, is among some names.
func isUnder(t testing.TB, names *sync.Map) bool {
	for name := t.Name(); name != "."; name = path.Dir(name) {
		if _, ok := names.Load(name); ok {
			return true
		}
	}
	return false
}

// withFrontEnd settles a stack's front end, and gives the module its own oldest Envoy.
func (opts Options) withFrontEnd(t testing.TB) Options {
	if opts.FrontEnd == "" {
		if opts.FrontEnd = Sidecar; UsesModule(t) && !slices.Contains(opts.EnvoyFlags, "extauthz") {
			opts.FrontEnd = Module
		}
	}
	if opts.FrontEnd == Module && (opts.Envoy == "envoy-oldest" || isUnder(t, &oldestModuleTests) || os.Getenv(moduleVariable) == "oldest") {
		opts.Envoy = "envoy-oldest-for-module"
		opts.EnvoyFlags = append(slices.Clone(opts.EnvoyFlags), "--envoy-version", "1.39") // the last one counts
	}
	return opts
}

// InModule reports whether the stack runs Seawall inside its Envoy.
func (s *Stack) InModule() bool { return s.opts.FrontEnd == Module }

// crash matches what Go prints of a panic or a fatal error, and Envoy of a signal or a broken assumption.
var crash = regexp.MustCompile(`panic: |fatal error: |Caught .*, suspect faulting address|assert failure|envoy bug failure`)

// checkModule is the last thing that a test does with an Envoy that has the module.
func (s *Stack) checkModule(envoy *proc.Process) {
	if !s.t.Failed() {
		s.awaitNoStreams(envoy)
	}
	if found := crash.FindString(envoy.Output()); found != "" && !s.opts.StagesPanic {
		s.t.Errorf("Envoy printed %q", strings.TrimSpace(found))
	}
}

// awaitNoStreams fails the test if the module keeps a stream after the clients have gone.
func (s *Stack) awaitNoStreams(envoy *proc.Process) {
	const series = "seawall_module_streams"
	envoy.Signal(syscall.SIGCONT)
	ctx, cancel := context.WithTimeout(context.Background(), patience) // the test's own has ended
	defer cancel()
	last := "its admin port did not answer"
	for {
		select {
		case <-envoy.Exited():
			return
		case <-ctx.Done():
			s.t.Errorf("the module should have no stream left, but %s", last)
			return
		default:
		}
		if _, page, err := s.get(ctx, "/metrics"); err == nil {
			value := valueIn(page, series)
			if value == "0" {
				return
			}
			last = series + " is " + value
		}
		time.Sleep(20 * time.Millisecond)
	}
}
