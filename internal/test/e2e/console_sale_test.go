package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/boxoffice"
	"seawall/internal/test/rig/browser"
)

const (
	consoleOwnerToken   = "the token of the manager"
	consoleStewardToken = "the token of the box office"
	consoleViewerToken  = "the token of the promoter"
)

const consoleFile = `
keys_file: keys.json
admins:
  manager: {token_file: owner.token, role: owner}
  box-office: {token_file: steward.token, role: steward}
  promoter: {token_file: viewer.token, role: viewer}
room_templates:
  event: {capacity: 300, session: 30m, lanes: {fans: {codes_file: fans.csv, share: 50%}}}
  plain: {capacity: 10}
rooms:
  branded: {capacity: 5, page: {template: page.html}}
routes:
  - {match: {path: "/events/{event}/buy/**"}, room: {name: "e-{event}", otherwise: false}}
  - {match: {prefix: /branded}, room: branded}
`

// This template is a shop's own, and reports what its script can reach.
const curiousTemplate = `<!doctype html><html lang="en"><title>Wait</title><p>{{.Ahead}} ahead</p><p id="reach"></p><script>
const attempt = (read) => { try { return JSON.stringify(read()) } catch (error) { return error.name } };
document.getElementById("reach").textContent = [attempt(() => sessionStorage), attempt(() => parent.sessionStorage), attempt(() => parent.document.title)];
</script></html>`

// A consoleScene is a sale on two replicas. The owner has a laptop in Tokyo. The steward has a small
// dark phone, and reaches the other replica over a slow link and behind a path prefix.
type consoleScene struct {
	*testing.T
	fleet          []*rig.Stack
	proxy          *rig.Origin
	owner, steward *boxoffice.Console
}

func TestConsoleRunsASale(t *testing.T) {
	t.Parallel()
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		fleet := startFleet(t, 2, rig.StartRedis(t), rig.Options{Config: consoleFile, Files: map[string]string{
			"owner.token": consoleOwnerToken, "steward.token": consoleStewardToken, "viewer.token": consoleViewerToken,
			"fans.csv": "code\nK7Q2M4XDZ5TB3WNH\n", "page.html": curiousTemplate,
		}})
		proxy := behindPrefix(t, fleet[1])
		slow := rig.ClientOf(t, proxy.Address().Address).OverSlowLink(40 * time.Millisecond)
		owner := boxoffice.Open(t, engine.Open(t, browser.Options{TimeZone: "Asia/Tokyo"}), adminURL(fleet[0]))
		steward := boxoffice.Open(t, engine.Open(t, browser.Options{Phone: true, Dark: true}).Resize(320, 640), slow.URL("admin.example")+consolePrefix+"/")

		for _, step := range []struct {
			name string
			run  func(consoleScene)
		}{
			{"sign in", consoleScene.signIn}, {"create", consoleScene.create}, {"steer", consoleScene.steer}, {"refresh", consoleScene.refresh},
			{"visitor", consoleScene.visitor}, {"preview", consoleScene.preview}, {"viewer", consoleScene.viewer}, {"another site", consoleScene.anotherSite},
			{"history and report", consoleScene.historyAndReport}, {"end", consoleScene.end}, {"many rooms", consoleScene.manyRooms}, {"token", consoleScene.token},
		} {
			if !t.Run(step.name, func(t *testing.T) { step.run(consoleScene{t, fleet, proxy, owner.For(t), steward.For(t)}) }) {
				return
			}
		}
	})
}

func (s consoleScene) wantBothUsable(name string) {
	s.Helper()
	wantUsable(s.T, s.owner, name)
	wantUsable(s.T, s.steward, name)
}

func (s consoleScene) asOwner(method, path, body string) *rig.Response {
	s.Helper()
	return rig.ClientOf(s.T, s.fleet[0].Admin.Address).Do(method, path, body, "Authorization: Bearer "+consoleOwnerToken)
}

// wantOnce checks that the history of e-tour has an action exactly once.
func (s consoleScene) wantOnce(action string) {
	s.Helper()
	type entry struct{ Action string }
	var history []entry
	rig.Must(s, json.Unmarshal([]byte(s.asOwner("GET", "/rooms/e-tour/history", "").Want(200).Body), &history))
	if got := len(slices.DeleteFunc(history, func(e entry) bool { return e.Action != action })); got != 1 {
		s.Errorf("the history has %s %d times", action, got)
	}
}

