package browser

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"seawall/internal/config"
	"seawall/internal/test/rig"
)

// firefoxCommand writes a profile, and returns the command of Firefox and the
// capabilities of its session. Firefox speaks WebDriver BiDi without a driver, and
// turns off its updates and telemetry when it does.
func firefoxCommand(t testing.TB, opts Options, profile string, address config.Address) (*exec.Cmd, object) {
	t.Helper()
	// Firefox has no resolver rules by name, so all names but ours go to a proxy that refuses.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	proxyPort := proxy.Listener.Addr().(*net.TCPAddr).Port

	const manualProxy, dark, light, rejectAllCookies, noDNSOverHTTPS = 1, 0, 1, 2, 5
	preferences := object{
		"network.dns.forceResolve":       "127.0.0.1",
		"network.dns.native_https_query": false,
		"network.trr.mode":               noDNSOverHTTPS,
		"network.proxy.type":             manualProxy,
		"network.proxy.http":             "127.0.0.1",
		"network.proxy.http_port":        proxyPort,
		"network.proxy.ssl":              "127.0.0.1",
		"network.proxy.ssl_port":         proxyPort,
		"network.proxy.no_proxies_on":    ".example",
		"network.proxy.allow_bypass":     false,
		"network.proxy.failover_direct":  false,

		"app.shield.optoutstudies.enabled": false,
		"dom.ipc.processPrelaunch.enabled": false, // spare processes only cost start-up time

		"dom.confirm_repost.testing.always_accept": true, // a reload sends a form again, as if the visitor had agreed

		"intl.accept_languages":                            opts.Languages,
		"javascript.enabled":                               !opts.NoScripts,
		"layout.css.prefers-color-scheme.content-override": light,
	}
	if opts.Dark {
		preferences["layout.css.prefers-color-scheme.content-override"] = dark
	}
	if opts.NoCookies {
		preferences["network.cookie.cookieBehavior"] = rejectAllCookies
	}
	var file strings.Builder
	for name, value := range preferences {
		fmt.Fprintf(&file, "user_pref(%q, %#v);\n", name, value)
	}
	rig.WriteFile(t, filepath.Join(profile, "user.js"), file.String())

	_, port, _ := net.SplitHostPort(address.Address)
	return exec.Command(rig.Tool(t, "firefox"), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", port),
		object{"acceptInsecureCerts": true}
}
