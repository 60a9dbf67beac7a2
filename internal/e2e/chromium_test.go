package e2e

import (
	"context"
	"flag"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"seawall/internal/rig"
)

var screenshots = flag.String("screenshots", "", "a folder to keep the browser tests' screenshots in")

// A tab is one page of a real Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openChromium starts a browser with an empty profile, and these preferences.
// It finds every name under .example on loopback, and can resolve no other.
func openChromium(t *testing.T, preferences string) tab {
	t.Helper()
	// Not t.TempDir: Chromium's helpers may still write there when it has exited.
	profile, err := os.MkdirTemp("", "chromium")
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	rig.WriteFile(t, filepath.Join(profile, "Default", "Preferences"), "{"+preferences+"}")

	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(rig.Tool(t, "chromium")), chromedp.UserDataDir(profile), chromedp.StartTimeout(time.Minute), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	return tab{t, ctx}.another()
}

// another opens a tab that shares this one's cookies.
func (b tab) another(options ...chromedp.ContextOption) tab {
	b.t.Helper()
	ctx, cancel := chromedp.NewContext(b.ctx, options...)
	b.t.Cleanup(cancel)
	return tab{b.t, ctx}.do(chromedp.EmulateViewport(390, 720, chromedp.EmulateScale(2)))
}

// stranger opens a tab that shares nothing with this one.
func (b tab) stranger() tab { return b.another(chromedp.WithNewBrowserContext()) }

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) tab {
	b.t.Helper()
	rig.Must(b.t, chromedp.Do(b.ctx, steps...))
	return b
}

func (b tab) click(selector string) tab {
	b.t.Helper()
	b.eval("document.querySelector('" + selector + "').click()")
	return b
}

func (b tab) visit(url string) tab {
	b.t.Helper()
	return b.do(chromedp.Navigate(url))
}

func (b tab) prefer(scheme, languages string) tab {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	rig.Must(b.t, err)
	_, err = chromedp.Call(b.ctx, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: "Chromium", AcceptLanguage: languages})
	rig.Must(b.t, err)
	return b
}

// eval returns the value of an expression, as text.
func (b tab) eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	rig.Must(b.t, err)
	return text
}

// shows waits until all of these texts are visible, on whichever page has loaded by then.
func (b tab) shows(texts ...string) tab {
	b.t.Helper()
	for _, text := range texts {
		for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
			visible, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText.replace(/\s+/g, " ")`))
			if strings.Contains(visible, text) {
				break
			}
			if time.Since(began) > 30*time.Second {
				b.t.Fatalf("want %q on the page, got %q (error: %v)", text, visible, err)
			}
		}
	}
	return b
}

func (b tab) screenshot(name string) {
	b.t.Helper()
	if *screenshots != "" {
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		rig.Must(b.t, err)
		rig.WriteFile(b.t, filepath.Join(*screenshots, name+".png"), string(png))
	}
}

// site returns the origin of a host that a listener on loopback serves.
func site(host, address string) string {
	_, port, _ := net.SplitHostPort(address)
	return "http://" + host + ":" + port
}
