package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
	"seawall/room"
)

// A clientCase is one test of client.js. It has a room of its own, and so storage and cookies
// of its own, in a browser and a stack that it shares with other cases.
type clientCase struct {
	name string
	run  func(c *clientTest)
	// room holds the room's settings. The default is one seat.
	room string
	// where lists the origins of the app on which the case runs. The default is another than the API's.
	where []appPlacement
	// slow puts 300 ms of latency between the browser and Envoy.
	slow bool
}

// An appPlacement says whether the app's pages are on the API's origin.
type appPlacement string

const (
	crossOrigin appPlacement = "cross"
	sameOrigin  appPlacement = "same"
)

var bothOrigins = []appPlacement{crossOrigin, sameOrigin}

// A clientStack is the API behind Envoy, a site for the app, and a third party's site.
type clientStack struct {
	*rig.Stack
	slow       rig.Client
	www, third *rig.Origin
	login      outsider
	config     string
	// redis is set in a stack that buffers writes.
	redis *rig.Redis
}

// A clientTest is a case that is running.
type clientTest struct {
	*browser.Tab
	t     *testing.T
	stack *clientStack
	// room is also the first segment of the paths of the case's shop.
	room string
	// api and site are the origins of the API and of the app.
	api, site string
}

func TestClientInABrowser(t *testing.T) {
	browser.SideBySide(t, func(t *testing.T, engine browser.Engine) {
		first, tabs := engine.Open(t, browser.Options{}), make([]*browser.Tab, clientVisitors)
		for i := range tabs {
			tabs[i] = first.NewVisitor()
		}
		var stacks sync.WaitGroup
		stacks.Go(func() {
			t.Run("alone", func(t *testing.T) { runClientCases(t, tabs[:1], startClientStack, stackCases) })
			t.Run("ext_authz", func(t *testing.T) {
				rig.UseExtAuthz(t)
				runClientCases(t, tabs[:1], startClientStack, extAuthzCases)
			})
		})
		t.Run("together", func(t *testing.T) {
			runClientCases(t, tabs[1:], startClientStack, slices.Concat(redirectCases, orderCases, accountCases, stopCases, tokenCases, manualCases))
		})
		stacks.Wait()
	})
}

// clientVisitors is how many cases run at once in a browser.
const clientVisitors = 6

// A clientRun is a case on one origin, with the name of its room.
type clientRun struct {
	clientCase
	origin   appPlacement
	roomName string
}

// runClientCases starts a stack, and gives each case to the next tab that is free. No two tabs share cookies or storage.
func runClientCases(t *testing.T, tabs []*browser.Tab, start func(*testing.T, []clientRun) *clientStack, cases []clientCase) {
	var runs []clientRun
	for _, c := range cases {
		if c.where == nil {
			c.where = []appPlacement{crossOrigin}
		}
		for _, origin := range c.where {
			runs = append(runs, clientRun{c, origin, "r" + strconv.Itoa(len(runs))})
		}
	}
	s, pending := start(t, runs), make(chan clientRun)
	var visitors sync.WaitGroup
	for _, tab := range tabs {
		visitors.Go(func() {
			for r := range pending {
				t.Run(r.name+"/"+string(r.origin), func(t *testing.T) { r.runIn(t, s, tab) })
			}
		})
	}
	for _, r := range runs {
		pending <- r
	}
	close(pending)
	visitors.Wait()
}

func (r clientRun) runIn(t *testing.T, s *clientStack, tab *browser.Tab) {
	c := &clientTest{Tab: tab.For(t), t: t, stack: s, room: r.roomName, api: s.URL("api.shop.example"), site: s.www.URL("www.shop.example")}
	if r.slow {
		c.api = s.slow.URL("api.shop.example")
	}
	if r.origin == sameOrigin {
		c.site = c.api
	}
	r.run(c.reload())
}

func startClientStack(t *testing.T, runs []clientRun) *clientStack {
	s := &clientStack{www: rig.StartHTTPSSite(t, clientShop), third: rig.StartHTTPSSite(t, clientShop), login: newOutsider(t, "ES256")}
	var rooms, routes strings.Builder
	for _, r := range runs {
		fmt.Fprintf(&rooms, "  %s: {%s}\n", r.roomName, cmp.Or(r.room, "capacity: 1"))
		fmt.Fprintf(&routes, "  - {match: {prefix: /%s}, room: %[1]s, ends_session: true}\n", r.roomName)
	}
	s.config = `
keys_file: keys.json
admin_token_file: admin.token
cors: {origins: ["` + s.www.URL("www.shop.example") + `"]}
identity: {jwks_file: login.json, audience: shop, cookie: id}
limits: {once: {key: ip, rate: 1/d}}
rooms:
` + rooms.String() + `routes:
  - {match: {prefix: /bypass}, bypass: true}
  - {match: {prefix: /limited, methods: [POST]}, limits: once}
` + routes.String()
	s.Stack = rig.Start(t, rig.Options{
		Config: s.config, HTTPS: true, Handler: clientShop,
		Files: map[string]string{"admin.token": adminToken + "\n", "login.json": s.login.jwks},
	})
	s.slow = s.OverSlowLink(150 * time.Millisecond)
	return s
}

