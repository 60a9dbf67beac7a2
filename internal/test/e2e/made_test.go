package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"seawall/internal/test/rig"
	"seawall/room"
	"seawall/room/report"
)

const (
	asOwner   = "Authorization: Bearer " + adminToken
	asSteward = "Authorization: Bearer the box office's token"
	asViewer  = "Authorization: Bearer the promoter's token"
)

// events returns the options for a shop whose rooms are made at run time.
func events(t *testing.T, more ...string) rig.Options {
	return rig.Options{Files: map[string]string{
		"admin.token": adminToken, "box.token": "the box office's token\r\n", "promoter.token": "the promoter's token\n",
		"keys.json": rig.Extproc(t, "keygen"), "fans.csv": "code\nFAN-0001\n", "logo.svg": `<svg xmlns="http://www.w3.org/2000/svg"/>`,
	}, Config: `
keys_file: keys.json
admin_token_file: admin.token
admins: {box-office: {token_file: box.token, role: steward}, promoter: {token_file: promoter.token, role: viewer}}
workloads: {shop: {per_pod: {visitors: 1}}}
room_templates:
  event: {capacity: 1, workload: shop, page: {logo: logo.svg}, lanes: {fans: {codes_file: fans.csv, share: 100%}}}
routes:
  - {match: {path: "/events/{event}/buy/**"}, room: {name: "e-{event}", otherwise: false}}
  - {match: {path: "/events/{event}/done"}, ends_session: {name: "e-{event}", otherwise: false}}
  - {match: {path: "/events/{event}"}, entrance: {name: "e-{event}", otherwise: false}}
` + strings.Join(more, "\n")}
}

func adminOf(t *testing.T, s *rig.Stack) rig.Client { return rig.ClientOf(t, s.Admin.Address) }

func roomCommand(t *testing.T, s *rig.Stack, args ...string) string {
	t.Helper()
	return rig.Extproc(t, slices.Concat([]string{"room"}, args, []string{"--config", s.File})...)
}

func visit(t *testing.T, s *rig.Stack, room string, header ...string) *app {
	t.Helper()
	return (&app{t: t, via: s.Client, room: room, header: header}).is("new")
}

func awaitInForce(t *testing.T, s *rig.Stack, replicas int) {
	t.Helper()
	rig.Eventually(t, "the change is in force", func() bool {
		var got room.InForce
		return json.Unmarshal([]byte(adminOf(t, s).Get("/in-force", asViewer).Body), &got) == nil && got.Replicas == replicas && got.Behind == 0
	})
}

func reportOf(t *testing.T, s *rig.Stack, name string, more ...string) (r report.Report) {
	t.Helper()
	rig.Must(t, json.Unmarshal([]byte(roomCommand(t, s, append([]string{"report", name, "--json"}, more...)...)), &r))
	return r
}

func actionsOf(t *testing.T, s *rig.Stack, name string) string {
	t.Helper()
	var (
		history []report.Action
		actions []string
	)
	rig.Must(t, json.Unmarshal([]byte(roomCommand(t, s, "history", name, "--json")), &history))
	for _, a := range history {
		actions = append(actions, a.By+" "+a.Action)
	}
	return strings.Join(actions, ", ")
}

