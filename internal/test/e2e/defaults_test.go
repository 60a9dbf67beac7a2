package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
	"seawall/room"
)

func degraded(reason string) string { return fmt.Sprintf("seawall_degraded{reason=%q}", reason) }

func TestALineOutlivesARestartByDefault(t *testing.T) {
	s := startSale(t, "capacity: 1")
	inside, first, second := arrive(t, s.Client).is("admitted"), arrive(t, s.Client).waitsBehind(0), arrive(t, s.Client).waitsBehind(1)
	rig.Must(t, s.Sidecar.Stop())
	for range 2 {
		s.StartSidecar()
		rig.Eventually(t, "Envoy has found the sidecar", func() bool { return inside.buy().Status == 200 })
		awaitRoom(t, s, "the line has been rebuilt and saved", func(r room.Status) bool { return !r.Recovering })
		first.waitsBehind(0)
		second.waitsBehind(1)
		s.AwaitMetric(degraded("state_not_saved"), 0)
		s.Sidecar.Kill()
	}

	// Another file has a line of its own, even with the same keys and the same room.
	text, err := os.ReadFile(s.File)
	rig.Must(t, err)
	s.File = filepath.Join(s.Dir, "staging.yaml")
	rig.WriteFile(t, s.File, string(text))
	s.StartSidecar()
	wantJoined(t, s, 0)
}

func TestASiteStaysUpWithoutItsStateFolder(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1")
	opts.Files["xdg"] = "a file, where the folder should be"
	s := rig.Start(t, opts)
	arrive(t, s.Client).is("admitted").buy().Want(200)
	s.AwaitMetric(degraded("state_not_saved"), 1)
	wantText(t, rig.Extproc(t, "room", "status", "sale", "-c", s.File), "a restart would empty the line")
	report, _ := rig.Output(exec.CommandContext(t.Context(), rig.Tool(t, "extproc"), "doctor", "-c", s.File, "--url", "http://"+s.Address, "--streams", "0"))
	wantText(t, report, "a restart would empty the line of sale")
	browser.Chromium.Open(t, browser.Options{}).Visit("http://"+s.Admin.Address).Shows("The lines cannot be saved to disk.", "A restart would empty the line of sale")

	rig.Must(t, os.Remove(filepath.Join(s.Dir, "xdg")))
	s.AwaitMetric(degraded("state_not_saved"), 0)
}

func TestAResetReadiesTheRoomForTheNextSale(t *testing.T) {
	s := startSale(t, "capacity: 1")
	for _, ending := range [][]string{{"off"}, {"observe"}, {"drain"}, {"close", "--message", "Sold out"}, {"open", "--rate", "9/s"}, {"set", "--opens-at", "now"}} {
		steer(t, s, ending[0], ending[1:]...)
		if status := steer(t, s, "reset", "--yes"); status.Mode != room.Running || status.Overrides != (room.Settings{}) {
			t.Errorf("after %s, the room is %+v", ending, status)
		}
		s.Get("/buy").WantRefusal(403, "token_missing")
		arrive(t, s.Client).is("admitted")
		arrive(t, s.Client).waitsBehind(0)
	}

	// What is set for the next sale stays.
	steer(t, s, "set", "--capacity", "7", "--opens-at", time.Now().Add(time.Hour).Format(time.RFC3339))
	before := steer(t, s, "pause", "--message", "Soon").Overrides
	if after := steer(t, s, "reset", "--yes").Overrides; after != before {
		t.Errorf("%+v became %+v", before, after)
	}

	s.Reloading("ok", func() { s.Configure(sale("capacity: 1, observe: true").Config) })
	steer(t, s, "off")
	steer(t, s, "reset", "--yes")
	s.Get("/buy").WantRefusal(403, "token_missing")
}

func TestAReloadThatCannotTakeEffectIsRefused(t *testing.T) {
	const head = "keys_file: keys.json\nrooms: {sale: {}}\nlimits: {l: {key: ip, rate: 9/s}}\n"
	const hook, cached = "{match: {prefix: /hook}, bypass: true}", "{match: {prefix: /c}, cache: {}, limits: l}"
	routes := func(list ...string) string { return head + "routes: [" + strings.Join(list, ", ") + "]\n" }
	s := start(t, routes(hook, cached), nil)
	firstRoom, longWait := routes(hook, cached, "{match: {prefix: /buy}, room: sale}"), routes(hook, "{match: {prefix: /c}, cache: {max_wait: 1m}}")
	refused := map[string]string{
		firstRoom: "its first room or buffer",
		routes("{match: {prefix: /hook}, limits: l}", cached):                      `may now take requests that Envoy would go on sending past`,
		routes("{name: inner, match: {prefix: /hook/a}, limits: l}", hook, cached): `\"inner\" may now take`,
		routes(hook, cached, "{name: search, match: {query: s}, limits: l}"):       `\"search\" may now take`,
		longWait: "held for 1m0s",
		routes(hook, cached) + "state_dir: elsewhere":                "state_dir has changed",
		routes(hook, cached) + "redis: {url: 'redis://127.0.0.1:1'}": "redis has changed",
	}
	if s.InModule() { // It is never down, and Envoy waits minutes for it.
		for _, text := range []string{longWait, firstRoom} {
			s.Reloading("ok", func() { s.Configure(text) })
			delete(refused, text)
		}
		s.Get("/buy").WantRefusal(403, "token_missing")
		refused[routes(hook, cached, "{workload: w}")+"workloads: {w: {"+startPods(t, 0).ready+", hold: 5m}}"] = "held for 5m"
	}
	for text, says := range refused {
		s.Reloading("error", func() { s.Configure(text) })
		s.AwaitMetric("seawall_config_ok", 0)
		rig.Eventually(t, "the log says "+says, func() bool { return strings.Contains(s.Sidecar.Output(), says) })
	}

	s.Reloading("ok", func() { s.Configure(routes("{match: {prefix: /d}, limits: l}", hook, cached, "{limits: l}")) })
	s.AwaitMetric(degraded("envoy_outdated"), 0)
	s.Reloading("ok", func() { s.Configure(routes(hook, "{match: {prefix: /c}, bypass: true}", "{limits: l}")) })
	s.AwaitMetric(degraded("envoy_outdated"), 1)
	// Envoy may have been given that bypass since.
	s.Reloading("error", func() { s.Configure(routes(hook, cached)) })
}

