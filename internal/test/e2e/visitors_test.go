package e2e

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"seawall/internal/test/rig"
	"seawall/room"
)

const (
	pollURL    = "/.seawall/rooms/sale/poll"
	leaveURL   = "/.seawall/rooms/sale/leave"
	adminToken = "an admin token for tests"
	pageLoad   = "Accept: text/html,*/*;q=0.8"
)

// sale returns the options for a room with these settings, which guards /buy.
func sale(settings string, more ...string) rig.Options {
	return rig.Options{Files: map[string]string{"admin.token": adminToken + "\n"}, Config: `
keys_file: keys.json
admin_token_file: admin.token
rooms: {sale: {` + settings + `}}
routes:
  - {name: paid, match: {prefix: /buy/paid}, room: sale, ends_session: true}
  - {name: buy, match: {prefix: /buy}, room: sale}
` + strings.Join(more, "\n")}
}

func startSale(t *testing.T, settings string, more ...string) *rig.Stack {
	t.Helper()
	t.Parallel()
	return rig.Start(t, sale(settings, more...))
}

// steer runs `extproc room ACTION sale`, and returns the status that it prints.
func steer(t *testing.T, s *rig.Stack, action string, args ...string) (status room.Status) {
	t.Helper()
	out := rig.Extproc(t, append([]string{"room", action, "sale", "--json", "--config", s.File}, args...)...)
	rig.Must(t, json.Unmarshal([]byte(out), &status))
	return status
}

// awaitRoom waits until a replica's view of the room meets a condition.
func awaitRoom(t *testing.T, s *rig.Stack, what string, holds func(room.Status) bool) {
	t.Helper()
	rig.Eventually(t, what, func() bool {
		var status room.Status
		_, body := s.AdminGet("/rooms/sale")
		rig.Must(t, json.Unmarshal([]byte(body), &status))
		return holds(status)
	})
}

// An app speaks the line's protocol with headers.
type app struct {
	t             *testing.T
	via           rig.Client
	room          string // by default, sale
	header        []string
	ticket, token string
	answer        map[string]any
}

// arrive makes first contact.
func arrive(t *testing.T, via rig.Client, header ...string) *app {
	t.Helper()
	return (&app{t: t, via: via, header: header}).is("new")
}

func (a *app) at(s *rig.Stack) *app {
	a.via = s.Client
	return a
}

func (a *app) send() *rig.Response {
	return a.via.Do("POST", "/.seawall/rooms/"+cmp.Or(a.room, "sale")+"/poll", "", append(slices.Clone(a.header), "Seawall-Ticket: "+a.ticket)...)
}

func (a *app) poll() string {
	a.t.Helper()
	a.answer = a.send().Want(200, "Cache-Control: no-store", "Content-Type: application/json").JSON()
	for name, kept := range map[string]*string{"ticket": &a.ticket, "token": &a.token} {
		if text, ok := a.answer[name].(string); ok {
			*kept = text
		}
	}
	return a.answer["state"].(string)
}

func (a *app) is(state string) *app {
	a.t.Helper()
	if a.poll() != state {
		a.t.Fatalf("want %s, got %v", state, a.answer)
	}
	return a
}

func (a *app) waitsBehind(n int) *app {
	a.t.Helper()
	if a.is("waiting").answer["ahead"] != float64(n) {
		a.t.Fatalf("want %d ahead, got %v", n, a.answer)
	}
	return a
}

func (a *app) becomes(state string) *app {
	a.t.Helper()
	rig.Eventually(a.t, "a visitor is "+state, func() bool { return a.poll() == state })
	return a
}

func (a *app) buy() *rig.Response {
	r := a.via.Get("/buy", "Seawall-Token: "+a.token)
	if renewed := r.Header.Get("Seawall-Token"); renewed != "" {
		a.token = renewed
	}
	return r
}

func (a *app) hasEnded() {
	a.t.Helper()
	rig.Eventually(a.t, "the token has ended", func() bool { return a.buy().Header.Get("Seawall-Reason") == "token_ended" })
}

func (a *app) leave() {
	a.t.Helper()
	a.via.Do("POST", leaveURL, "", "Seawall-Token: "+a.token).Want(204)
}

func wantText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("want %q in:\n%.3000s", text, got)
		}
	}
}
