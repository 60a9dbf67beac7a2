package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// roundAt is when a story's own faults begin, long after all that a test alters.
	roundAt = time.Hour
	// calmAt is a time after that round, at which the room is empty.
	calmAt = 2 * time.Hour
)

var (
	a1, a2 = Replica{0, 0}, Replica{0, 1}
	b1, b2 = Replica{1, 0}, Replica{1, 1}

	storyLimit  = Limit{Rate: 1, Burst: 2}
	storyBounds = Bounds{
		Replicas: 2, Session: 4 * time.Second, EventPods: 40,
		Rooms:  map[string]Room{"sale": {Capacity: 1, Rate: 2, Guarded: true}},
		Limits: map[Action]Limit{Spend: storyLimit, Search: storyLimit, Shop: storyLimit},
	}
)

// A story is the logs of a small run, which a test alters to provoke a finding.
type story struct{ Logs }

// validStory has one seat, which ada, bob and cy take in turn, and then try again. It spends
// the whole budget. Long after that come two faults, which dee and eve live through.
func validStory() *story {
	s := &story{}
	s.visit(
		Call{ID: "ada in", Action: Poll, Sent: 0, State: "admitted", ReceivedExpiry: 4000 * ms},
		Call{ID: "bob joins", Action: Poll, Sent: 100 * ms, State: "waiting", Ahead: new(1)},
		Call{ID: "cy joins", Action: Poll, Sent: 200 * ms, State: "waiting", Ahead: new(2)},
		Call{ID: "ada shops", Action: Shop, Sent: 1000 * ms, Path: "/sale", Page: "cart", SentExpiry: 4000 * ms, ReceivedExpiry: 5000 * ms},
		Call{ID: "bob waits", Action: Poll, Sent: 1500 * ms, State: "waiting", Ahead: new(1)},
		Call{ID: "ada leaves", Action: Leave, Sent: 2000 * ms, SentExpiry: 5000 * ms, Status: 204},
		Call{ID: "ada is back", Action: Shop, Replica: b1, Sent: 4100 * ms, SentExpiry: 5000 * ms, Status: 403},
		Call{ID: "bob in", Action: Poll, Sent: 4500 * ms, State: "admitted", ReceivedExpiry: 8000 * ms},
		Call{ID: "cy waits", Action: Poll, Sent: 5000 * ms, State: "waiting", Ahead: new(0)},
		Call{ID: "cy in", Action: Poll, Sent: 9500 * ms, State: "admitted", ReceivedExpiry: 14000 * ms},
		Call{ID: "bob is back", Action: Shop, Sent: 9600 * ms, SentExpiry: 8000 * ms, Status: 403},
		Call{ID: "cy leaves", Action: Leave, Sent: 10000 * ms, SentExpiry: 14000 * ms, Status: 204},
		Call{ID: "cy is back", Action: Shop, Sent: 13000 * ms, SentExpiry: 14000 * ms, Status: 403},

		Call{ID: "dee in", Action: Poll, Sent: roundAt - 2000*ms, State: "admitted", ReceivedExpiry: roundAt + 2000*ms},
		Call{ID: "eve joins", Action: Poll, Sent: roundAt - 1000*ms, State: "waiting", Ahead: new(0)},
		Call{ID: "eve waits", Action: Poll, Sent: roundAt + 500*ms, State: "waiting", Ahead: new(0)},
		Call{ID: "dee shops", Action: Shop, Sent: roundAt + 500*ms, SentExpiry: roundAt + 2000*ms, Status: 429},
		Call{ID: "eve in", Action: Poll, Sent: roundAt + 3000*ms, State: "admitted", ReceivedExpiry: roundAt + 7000*ms},
		Call{ID: "fay in", Action: Poll, Replica: b1, Sent: roundAt + 8000*ms, State: "admitted", ReceivedExpiry: roundAt + 12000*ms},
	)
	s.add(
		Call{ID: "shared hit", Action: Browse, Who: "di", Path: "/catalog", Page: "list"},
		Call{ID: "purge", Action: Purge, Sent: 1000 * ms, Path: "/catalog", Page: "done"},
		Call{ID: "personal hit", Action: BrowsePersonal, Who: "di", Path: "/account", Page: "di's"},
		Call{ID: "limited", Action: Spend, Status: 429},
		Call{ID: "limited by address", Action: Search, Status: 429},
		Call{ID: "order", Action: Write, Who: "ivy", Status: 202, Outcome: "queued"},
		Call{ID: "sold out", Action: Write, Who: "ivy", Status: 202, Outcome: "queued"},
		Call{ID: "cut off", Action: Write, Who: "jo", Status: 202, Outcome: "queued"},
		Call{ID: "is done", Action: Follow, Who: "ivy", Write: "order", Sent: 500 * ms, Outcome: done, Page: "thanks"},
		Call{ID: "has failed", Action: Follow, Who: "ivy", Write: "sold out", Sent: 500 * ms, Status: 410, Outcome: failed},
		Call{ID: "is in doubt", Action: Follow, Who: "jo", Write: "cut off", Sent: 500 * ms, Status: 502, Outcome: inDoubt},
		Call{ID: "jo pries", Action: Pry, Who: "jo", Write: "order", Sent: 600 * ms, Status: 403, Reason: "not_the_sender", Outcome: done},
		Call{ID: "demand", Action: Scale, Sent: 7000 * ms, Pods: 1},
	)
	s.Arrivals = []Arrival{
		{ID: "ada shops", Action: Shop, Path: "/sale", At: 1001 * ms, Served: true, Page: "cart", For: "ada"},
		{ID: "shared fill", Action: Browse, Path: "/catalog", Served: true, Page: "list"},
		{ID: "purge", Action: Browse, Path: "/catalog", At: 1001 * ms, Served: true, Page: "done"},
		{ID: "personal fill", Action: BrowsePersonal, Path: "/account", Served: true, Page: "di's", For: "di"},
		{ID: "order", Action: Write, At: 100 * ms, Served: true, Page: "thanks", For: "ivy"},
		{ID: "sold out", Action: Write, At: 200 * ms, Declined: true, Page: "sorry", For: "ivy"},
		{ID: "cut off", Action: Write, At: 200 * ms, Served: true, Page: "unread", For: "jo"},
	}
	s.Letters = []Letter{{"sold out", failed}, {"cut off", inDoubt}}
	s.spend(2, 0)
	s.spend(1, 1000*ms)
	s.pass(2, Call{Action: Search, Address: "home"})

	for _, kind := range []Kind{OriginSlow, DrainKilled} {
		s.Faults = append(s.Faults, Fault{Kind: kind, Began: roundAt, Injected: roundAt, Lifting: roundAt + time.Second, Ended: roundAt + time.Second})
	}
	for _, action := range []Action{Spend, Reserve, BrowsePersonal, Write, Scale} {
		s.add(Call{ID: fmt.Sprint(action, " in the faults"), Action: action, Sent: roundAt, Status: 503})
	}
	for _, replica := range []Replica{a1, b1} {
		for _, action := range []Action{Shop, Reserve, Browse, Write, Scale, ScaleEvent} {
			s.succeed(Call{ID: fmt.Sprint(action, " on ", replica, " afterwards"), Action: action, Who: "eve", Replica: replica, Sent: roundAt + 4000*ms, Pods: 40})
		}
	}
	return s
}