func TestARoomIsMadeForTheWholeFleet(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	opts := events(t, redis.Config)
	a, b := rig.Start(t, opts), rig.Start(t, opts)
	b.Get("/events/tour/buy").Want(200)
	b.Do("POST", "/.seawall/rooms/e-tour/poll", "").WantRefusal(404, "not_found")
	adminOf(t, b).Get("/rooms", asViewer).WantBody("[]\n")

	wantText(t, roomCommand(t, a, "create", "e-Tour", "--template", "event"), "e-tour: running")
	awaitInForce(t, a, 2)
	for _, target := range []string{"/events/tour/buy", "/Events/%54OUR//buy.json", "/events/other/buy/../../tour/buy"} {
		b.Get(target).WantRefusal(403, "token_missing")
	}
	b.Get("/events/other/buy").Want(200)

	inside, waiter := visit(t, b, "e-tour").becomes("admitted"), visit(t, a, "e-tour").is("waiting")
	fan := visit(t, a, "e-tour", "Seawall-Code: fan 0001").is("waiting")
	a.Get("/events/tour/buy", "Seawall-Token: "+inside.token).Want(200)
	rig.Eventually(t, "the entrance is shut", func() bool { return a.Get("/events/tour", pageLoad).Status != 200 })
	a.Get("/.seawall/templates/event/logo").Want(200, "Content-Type: image/svg+xml")
	b.AwaitMetric(`seawall_workload_pods_wanted{workload="shop"}`, 1)
	adminOf(t, b).Do("POST", "/rooms/e-tour/set", `{"message": "=1+1"}`, asSteward).Want(200)

	// The room outlives a flush, a reload and a restart, and a file without its template is refused.
	rig.Must(t, redis.Servers[0].FlushAll(t.Context()).Err())
	b.Reloading("ok", func() { b.Configure(opts.Config + "\ncors: {}") })
	b.Reloading("error", func() { b.Configure(strings.Replace(opts.Config, "  event: {", "  other: {", 1)) })
	wantText(t, b.Sidecar.Output(), "from which the room e-tour was made")
	a.Sidecar.Stop()
	a.StartSidecar()
	rig.Eventually(t, "the restarted replica answers", func() bool {
		r := a.Get("/events/tour/buy")
		if r.Status == 200 {
			t.Fatal("the event was open")
		}
		return r.Status == 403
	})
	b.Get("/events/tour/done", pageLoad, "Seawall-Token: "+inside.token).Want(200)
	fan.becomes("admitted")
	waiter.is("waiting")

	wantText(t, refusedCommand(t, a, "delete", "e-tour"), "e-tour has 2 visitors", "nothing was deleted")
	deleting := exec.Command(rig.Tool(t, "extproc"), "room", "delete", "e-tour", "--config", a.File)
	deleting.Stdin = strings.NewReader("e-tour\n")
	rig.Must(t, deleting.Run())
	awaitInForce(t, a, 2)
	b.Get("/events/tour/buy").Want(200)
	b.Get("/.seawall/rooms/e-tour/join?next=/events/tour/buy", pageLoad).Want(307, "Location: /events/tour/buy")
	if _, metrics := a.AdminGet("/metrics"); strings.Contains(metrics, "e-tour") {
		t.Error("the deleted room still has metrics")
	}

	if r := reportOf(t, a, "e-tour"); r.Joined != 3 || r.Admitted != 2 || r.Completed != 1 || r.Lanes[1].Admitted != 1 {
		t.Errorf("the report of the deleted room is %+v", r)
	}
	csv := adminOf(t, b).Get("/rooms/e-tour/report?format=csv", asViewer).Want(200, "Content-Type: text/csv; charset=utf-8")
	wantText(t, csv.Body, "box-office,'=1+1")

	// Made again, it has neither the old visitors nor the old message.
	roomCommand(t, b, "create", "e-tour", "--template", "event", "--capacity", "3")
	awaitInForce(t, b, 2)
	a.Get("/events/tour/buy", "Seawall-Token: "+fan.token).WantRefusal(403, "token_ended")
	if answer := visit(t, a, "e-tour").becomes("admitted").answer; answer["message"] != nil {
		t.Errorf("a newcomer is told %v", answer)
	}
	if got, want := actionsOf(t, a, "e-tour"), "admin create, box-office set, admin delete, admin create"; got != want {
		t.Errorf("the history is %q, want %q", got, want)
	}
	if now, last := reportOf(t, a, "e-tour"), reportOf(t, a, "e-tour", "--sale", "1"); now.Joined != 1 || last.Joined != 3 {
		t.Errorf("%d have joined this sale, and %d the last", now.Joined, last.Joined)
	}
}

