package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/boxoffice"
	"seawall/internal/test/rig/browser"
)

// A truthScene is one replica with a room, its pods, a limit and a cached route. Its file has no admins.
type truthScene struct {
	*testing.T
	*rig.Stack
	redis   *rig.Redis
	pods    *pods
	file    string
	console *boxoffice.Console
}

func TestConsoleNeverMisleads(t *testing.T) {
	t.Parallel()
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		redis, pods := rig.StartRedis(t), startPods(t, 1)
		opts := sale("capacity: 8, workload: shop, call_window: 10m",
			"  - {match: {prefix: /news}, limits: [flood], cache: {ttl: 1s}}",
			"limits: {flood: {key: ip, rate: 1000/s}}",
			fmt.Sprintf("workloads: {shop: {%s, per_pod: {visitors: 2}}}", pods.ready))
		s := startFleet(t, 1, redis, opts)[0]
		// Each engine takes one colour scheme here, and the other test has both.
		tab := engine.Open(t, browser.Options{TimeZone: "Europe/Berlin", Dark: engine == browser.Firefox})
		console := boxoffice.Open(t, tab, boxoffice.Link(adminURL(s), "sale"))

		for _, step := range []struct {
			name string
			run  func(truthScene)
		}{
			{"without a token", truthScene.withoutAToken}, {"held seats", truthScene.heldSeats}, {"the last pod", truthScene.lastPod},
			{"rate and overrides", truthScene.rateAndOverrides}, {"opening", truthScene.opening}, {"refused file", truthScene.refusedFile},
			{"failing origin", truthScene.failingOrigin}, {"redis down", truthScene.redisDown},
		} {
			scene := truthScene{nil, s, redis.Servers[0], pods, redis.Config + opts.Config, nil}
			if !t.Run(step.name, func(t *testing.T) { scene.T, scene.console = t, console.For(t); step.run(scene) }) {
				return
			}
		}
	})
}

func (s truthScene) withoutAToken() {
	s.console.Reads("whoami", "Read only").Reads("waiting", "0").Reads("seats", "2").Reads("wait", "None").Reads("freshness", "Live")
	wantControls(s.T, s.console, map[string]bool{"pause": false, "capacity": false, "reset": false})
	s.console.OpenTab("history").Shows("Sign in to see the history.")
	s.console.SignIn(adminToken).Shows("Nobody has changed this room yet.")
	s.console.OpenTab("overview")

	_, all := s.AdminGet("/status")
	if _, brief := s.AdminGet("/status?rooms=false"); !strings.Contains(all, `"rooms":[{"room":"sale"`) || strings.Contains(brief, `"rooms"`) {
		s.Errorf("/status is %s, and without the rooms %s", all, brief)
	}
}

func (s truthScene) heldSeats() {
	s.console.Push("pause").InForce()
	joinMany(s.T, s.Stack, 20)
	// None of them polls again, so those who are called never come.
	s.console.Push("resume").InForce().Reads("held", "2").Reads("inside", "0")
	s.console.Says("why", "0 inside, and 2 seats held for visitors who have been called")
}

func (s truthScene) lastPod() {
	s.console.Reads("seats-note", "Cut from 8 by pods or a guard")
	s.pods.Store(0)
	s.console.Reads("seats", "0").Reads("why", "No pod is ready, so nobody is admitted.").Reads("wait", "Unknown").Reads("capacity-now", "8")
	s.console.Says("problems", "The workload shop has no ready pod.").Push("nav-workloads").Reads("ready-shop", "0").Reads("wanted-shop", "4")
	wantUsable(s.T, s.console, "workloads")
	s.pods.Store(1)
	s.console.Reads("ready-shop", "1").OpenRoom("sale").Reads("seats", "2")
}

func (s truthScene) rateAndOverrides() {
	wantControls(s.T, s.console, map[string]bool{"rate-changed": false, "capacity-changed": false})
	s.console.Set("rate", "2").Reads("rate-now", "2 a minute").Reads("rate-changed", "Changed")
	s.console.Fill("capacity", "6").DoubleClick("#capacity-save")
	s.console.Reads("capacity-now", "6").Reads("capacity-configured", "The configured capacity is 8.")
	s.console.Push("capacity-restore").InForce().Reads("capacity-now", "8")
	wantControls(s.T, s.console, map[string]bool{"rate-changed": true, "capacity-changed": false})
	if history := rig.ClientOf(s.T, s.Admin.Address).Get("/rooms/sale/history", "Authorization: Bearer "+adminToken).Body; strings.Count(history, `"set"`) != 2 {
		s.Errorf("the history is %s", history)
	}

	steer(s.T, s.Stack, "set", "--message", "Soon", "--message-in", "de=Gleich")
	s.console.Shows("Soon", "de Gleich").Push("message-remove").Says("question", "also given in de").Agree().InForce().Reads("message-now", "None")

	const words = `import(new URL("console/format.js", location.href)).then((f) => [f.duration(0.2), f.duration(20), f.duration(3599), f.rate(100 / 3600), f.pace(0.001)].join("|"))`
	if got := s.console.Eval(words); got != "under 1 s|20 s|1 h|100 an hour|3.6 an hour" {
		s.Errorf("small figures read %s", got)
	}
}

