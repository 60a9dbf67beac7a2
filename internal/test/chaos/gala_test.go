package chaos

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

const galaCodes = 5000

func galaCode(n int64) string { return fmt.Sprint("FAN-", n%galaCodes) }

func galaCodesFile() string {
	var file strings.Builder
	for n := range int64(galaCodes) {
		fmt.Fprintln(&file, galaCode(n))
	}
	return file.String()
}

// A guest is one visit to the gala.
type guest struct {
	*client
	who, code, ticket, token, proof string
	placed                          bool
}

// step makes the guest's next request, and reports whether its visit goes on.
func (g *guest) step() bool {
	request, h := Call{Action: Poll, Path: "/.seawall/rooms/gala/poll"}, header{"Seawall-Ticket": g.ticket, "Seawall-Code": g.code, "Seawall-Proof": g.proof}
	if g.token != "" {
		request, h = Call{Action: Shop, Path: "/gala"}, header{"Seawall-Token": g.token}
	}
	r := g.fleet.pick(g.random.Int())
	defer r.requests.Done()
	call := GalaCall{Who: g.who, Code: g.code, Sent: g.now()}
	a, err := g.exchange(r.Address, request, h)
	if err != nil {
		return true
	}
	call.Done, call.State, call.Reason, call.Crowded, call.HasPlace = g.now(), a.State, a.reason, a.Crowded, a.Ahead != nil
	if g.token != "" && a.status == http.StatusOK {
		call.State = "inside"
	}
	g.gala.add(call)

	g.ticket, g.token, g.proof, g.placed = cmp.Or(a.Ticket, g.ticket), cmp.Or(a.Token, g.token), "", g.placed || call.holds()
	if a.Challenge.Work != nil {
		g.proof, _ = a.Challenge.Work.Solve(g.ctx)
	}
	return a.State != "lapsed" && a.status != http.StatusForbidden
}

// attend comes with a new code, or with one that has been tried before, and stays for as long as it may.
func (c *client) attend() {
	n := c.codesTried.Add(1)
	if c.oneIn(2) {
		n = c.random.Int64N(n)
	}
	g := &guest{client: c, who: c.newID(), code: galaCode(n)}
	for g.step() {
		if c.closing.Load() || !c.pause() {
			return
		}
	}
}

// scalp keeps all that it has, and always has one more ticket trying to join.
func (c *client) scalp() {
	if !slices.ContainsFunc(c.guests, func(g *guest) bool { return !g.placed }) {
		c.guests = append(c.guests, &guest{client: c, who: c.newID()})
	}
	// The newest needs a ticket and a challenge before it can join.
	for newest, steps := c.guests[len(c.guests)-1], 0; steps < 2 && !newest.placed; steps++ {
		newest.step()
	}
	c.guests = slices.DeleteFunc(c.guests, func(g *guest) bool { return !g.step() })
}

func TestTheCheckerFindsAnUnfairGala(t *testing.T) {
	const s = time.Second
	call := func(who, code, state string, at time.Duration) GalaCall {
		return GalaCall{Who: who, Code: code, State: state, Sent: at, Done: at, HasPlace: state == "waiting"}
	}
	crowd := []GalaCall{call("a", "", "waiting", s), call("b", "", "waiting", s), call("c", "", "waiting", 2*s), call("a", "", "waiting", 3*s), call("b", "", "waiting", 3*s)}
	for want, logs := range map[string]Logs{
		"one code gave": {Gala: []GalaCall{call("a", "X", "admitted", s), call("b", "X", "admitted", 9*s)}},
		"still inside":  {Gala: []GalaCall{call("a", "X", "admitted", s), call("a", "X", "inside", 9*s)}},
		"held 3":        {Gala: crowd},
		"":              {Gala: crowd, Faults: []Fault{{Kind: RedisFlushed}}},
	} {
		found := slices.DeleteFunc(Check(logs, bounds).Findings, func(f Finding) bool { return f.Violation != Unfair })
		if len(found) != min(len(want), 1) || want != "" && !strings.Contains(found[0].Evidence, want) {
			t.Errorf("want %q, got %v", want, found)
		}
	}
}
