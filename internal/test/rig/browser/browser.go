// Package browser drives a real Chromium or Firefox for tests, through WebDriver BiDi.
//
// A browser finds every name under .example on loopback, and reaches no other name.
// It accepts any certificate. A step that fails ends the test.
package browser

import (
	"cmp"
	"os"
	"sync"
	"testing"

	"seawall/internal/app/proc"
	"seawall/internal/test/rig"
)

// An Engine is a make of browser.
type Engine string

// The engines that the tests run.
const (
	Chromium Engine = "chromium"
	Firefox  Engine = "firefox"
)

// Options are a visitor's settings. The zero value is a light, English desktop browser.
type Options struct {
	NoScripts bool
	NoCookies bool
	Dark      bool
	Phone     bool   // 390 by 720 CSS pixels, in place of 1200 by 900
	Languages string // in order of preference, such as "ko-KR,ko"
	TimeZone  string // such as "Asia/Tokyo"; the default is UTC
}

// Both runs a subtest for each engine. They run in turn, since a browser takes all
// the CPU there is.
func Both(t *testing.T, test func(t *testing.T, engine Engine)) {
	t.Helper()
	for _, engine := range []Engine{Chromium, Firefox} {
		t.Run(string(engine), func(t *testing.T) { test(t, engine) })
	}
}

// Each is Both under make test-browsers, which sets SEAWALL_TEST_BROWSERS. Otherwise it runs
// Chromium alone, since CI has no time to run every test twice.
func Each(t *testing.T, test func(t *testing.T, engine Engine)) {
	t.Helper()
	if os.Getenv("SEAWALL_TEST_BROWSERS") != "" {
		Both(t, test)
		return
	}
	t.Run(string(Chromium), func(t *testing.T) { test(t, Chromium) })
}

// SideBySide is Both with its subtests at once. That saves time in a test that mostly waits for its
// page's next poll. It does not suit one that needs a step to be quick, or whose subtests share state.
func SideBySide(t *testing.T, test func(t *testing.T, engine Engine)) {
	t.Helper()
	var engines sync.WaitGroup
	for _, engine := range []Engine{Chromium, Firefox} {
		engines.Go(func() { t.Run(string(engine), func(t *testing.T) { test(t, engine) }) })
	}
	engines.Wait()
}

// An instance is one running browser.
type instance struct {
	*session
	t      testing.TB
	engine Engine
	opts   Options
}

// Open starts a browser with an empty profile, until the test ends, and returns a
// blank tab. Tab.NewVisitor is cheaper for a further visitor with the same options.
func (e Engine) Open(t testing.TB, opts Options) *Tab {
	t.Helper()
	opts.Languages = cmp.Or(opts.Languages, "en-US,en")
	// Not t.TempDir: a browser's child processes may still write there when it has exited.
	profile, err := os.MkdirTemp("", string(e))
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })

	address, prepare := rig.FreeAddress(t), chromiumCommand
	if e == Firefox {
		prepare = firefoxCommand
	}
	cmd, capabilities := prepare(t, opts, profile, address)
	cmd.Env = append(cmd.Environ(), "HOME="+profile, "TMPDIR="+profile, "TZ="+cmp.Or(opts.TimeZone, "UTC"))
	process, err := proc.Start(t.Context(), cmd, address)
	rig.Must(t, err)
	t.Cleanup(func() {
		process.KillGroup()
		if t.Failed() {
			t.Logf("%s printed:\n%.2000s", e, process.Output())
		}
	})

	b := &instance{t: t, engine: e, opts: opts}
	// Firefox listens a moment before it accepts a session.
	rig.Eventually(t, "the browser accepts a session", func() bool {
		b.session, err = connect(address.Address)
		return err == nil
	})
	t.Cleanup(func() { _ = b.conn.CloseNow() })
	b.must("session.new", object{"capabilities": object{"alwaysMatch": capabilities}}, nil)
	return b.newTab("default")
}

func (b *instance) must(method string, params object, result any) {
	b.t.Helper()
	rig.Must(b.t, b.call(method, params, result))
}

// newTab opens a tab in a window of its own, so that every tab is visible and takes input.
func (b *instance) newTab(visitor string) *Tab {
	b.t.Helper()
	var created struct{ Context string }
	b.must("browsingContext.create", object{"type": "window", "userContext": visitor}, &created)
	viewport := object{"context": created.Context, "viewport": object{"width": 1200, "height": 900}}
	if b.opts.Phone {
		viewport["viewport"], viewport["devicePixelRatio"] = object{"width": 390, "height": 720}, 2
	}
	b.must("browsingContext.setViewport", viewport, nil)
	return &Tab{browser: b, t: b.t, visitor: visitor, id: created.Context}
}