func (s consoleScene) join() *app {
	s.Helper()
	return (&app{t: s.T, via: s.fleet[0].Client, room: "e-tour"}).is("new")
}

func (s consoleScene) signIn() {
	s.owner.Fill("token", "a guess").Push("sign-in-submit").Reads("sign-in-error", "That token is not accepted.")
	s.steward.Shows("Your token")
	s.wantBothUsable("sign-in")
	s.owner.SignIn(consoleOwnerToken).Reads("whoami", "manager (owner)").Shows("branded", "Times are in your time zone, Asia/Tokyo.")
	s.steward.SignIn(consoleStewardToken).Reads("whoami", "box-office (steward)").Shows("branded")
	wantControls(s.T, s.steward, map[string]bool{"new-room": false, "search": true})
}

func (s consoleScene) create() {
	if name := s.owner.CreateRoom("e-Tour", "event", map[string]string{"capacity": "2"}); name != "e-tour" {
		s.Fatalf("the room is named %s", name)
	}
	s.owner.Says("outcome", "The room e-tour is created. It is in force on all 2 replicas.").Reads("capacity-now", "2").Says("lanes", "general", "fans")
	s.fleet[1].Get("/events/tour/buy").WantRefusal(403, "token_missing")

	s.owner.Push("nav-rooms").Push("new-room").Shows("e-{event}", "a capacity of 300").Fill("new-name", "e-tour")
	s.owner.Push("create").Outcome("failed").Says("outcome", "Nothing was changed. A room of this name exists already.")
	wantUsable(s.T, s.owner, "new-room")
	s.owner.Fill("new-name", "tuor").Push("create").InForce().Shows("This room guards nothing.")
	s.owner.Push("nav-rooms").Shows("1 room guards nothing.", "No route leads to tuor.")
	s.steward.Shows("e-tour", "Guards nothing")
	s.wantBothUsable("rooms")
}

func (s consoleScene) steer() {
	s.join().becomes("admitted")
	s.join().becomes("admitted")
	s.join().is("waiting")
	s.owner.OpenRoom("e-tour")
	s.steward.OpenRoom("e-tour").Reads("inside", "2").Reads("waiting", "1")
	wantControls(s.T, s.steward, map[string]bool{"pause": true, "capacity-save": true, "reset": false, "delete": false})

	s.steward.DoubleClick("#pause")
	s.steward.InForce().Reads("mode", "Paused").Reads("wait", "Until resumed")
	s.owner.Reads("mode", "Paused")
	s.wantOnce("pause")

	message := `<b>Soon</b> ` + strings.Repeat("w", 60)
	s.steward.Set("message", message).Reads("message-now", message)
	s.owner.Reads("message-now", message)
	s.wantBothUsable("room")

	// A replica that is frozen cannot confirm, and the console does not say that it has.
	s.fleet[1].Sidecar.Signal(syscall.SIGSTOP)
	s.owner.Push("resume").Outcome("unconfirmed").Says("outcome", "The room e-tour is running. Its message has ended.")
	// The phone is scrolled far down, and its requests hang.
	s.steward.Eval("scrollTo(0, document.body.scrollHeight)")
	s.steward.Says("freshness", "Not live.").Says("freshness-age", " s old.").
		Until(`scrollY > 600 && document.getElementById("pulse").getBoundingClientRect().top == 0`).Shows("In line (old)").Screenshot("console-not-live")
	s.fleet[1].Sidecar.Signal(syscall.SIGCONT)
	s.owner.InForce()
	s.steward.Reads("freshness", "Live").Reads("mode", "Running")
}

// refresh checks that new figures leave a half-typed field, the focus, a selection and the scroll position alone.
func (s consoleScene) refresh() {
	s.steward.Fill("capacity", "12").Eval("window.before = [scrollY, document.activeElement]")
	s.owner.Eval(`getSelection().setBaseAndExtent(document.getElementById("why").firstChild, 0, document.getElementById("waiting").firstChild, 1)`)
	for range 9 {
		s.join().is("waiting")
	}
	s.steward.Reads("waiting", "10").Press("3")
	if got := s.steward.Eval(`[Math.abs(scrollY - before[0]) < 100, document.activeElement == before[1], document.activeElement.value]`); got != "true,true,123" {
		s.Errorf("the scroll position, the focus and the field are %s", got)
	}
	if got := s.owner.Reads("waiting", "10").Eval("getSelection()"); !strings.HasPrefix(got, "Every seat is taken") || !strings.HasSuffix(got, "10") {
		s.Errorf("the selection is %q", got)
	}
}