func TestAReplicaWithoutTheListOpensNothing(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	s := rig.Start(t, events(t, redis.Config))
	roomCommand(t, s, "create", "e-tour", "--template", "event")
	inside, waiter := visit(t, s, "e-tour").becomes("admitted"), visit(t, s, "e-tour").is("waiting")

	redis.Servers[0].Process.Signal(syscall.SIGSTOP)
	defer redis.Servers[0].Process.Signal(syscall.SIGCONT)
	adminOf(t, s).Do("PUT", "/rooms/e-gala", `{"template": "event"}`, asOwner).Want(503)
	s.Get("/events/other/buy").Want(200)
	s.Sidecar.Stop()
	s.StartSidecar()
	rig.Eventually(t, "the replica answers", func() bool { return s.Get("/elsewhere").Status == 200 })
	s.Get("/events/tour/buy").WantRefusal(503, "room_unavailable")
	s.Get("/events/%74our/buy").WantRefusal(503, "room_unavailable")
	s.Get("/events/tour", pageLoad).Want(503, "Retry-After: 1", "Content-Type: text/html; charset=utf-8")
	s.Get("/events/tour/buy", "Seawall-Token: "+inside.token).Want(200)
	waiter.send().WantRefusal(503, "room_unavailable")
	adminOf(t, s).Get("/rooms", asViewer).Want(503)
	s.AwaitMetric(`seawall_degraded{reason="rooms_unknown"}`, 1)

	redis.Servers[0].Process.Signal(syscall.SIGCONT)
	rig.Eventually(t, "the list is learnt", func() bool { return s.Get("/events/other/buy").Status == 200 })
	waiter.is("waiting")
}

func TestWithoutRedisARoomIsKeptOnDisk(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, events(t, "state_dir: state"))
	name := adminOf(t, s).Do("PUT", "/rooms/e-tour.2027", `{"template": "event"}`, asOwner).Want(201).JSON()["room"].(string)
	inside, waiter := visit(t, s, name).becomes("admitted"), visit(t, s, name).is("waiting")
	s.Sidecar.Stop()
	s.StartSidecar()
	rig.Eventually(t, "the replica answers", func() bool { return s.Get("/elsewhere").Status == 200 })
	s.Get("/events/tour.2027/buy").WantRefusal(403, "token_missing")
	s.Get("/events/tour.2027/done", pageLoad, "Seawall-Token: "+inside.token).Want(200)
	waiter.becomes("admitted")
	if r := reportOf(t, s, "e-tour.2027"); r.Joined != 2 || r.Admitted != 2 || r.Completed != 1 || r.Partial != "" || len(r.Actions) != 1 {
		t.Errorf("the report is %+v", r)
	}
	page := filepath.Join(t.TempDir(), "report.html")
	roomCommand(t, s, "report", name, "-o", page, "--zone", "Asia/Seoul")
	html, err := os.ReadFile(page)
	rig.Must(t, err)
	wantText(t, string(html), `<dd id="admitted">2</dd>`, "Times are in Asia/Seoul")

	s.Sidecar.Stop()
	s.Write("state/rooms/list.json", `{"format": 1, "entr`)
	if out, err := rig.Output(exec.Command(rig.Tool(t, "extproc"), "serve", "--config", s.File)); err == nil {
		t.Errorf("a sidecar has served without its list of rooms: %s", out)
	} else {
		wantText(t, err.Error(), "read the list of rooms")
	}
}

