package e2e

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"seawall/internal/proc"
	"seawall/internal/rig"
)

func TestDemo(t *testing.T) {
	listen := rig.FreeAddress(t)
	cmd := exec.Command(rig.Tool(t, "extproc"), "demo", "--envoy", rig.Tool(t, "envoy"), "--listen", listen.Address)
	demo, err := proc.Start(t.Context(), cmd, listen)
	rig.Must(t, err)
	defer demo.Kill()
	rig.Eventually(t, "the tour is over", func() bool { return strings.Contains(demo.Output(), "Ctrl-C") })
	for _, line := range []string{
		`Coalescing .* 200 got 200, .* the shop saw 1\n`, `Cache .* 200 got 200, .* the shop saw 0\n`,
		`Limits .* got 200, \d+ got 429`, `without a token +1 got 403`, `with one +1 got 200`,
		`after 6 s +\d{3,} answered +[1-3] reached the shop`,
	} {
		if !regexp.MustCompile(line).MatchString(demo.Output()) {
			t.Errorf("the tour lacks %q:\n%s", line, demo.Output())
		}
	}

	url := "http://" + listen.Address + "/checkout"
	first := openChromium(t, "").visit(url).shows("Welcome to the checkout")
	second := first.stranger().visit(url).shows("You are in line")
	first.click("button").shows("Thank you")
	second.shows("Welcome to the checkout")
	first.click("a").shows("You are in line")

	admin := regexp.MustCompile(`http://(\S+)/metrics`).FindStringSubmatch(demo.Output())[1]
	demo.Signal(os.Interrupt)
	rig.Must(t, demo.Stop())
	for _, address := range []string{listen.Address, admin} {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			t.Errorf("something still listens at %s", address)
		}
	}
}