func (s consoleScene) visitor() {
	visitor := s.join().is("waiting")
	reference := visitor.answer["reference"].(string)
	s.steward.OpenTab("visitor").Fill("reference", "nobody/here").Push("look-up").Says("visitor", "Nobody with this reference")
	s.steward.Fill("reference", strings.ToLower(reference)).Push("look-up").Says("visitor-state", "In line, with ")
	s.owner.OpenTab("visitor").Fill("reference", reference).Push("look-up").Says("visitor-state", "In line, with ")
	s.wantBothUsable("visitor")

	s.steward.Push("revoke").Says("question", "This cannot be undone.")
	wantUsable(s.T, s.steward, "question")
	s.steward.Push("question-no")
	visitor.is("waiting")
	s.steward.Push("revoke").Agree().InForce().Says("visitor-state", "ended")
	s.wantOnce("revoke")
}

func (s consoleScene) preview() {
	const drawn = `getComputedStyle(document.body).display == "grid"`
	s.steward.OpenTab("page").Frame("#preview").Shows("You are in line").Until(drawn)
	s.steward.Eval(`window.first = document.getElementById("preview")`)
	s.steward.Fill("preview-language", "de").Until("!first.isConnected").Frame("#preview").Until(`document.documentElement.lang == "de"`)

	s.owner.OpenRoom("branded")
	wantControls(s.T, s.owner, map[string]bool{"reset": true, "delete": false})
	s.owner.OpenTab("page").Frame("#preview").Shows("1,840 ahead", "SecurityError,SecurityError,SecurityError")
	s.wantBothUsable("page")
}

func (s consoleScene) viewer() {
	// A second tab of the owner's browser does not have the owner's token.
	viewer := boxoffice.Open(s.T, s.owner.NewTab(), boxoffice.Link(adminURL(s.fleet[0]), "e-tour"))
	defer viewer.Close()
	viewer.Shows("Your token")
	viewer.SignIn(consoleViewerToken).Reads("inside", "2").Reads("capacity-now", "2")
	if got := viewer.Eval(`document.querySelectorAll("#view :is(button, input, textarea, select)").length`); got != "0" {
		s.Errorf("a viewer has %s controls", got)
	}
	viewer.Reload()
	viewer.Reads("whoami", "promoter (viewer)").Push("sign-out").Shows("Your token").Until("sessionStorage.length == 0")
}