func (s *story) check() []Finding { return Check(s.Logs, storyBounds).Findings }

// add logs calls that take 10 ms, and are answered with 200 unless they say otherwise.
func (s *story) add(calls ...Call) {
	for _, c := range calls {
		if c.Done = c.Sent + 10*ms; c.Action != GiveUp {
			c.Status = cmp.Or(c.Status, 200)
		}
		s.Calls = append(s.Calls, c)
	}
}

// visit logs calls to the room. The first word of each ID is the visitor.
func (s *story) visit(calls ...Call) {
	for _, c := range calls {
		c.Who, _, _ = strings.Cut(c.ID, " ")
		c.Room, c.Visitor = "sale", c.Who
		s.add(c)
	}
}

// succeed logs a call, and the page that the origin made for it.
func (s *story) succeed(c Call) {
	c.Page = c.ID
	s.add(c)
	a := Arrival{ID: c.ID, Action: c.Action, At: c.Sent + ms, Served: true, Page: c.ID}
	if c.Action == Shop || c.Action == Write {
		a.For = c.Who
	}
	s.Arrivals = append(s.Arrivals, a)
}

func (s *story) call(id string) *Call {
	return &s.Calls[slices.IndexFunc(s.Calls, func(c Call) bool { return c.ID == id })]
}

func (s *story) arrival(id string) *Arrival {
	return &s.Arrivals[slices.IndexFunc(s.Arrivals, func(a Arrival) bool { return a.ID == id })]
}

// redeliver has the origin take a write once more.
func (s *story) redeliver(id string) {
	again := *s.arrival(id)
	again.At, again.Page, again.Served, again.Declined = again.At+time.Second, "again", true, false
	s.Arrivals = append(s.Arrivals, again)
}