func TestEachRoleDoesOnlyWhatItMay(t *testing.T) {
	t.Parallel()
	opts := events(t, "rooms: {sale: {capacity: 1}}")
	s := rig.Start(t, opts)
	admin := adminOf(t, s)
	const event = `{"template": "event"}`
	tokens := []string{"Authorization: Bearer wrong", asViewer, asSteward, asOwner}
	for _, c := range []struct {
		least              string
		method, path, body string
	}{
		{asOwner, "PUT", "/rooms/e-tour", event},
		{asViewer, "GET", "/rooms", ""},
		{asViewer, "GET", "/status", ""},
		{asViewer, "GET", "/replica", ""},
		{asViewer, "GET", "/rooms/e-tour", ""},
		{asViewer, "GET", "/rooms/e-tour/preview", ""},
		{asViewer, "GET", "/rooms/e-tour/visitors/ann", ""},
		{asViewer, "GET", "/rooms/e-tour/history", ""},
		{asViewer, "GET", "/rooms/e-tour/report", ""},
		{asSteward, "POST", "/rooms/e-tour/pause", ""},
		{asSteward, "DELETE", "/rooms/e-tour/visitors/ann", ""},
		{asSteward, "POST", "/cache/purge", `{"tags": ["a"]}`},
		{asOwner, "POST", "/rooms/e-tour/%72eset", ""},
		{asOwner, "DELETE", "/rooms/e-tour", ""},
	} {
		admin.Do(c.method, c.path, c.body).Want(http.StatusUnauthorized)
		admin.Do(c.method, c.path, c.body, tokens[0]).Want(http.StatusUnauthorized)
		for _, token := range tokens[1:slices.Index(tokens, c.least)] {
			admin.Do(c.method, c.path, c.body, token).Want(http.StatusForbidden)
		}
		if r := admin.Do(c.method, c.path, c.body, c.least); r.Status/100 != 2 {
			t.Errorf("%s %s: %s", c.method, c.path, r)
		}
	}
	for _, open := range []string{"/metrics", "/healthz", "/readyz"} {
		admin.Get(open).Want(200)
	}
	if got, want := actionsOf(t, s, "e-tour"), "admin create, box-office pause, box-office revoke, admin reset, admin delete"; got != want {
		t.Errorf("the history is %q, want %q", got, want)
	}

	for body, want := range map[string]string{
		`{}`:                                 "template: missing",
		`{"template": "gala"}`:               `expected a name from room_templates (event), but found \"gala\"`,
		`{"template": "event", "rate": "5"}`: "rate: expected",
		`{"template": "event", "opens_at": "now", "closes_at": "2001-01-01T00:00:00Z"}`: "expected a time after opens_at",
	} {
		wantText(t, admin.Do("PUT", "/rooms/e-gala", body, asOwner).Want(400).Body, want)
	}
	admin.Do("PUT", "/rooms/SALE", event, asOwner).Want(409)
	admin.Do("DELETE", "/rooms/sale", "", asOwner).Want(409)
	wantText(t, roomCommand(t, s, "create", "gala", "--template", "event"), "guards nothing")
	admin.Do("PUT", "/rooms/gala", event, asOwner).Want(200)
	admin.Do("PUT", "/rooms/gala", event, asOwner, "If-None-Match: *").Want(412)
	wantText(t, roomCommand(t, s, "create", "gala", "--template", "event", "--capacity", "9"), "0 of 9")
	if got, want := actionsOf(t, s, "gala"), "admin create, admin update"; got != want {
		t.Errorf("the history is %q, want %q", got, want)
	}

	// Without admins, only the history and the report need a token to be read.
	s.Reloading("ok", func() { s.Configure(strings.Replace(opts.Config, "admins:", "#", 1)) })
	admin.Get("/rooms/gala").Want(200)
	admin.Get("/rooms/gala/history").Want(401)
	admin.Get("/rooms/gala/report", asSteward).Want(401)
}

func TestRoomsPastTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	var rooms strings.Builder
	for i := range 1990 {
		fmt.Fprintf(&rooms, "r%d: {}, ", i)
	}
	s := rig.Start(t, events(t, "rooms: {"+rooms.String()+"}"))
	for i := range 10 {
		adminOf(t, s).Do("PUT", fmt.Sprint("/rooms/e-", i), `{"template": "event"}`, asOwner).Want(201)
	}
	wantText(t, refusedCommand(t, s, "create", "e-more", "--template", "event"), "at most 2000 rooms")
	rig.Eventually(t, "idle rooms have no series", func() bool {
		_, metrics := s.AdminGet("/metrics")
		return !strings.Contains(metrics, `room="e-`) && strings.Contains(metrics, "seawall_rooms 2000")
	})
}