func (s consoleScene) anotherSite() {
	site := rig.StartOrigin(s.T, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><title>Another site</title><iframe src="%s" onload="window.framed = true"></iframe>`, adminURL(s.fleet[0]))
	})
	// It is opened in the tab that holds the owner's token. It is on loopback too, so no rule about private networks helps.
	s.owner.Visit("http://" + site.Address().Address).Until("window.framed")
	if text, _ := s.owner.Frame("iframe").TryEval(`document.getElementById("view") != null`); text == "true" {
		s.Error("another site has framed the console")
	}
	pause := adminURL(s.fleet[0]) + "rooms/e-tour/pause"
	tries := fmt.Sprintf(`Promise.all([
		fetch(%[1]q, {method: "POST", mode: "no-cors", credentials: "include"}),
		fetch(%[1]q, {method: "POST", headers: {Authorization: "Bearer x"}}),
		fetch(%[2]q, {credentials: "include"}),
	].map((answer) => answer.then((r) => r.type, () => "refused")))`, pause, adminURL(s.fleet[0])+"rooms")
	if got := s.owner.Eval(tries) + "," + s.owner.Eval("sessionStorage.length"); got != "opaque,refused,refused,0" {
		s.Errorf("another site got %s", got)
	}
	s.wantOnce("pause")
	s.owner.Visit(boxoffice.Link(adminURL(s.fleet[0]), "e-tour"))
	s.owner.Reads("mode", "Running")
}

func (s consoleScene) historyAndReport() {
	for _, c := range []*boxoffice.Console{s.owner, s.steward} {
		c.OpenTab("history").Says("history", "manager created the room", "box-office paused the room", "message: <b>Soon</b>", "box-office removed a visitor")
	}
	s.owner.Says("history", "GMT+9")
	s.wantBothUsable("history")

	for _, c := range []*boxoffice.Console{s.owner, s.steward} {
		c.OpenTab("report").Reads("report-joined", "13").Reads("report-admitted", "2").Says("report-lanes", "fans")
	}
	s.wantBothUsable("report")
	wantText(s.T, s.owner.DownloadReport("html"), "<html", "e-tour", "Asia/Tokyo")
	wantText(s.T, s.owner.DownloadReport("csv"), "joined")
	var report struct{ Joined int }
	rig.Must(s, json.Unmarshal([]byte(s.owner.DownloadReport("json")), &report))
	if shown := s.owner.Count("report-joined"); report.Joined != shown {
		s.Errorf("the file has %d who joined, and the console %d", report.Joined, shown)
	}
}

func (s consoleScene) end() {
	s.steward.OpenTab("overview").Push("sold-out").Agree().InForce().Reads("mode", "Sold out").Reads("wait", "No entry")

	// The second half of a double tap lands on the answer to the question that the first has opened.
	const taps = `["reset", "question-yes"].map((id) => [id, new MouseEvent("click", {bubbles: true, detail: 1, clientX: 50, clientY: 50})])
		.map(([id, tap]) => (document.getElementById(id).dispatchEvent(tap), document.getElementById("question").open))`
	if open := s.owner.OpenTab("overview").Eval(taps); open != "true,true" {
		s.Fatalf("after each tap, the question is open: %s", open)
	}
	wantUsable(s.T, s.owner.Says("question", "Everyone loses their place"), "question")
	s.owner.Eval("document.body.click()")
	s.owner.DoubleClick("#question-yes")
	s.owner.InForce().Reads("inside", "0").Reads("mode", "Running")
	s.wantOnce("reset")
	s.owner.OpenTab("report").Reads("report-joined", "0").Fill("sale", "1").Reads("report-joined", "13")

	s.join().becomes("admitted")
	s.owner.OpenTab("overview").Reads("inside", "1").Push("delete").Says("question", "1 with a seat").Agree().InForce()
	s.fleet[1].Get("/events/tour/buy").Want(200)
	s.steward.Shows("There is no such room now.")
	wantControls(s.T, s.steward, map[string]bool{"pause": false})
	s.owner.Click("#deleted-rooms summary")
	s.owner.Push("deleted-e-tour").Reads("report-admitted", "1")
}

func (s consoleScene) manyRooms() {
	const workers, each = 20, 50
	rig.Crowd(workers, func(worker int) (last *rig.Response) {
		for i := range each {
			last = s.asOwner("PUT", fmt.Sprintf("/rooms/e-show-%03d", worker*each+i), `{"template": "plain"}`)
		}
		return last
	})()
	s.owner.Visit(adminURL(s.fleet[0]) + "?").Until(`document.getElementById("room-count").textContent.startsWith("1,002 rooms")`)
	s.Logf("the list of 1,002 rooms was shown within %s ms", s.owner.Eval("Math.round(performance.now())"))
	const rows = `document.getElementById("rooms").children.length`
	s.owner.Until(rows + " == 50")
	s.owner.Push("more-rooms").Until(rows + " == 100")
	// A slug that cannot be a name as it is stays the room's title, by which it is found.
	name := s.owner.CreateRoom("e-Jazz.<i>Night", "plain", nil)
	s.owner.Push("nav-rooms").Fill("search", "jazz i night").Reads("open-"+name, "e-Jazz.<i>Night")
	s.owner.Fill("search", "Show 987").Reads("room-count", "1 of 1,003 rooms").Push("open-e-show-987").Reads("mode", "Running").Reads("freshness", "Live")
}

func (s consoleScene) token() {
	sent := 0
	for _, r := range s.proxy.Requests() {
		if r.Header.Get("Authorization") == "Bearer "+consoleStewardToken {
			sent++
		}
		r.Header.Del("Authorization")
		if rest := fmt.Sprint(r.URL, r.Header); strings.Contains(rest, "office") || r.Header.Get("Cookie") != "" || !strings.HasPrefix(r.URL.Path, consolePrefix+"/") {
			s.Fatalf("the console has sent %s", rest)
		}
	}
	if kept := s.steward.Eval("[localStorage.length, document.cookie]"); sent == 0 || kept != "0," {
		s.Errorf("the token was sent %d times, and the browser keeps %q", sent, kept)
	}

	s.fleet[1].Write("steward.token", "a new token for the box office")
	s.steward.Reads("sign-in-error", "Your token is no longer accepted.").Until("sessionStorage.length == 0")
	s.steward.SignIn(consoleOwnerToken).Push("nav-rooms").Push("new-room").Shows("a capacity of 300")
	wantUsable(s.T, s.steward, "new-room")
}