// drop removes the calls whose IDs contain a text.
func (s *story) drop(text string) {
	s.Calls = slices.DeleteFunc(s.Calls, func(c Call) bool { return strings.Contains(c.ID, text) })
}

// move has a call sent at another time.
func (s *story) move(id string, to time.Duration) { s.call(id).Sent, s.call(id).Done = to, to+10*ms }

// refuse answers a call with 403.
func (s *story) refuse(id, reason string) { s.call(id).Status, s.call(id).Reason = 403, reason }

// letIn adds a request to the shop that reaches the origin, just before a visitor is back.
func (s *story) letIn(who string, replica Replica, at time.Duration) {
	i := slices.IndexFunc(s.Calls, func(c Call) bool { return c.ID == who+" is back" })
	s.Calls = slices.Insert(s.Calls, i, Call{ID: "let in", Action: Shop, Who: who, Room: "sale", Replica: replica, Sent: at, Done: at + ms, SentExpiry: s.Calls[i].SentExpiry})
	s.Arrivals = append(s.Arrivals, Arrival{ID: "let in", Action: Shop, At: at + ms, For: who})
}

// admit lets n newcomers in, one after another, each for a stay.
func (s *story) admit(n int, at, stay time.Duration) {
	for range n {
		s.visit(Call{ID: fmt.Sprintf("newcomer%d in", len(s.Calls)), Action: Poll, Sent: at, State: "admitted", ReceivedExpiry: at + stay})
		at += 20 * ms
	}
}

// overtake has a latecomer admitted by one replica, before another tells an earlier visitor
// how many it has ahead.
func (s *story) overtake(by, told Replica, ahead int) {
	s.visit(
		Call{ID: "gus joins", Action: Poll, Replica: told, Sent: calmAt, State: "waiting", Ahead: &ahead},
		Call{ID: "hal in", Action: Poll, Replica: by, Sent: calmAt + 100*ms, State: "admitted", ReceivedExpiry: calmAt + 4000*ms},
		Call{ID: "gus tries", Action: Poll, Replica: by, Sent: calmAt + 200*ms, State: "waiting"},
		Call{ID: "gus waits", Action: Poll, Replica: told, Sent: calmAt + 300*ms, State: "waiting", Ahead: &ahead},
		Call{ID: "gus gives up", Action: GiveUp, Sent: calmAt + 400*ms},
	)
}

// browse moves the shared hit to another replica and time.
func (s *story) browse(replica Replica, at time.Duration) {
	s.call("shared hit").Replica = replica
	s.move("shared hit", at)
}

// fault stages a fault that hits slot A, if any. Both replicas use Redis as soon as it ends.
func (s *story) fault(kind Kind, from, to time.Duration) {
	s.Faults = append(s.Faults, Fault{Kind: kind, Began: from, Injected: from, Lifting: to, Ended: to})
	for _, replica := range []Replica{a1, b1} {
		s.succeed(Call{ID: fmt.Sprint(replica, " is back after ", kind), Action: Reserve, Replica: replica, Sent: to})
	}
}

// restart ends a replica, and starts the next at once.
func (s *story) restart(replica Replica, at time.Duration, killed bool) {
	s.Restarts = append(s.Restarts, Restart{Replica: replica, Killed: killed, Stopping: at, Stopped: at, Starting: at, Ready: at})
}

// command gives a command to replica A, and returns it.
func (s *story) command(verb Verb, at time.Duration) *Command {
	s.Commands = append(s.Commands, Command{Verb: verb, Room: "sale", Rate: 1, For: time.Second, Sent: at, Done: at + 10*ms})
	return &s.Commands[len(s.Commands)-1]
}

func (s *story) blameRedis(at time.Duration) {
	s.add(Call{Action: Reserve, Sent: at, Status: 503, Reason: "limits_unavailable"})
}

// pass takes n copies of a call through its limit at one moment.
func (s *story) pass(n int, c Call) {
	for range n {
		c.ID, c.Done = fmt.Sprint("pass ", len(s.Calls)), c.Sent+ms
		s.Calls = append(s.Calls, c)
		s.Arrivals = append(s.Arrivals, Arrival{ID: c.ID, Action: c.Action, At: c.Done, For: c.Who})
	}
}

func (s *story) spend(n int, at time.Duration) { s.pass(n, Call{Action: Spend, Sent: at}) }

// spendDoubly spends twice the limit's rate for a minute.
func (s *story) spendDoubly() {
	for i := range 60 {
		s.spend(2, calmAt+time.Duration(i)*time.Second)
	}
}