func TestANewRedisPasswordNeedsNoRestart(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	rig.Must(t, redis.Servers[0].ConfigSet(t.Context(), "requirepass", "right").Err())
	opts := sale("capacity: 1", fmt.Sprintf("redis: {url: 'redis://%s', password_file: password}", redis.Servers[0].Address))
	opts.Files["password"] = "wrong"
	s := rig.Start(t, opts)
	wantText(t, s.Sidecar.Output(), "WRONGPASS")
	s.Reloading("ok", func() { s.Write("password", "right") })
	arrive(t, s.Client).becomes("admitted")
}

func TestTwoInstallationsCannotShareAPrefix(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	fleet := startFleet(t, 2, redis, sale("capacity: 1"))
	production, other := fleet[0], fleet[1]
	inside := arrive(t, production.Client).is("admitted")

	// The other replica comes back with keys of its own, as staging would.
	rig.Must(t, other.Sidecar.Stop())
	other.Write("keys.json", rig.Extproc(t, "keygen"))
	out, err := exec.CommandContext(t.Context(), rig.Tool(t, "extproc"), "serve", "--config", other.File).CombinedOutput()
	if wantText(t, string(out), `an installation with other keys uses the prefix "seawall"`, "redis.prefix"); err == nil {
		t.Error("it started")
	}

	// One that starts while Redis is frozen learns of the owner before it touches anything.
	redis.Servers[0].Process.Signal(syscall.SIGSTOP)
	other.StartSidecar()
	redis.Servers[0].Process.Signal(syscall.SIGCONT)
	other.AwaitMetric(degraded("prefix_taken"), 1)
	rig.ClientOf(t, other.Admin.Address).Do("POST", "/rooms/sale/reset", "", "Authorization: Bearer "+adminToken).Want(503)
	inside.buy().Want(200)

	// A running replica may replace its keys, and a restart then finds them known.
	replaced := rig.Extproc(t, "keygen")
	production.Reloading("ok", func() { production.Write("keys.json", replaced) })
	other.Reloading("ok", func() { other.Write("keys.json", replaced) })
	other.AwaitMetric(degraded("prefix_taken"), 0)
	rig.Must(t, production.Sidecar.Stop())
	production.StartSidecar()
}

func TestALoadBalancerInAnExemptRangeExemptsNobody(t *testing.T) {
	s := startSale(t, "capacity: 1, exempt: [127.0.0.0/8, 198.51.100.7]")
	for forwardedFor, want := range map[string]int{
		"203.0.113.9": 403, "203.0.113.9:51234, 10.0.0.2": 403, "198.51.100.7, 127.0.0.1, 203.0.113.9": 403, "198.51.100.7": 200, "10.0.0.2": 200,
	} {
		s.Get("/buy", "X-Forwarded-For: "+forwardedFor).Want(want)
	}
	s.Get("/buy").Want(200)
}

func TestABuyerComesBackFromTheBank(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		s := startSite(t, true, "capacity: 1")
		bank := rig.StartHTTPSSite(t, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `<!doctype html><form method=post action=%s target=%s><input name=paid value=yes><button id=paid>Confirm</button></form>`,
				s.at("/buy/return"), r.URL.Query().Get("target"))
		}).URL("bank.example")
		tab := engine.Open(t, browser.Options{}).Visit(s.at("/buy")).Shows("The shop got")
		steer(t, s.Stack, "pause") // so that only the session can let the buyer in
		inFrame := func(target string) *browser.Tab {
			tab.Visit(s.at("/buy")).Eval(fmt.Sprintf(`new Promise((onload) => document.body.append(
				Object.assign(document.createElement("iframe"), {id: "bank", src: "%s/?target=%s", onload: () => onload()})))`, bank, target))
			return tab.Frame("#bank").Click("#paid")
		}
		for i, comeBack := range []func() *browser.Tab{
			func() *browser.Tab { return tab.Visit(bank + "/?target=_self").Click("#paid") },
			func() *browser.Tab { return inFrame("_self") },
			func() *browser.Tab { inFrame("_top"); return tab },
		} {
			comeBack().Shows("POST /buy/return paid=yes")
			s.wantWrites(i + 1)
			wantForwarded(t, s.Stack, "Origin: "+bank, "Sec-Fetch-Site: cross-site")
		}
	})
}
