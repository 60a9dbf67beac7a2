package browser

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"seawall/internal/config"
	"seawall/internal/test/rig"
)

// chromiumCommand returns the command of ChromeDriver, and the capabilities with
// which it starts Chromium.
func chromiumCommand(t testing.TB, opts Options, profile string, address config.Address) (*exec.Cmd, object) {
	t.Helper()
	args := []string{
		"--headless", "--disable-gpu", "--hide-scrollbars", "--user-data-dir=" + profile,
		"--remote-debugging-pipe", // Chromium exits when the driver's end of it closes
		"--host-resolver-rules=MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--no-proxy-server", "--disable-quic", "--disable-background-networking", "--disable-component-update",
		"--ignore-certificate-errors", "--accept-lang=" + opts.Languages,
		// Each of these costs a process for every window.
		"--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium refuses to run as root with its sandbox
	}
	if opts.Dark {
		args = append(args, "--force-dark-mode")
	}
	const block = 2
	preferences := object{}
	if opts.NoScripts {
		preferences["profile.default_content_setting_values.javascript"] = block
	}
	if opts.NoCookies {
		preferences["profile.default_content_setting_values.cookies"] = block
	}
	_, port, _ := net.SplitHostPort(address.Address)
	return exec.Command(rig.Tool(t, "chromedriver"), "--port="+port),
		object{"goog:chromeOptions": object{"binary": rig.Tool(t, "chromium"), "args": args, "prefs": preferences}}
}