// clientShop serves the app, and an API that answers as its query says: with the status in
// status, a Location of to, and the end of the session if end is set. Its body says what it got.
func clientShop(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	switch {
	case r.URL.Path == "/app":
		setHeader(w, "Content-Type: text/html", "Referrer-Policy: no-referrer")
		fmt.Fprint(w, `<!doctype html><link rel=icon href=data:,><p id=status></p><script type=module src=/app.js></script>`)
		return
	case path.Ext(r.URL.Path) == ".js":
		http.ServeFile(w, r, "testdata/client/"+path.Base(r.URL.Path))
		return
	}
	setHeader(w, "Access-Control-Allow-Origin: "+r.Header.Get("Origin"), "Access-Control-Allow-Credentials: true",
		"Access-Control-Allow-Headers: Seawall-Token, Authorization, Prefer, X-Api-Key, Idempotency-Key", "Cache-Control: no-store")
	if r.Method == http.MethodOptions {
		return
	}
	body, _ := io.ReadAll(r.Body)
	if query.Has("slow") {
		time.Sleep(300 * time.Millisecond) // the time that a purchase takes
	}
	switch {
	case query.Has("hang"):
		<-r.Context().Done()
	case query.Has("private"):
		w.Header().Del("Access-Control-Allow-Origin")
	case query.Has("end"):
		setHeader(w, "Seawall-Session: end")
	}
	if query.Has("to") {
		setHeader(w, "Location: "+query.Get("to"))
	}
	if code, err := strconv.Atoi(query.Get("status")); err == nil {
		w.WriteHeader(code)
	}
	fmt.Fprint(w, strings.TrimSpace(r.Method+" "+path.Base(r.URL.Path)+" "+string(body)))
}

// redirectTo returns the query with which clientShop redirects.
func redirectTo(status int, location string) string {
	return "?" + url.Values{"status": {strconv.Itoa(status)}, "to": {location}}.Encode()
}

// load loads the app anew, with the client at this path: Seawall's own, or a file in testdata/client.
func (c *clientTest) load(client string) *clientTest {
	c.t.Helper()
	from := c.api
	if !strings.HasPrefix(client, "/.seawall/") {
		from = c.site
	}
	c.Visit(c.site + "/app?" + url.Values{"client": {from + client}, "api": {c.api}, "room": {c.room}}.Encode()).Until("window.room")
	return c
}

func (c *clientTest) reload() *clientTest { return c.load("/.seawall/client.js") }

// otherTab opens the app in a further tab of the same visitor.
func (c *clientTest) otherTab() *clientTest {
	other := *c
	other.Tab = c.NewTab()
	c.t.Cleanup(other.Close)
	return other.reload()
}

// do runs statements in the app, which may await.
func (c *clientTest) do(format string, args ...any) {
	c.t.Helper()
	c.Eval("(async () => {" + fmt.Sprintf(format, args...) + "})()")
}

// ends waits for the call that the app has begun under a label, and checks how it ended.
func (c *clientTest) ends(label, want string) {
	c.t.Helper()
	c.Until("results." + label)
	c.is("results."+label, want)
}

// gives makes a call, and checks how it ends.
func (c *clientTest) gives(call, want string) {
	c.t.Helper()
	c.do(`delete results.last; begin("last", %s)`, call)
	c.Until("results.last")
	if got := c.Eval("results.last"); got != want {
		c.t.Fatalf("%s gave %q, want %q", call, got, want)
	}
}

func (c *clientTest) is(expression, want string) {
	c.t.Helper()
	if got := c.Eval(expression); got != want {
		c.t.Fatalf("%s is %q, want %q", expression, got, want)
	}
}

// isTold waits until onUpdate has been told a state, and forgets the updates so far.
func (c *clientTest) isTold(state string) {
	c.t.Helper()
	c.Until(fmt.Sprintf("(window.told = updates.find((answer) => answer.state === %q))", state))
	c.do("updates.length = 0")
}

// received returns the requests of this case to a site whose path ends in name, without preflights.
func (c *clientTest) received(site *rig.Origin, name string) (found []*http.Request) {
	for _, r := range site.Requests() {
		if r.Method != http.MethodOptions && strings.HasSuffix(r.URL.Path, "/"+c.room+"/"+name) {
			found = append(found, r)
		}
	}
	return found
}

func (c *clientTest) wantOrders(n int) []*http.Request {
	c.t.Helper()
	orders := c.received(c.stack.Origin, "order")
	if len(orders) != n {
		c.t.Fatalf("the origin got %d orders, want %d", len(orders), n)
	}
	return orders
}

// arrive brings another visitor to the room.
func (c *clientTest) arrive() *app {
	c.t.Helper()
	return (&app{t: c.t, via: c.stack.Client, room: c.room}).is("new")
}

// fill has another visitor take the seat, and returns the function with which it leaves.
func (c *clientTest) fill() (free func()) {
	c.t.Helper()
	holder := c.arrive().becomes("admitted")
	return func() { c.endSession(holder.token) }
}

func (c *clientTest) endSession(token string) {
	c.t.Helper()
	c.stack.Do("POST", "/.seawall/rooms/"+c.room+"/leave", "", "Seawall-Token: "+token).Want(204)
}

func (c *clientTest) steer(action string, args ...string) {
	c.t.Helper()
	rig.Extproc(c.t, append([]string{"room", action, c.room, "--config", c.stack.File}, args...)...)
}

// roomHas waits until the room has counted so many visitors.
func (c *clientTest) roomHas(joined, admitted, inside int64) {
	c.t.Helper()
	var status room.Status
	defer func() {
		if c.t.Failed() {
			c.t.Logf("the room is %+v", status)
		}
	}()
	rig.Eventually(c.t, fmt.Sprintf("%d have joined, %d were admitted, and %d are inside", joined, admitted, inside), func() bool {
		_, body := c.stack.AdminGet("/rooms/" + c.room)
		rig.Must(c.t, json.Unmarshal([]byte(body), &status))
		return status.Joined == joined && status.Admitted == admitted && status.Inside == inside
	})
}

func (c *clientTest) awaitOrders(n int) {
	c.t.Helper()
	rig.Eventually(c.t, "the order has reached the origin", func() bool { return len(c.received(c.stack.Origin, "order")) >= n })
}