func (s truthScene) opening() {
	year := time.Now().Year() + 2
	s.console.Set("opens-at", fmt.Sprint(year, "-01-10T10:00")).Reads("mode", "Not open yet")
	s.console.Says("opens-at-now", fmt.Sprint("10 Jan ", year), "10:00 CET").Says("wait", " days").Says("why", "The room opens in")
	if opens := steer(s.T, s.Stack, "status").OpensAt; !opens.Equal(time.Date(year, 1, 10, 9, 0, 0, 0, time.UTC)) {
		s.Errorf("the room opens at %v", opens)
	}
	s.console.Push("opens-at-restore").Says("question", "Open sale now?").Agree().InForce().Reads("opens-at-now", "None")
}

func (s truthScene) refusedFile() {
	s.Configure("rooms: [")
	s.console.Says("problems", "A new configuration file was refused")
	s.Configure(s.file)
	s.console.Reads("problems", "")
}

func (s truthScene) failingOrigin() {
	s.console.Push("nav-traffic").Reads("origin-errors", "Unknown")
	s.Origin.Handle(status(500))
	s.Get("/news/first").Want(500)
	s.Origin.Close()
	for i := range 3 {
		s.Get(fmt.Sprint("/news/", i)).Want(503)
	}
	s.console.Says("problems", "The origin, your own site, is failing.", "4 of the 4 responses").Reads("origin-errors", "4")
	rig.Eventually(s, "the console shows traffic", func() bool {
		s.Get("/uncached")
		return strings.Contains(s.console.Figure("traffic-forwarded"), " a ")
	})
	wantUsable(s.T, s.console, "traffic")
}

func (s truthScene) redisDown() {
	// A paused line keeps its length, and the reload empties the charts.
	s.console.OpenRoom("sale").Push("pause").InForce().Reads("mode", "Paused").Reload().Until(stretches("chart-flow") + " > 0")
	waiting := s.console.Figure("waiting")
	s.redis.Process.Signal(syscall.SIGSTOP)
	s.Get("/news/limited")
	s.console.Says("freshness", "Not live. The line cannot be read.").Says("freshness-age", " s old.").Reads("wait", "Unknown").Shows("In line (old) " + waiting)
	s.console.Says("problems", "The lines stand still", "The limits are working without Redis.").Says("mode", "Last seen")
	wantUsable(s.T, s.console, "redis-down")
	s.console.Push("problem-details").Shows("so this replica enforces its share")
	s.console.Push("pause").Outcome("failed").Says("outcome", "Redis did not answer")

	s.Sidecar.Kill()
	s.console.Says("freshness", "Seawall does not answer.")
	s.StartSidecar()
	s.console.Says("freshness", "has not read the line").Reads("freshness-age", "").Reads("waiting", "Unknown").Reads("mode", "Unknown")

	before := s.console.Eval(stretches("chart-flow"))
	s.redis.Process.Signal(syscall.SIGCONT)
	s.console.Reads("freshness", "Live").Reads("waiting", waiting).Until(stretches("chart-flow") + " > " + before)
	// Nobody has joined meanwhile, so the joins must lie on the axis. The outage must have a width, at 2.5 units a second.
	const joins = `document.querySelector("#chart-flow .series").getAttribute("d").split("M").slice(-2).map((s) => s.replace("h0", "").split("L").map((p) => p.split(" ")))`
	if got := s.console.Eval(`((before, after) => [after.every(([, y]) => y == 106), after[0][0] - before.at(-1)[0] > 2.5])(...` + joins + ")"); got != "true,true" {
		s.Errorf("the joins are drawn as %s", s.console.Eval("JSON.stringify("+joins+")"))
	}
	s.console.Eval(`document.getElementById("chart-line").scrollIntoView({block: "center"})`)
	s.console.Screenshot("console-gap")
}
