package chaos

import (
	"slices"
	"strings"
	"testing"
	"time"
)

const sec = time.Second

// wantFindings alters the valid story in each way, and expects a violation from each. Its
// evidence must hold the text after the colon in the case's name, if there is one.
func wantFindings(t *testing.T, want Violation, cases map[string]func(*story)) {
	for name, alter := range cases {
		name, evidence, _ := strings.Cut(name, ": ")
		t.Run(name, func(t *testing.T) {
			s := validStory()
			alter(s)
			if got := s.check(); !slices.ContainsFunc(got, func(f Finding) bool { return f.Violation == want && strings.Contains(f.Evidence, evidence) }) {
				t.Errorf("want %q with %q, got %q", want, evidence, got)
			}
		})
	}
}

func TestValidStoryPasses(t *testing.T) {
	if got := validStory().check(); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestCheckFindsLostPlaces(t *testing.T) {
	wantFindings(t, LostPlace, map[string]func(*story){
		"lapsed":                     func(s *story) { s.call("cy in").State = "lapsed" },
		"lapsed after a lost answer": func(s *story) { s.call("bob waits").Status, s.call("bob in").State = 0, "lapsed" },
		"lapsed on a new replica after an outage": func(s *story) {
			s.fault(RedisEmpty, 300*ms, 4400*ms)
			s.restart(a1, 4400*ms, true)
			s.call("bob waits").Paused, s.call("bob in").State = true, "lapsed"
			s.move("bob in", 6*sec)
		},
		"sent back to the start": func(s *story) { s.call("bob waits").State = "new" },
		"closed unasked":         func(s *story) { s.call("bob waits").State = "closed" },
		"given another's place":  func(s *story) { s.call("bob waits").Visitor = "cy" },
		"moved back":             func(s *story) { s.call("bob waits").Ahead = new(2) },
	})
}

func TestCheckFindsJumps(t *testing.T) {
	wantFindings(t, Jump, map[string]func(*story){
		"overtaken":                 func(s *story) { s.overtake(a1, a1, 1) },
		"under open, with Redis up": func(s *story) { s.command(Open, calmAt); s.overtake(a1, a1, 1) },
		"by a replica that does not know the line": func(s *story) {
			s.fault(RedisDown, calmAt, calmAt+sec)
			s.command(Open, calmAt)
			s.overtake(a2, b1, 2)
		},
	})
}

func TestCheckFindsEndedSessions(t *testing.T) {
	wantFindings(t, EndedSession, map[string]func(*story){
		"a good token refused":         func(s *story) { s.refuse("ada shops", "token_invalid") },
		"ended unasked":                func(s *story) { s.refuse("ada leaves", "token_ended") },
		"invalid after a lost renewal": func(s *story) { s.restart(a1, 1100*ms, true); s.refuse("ada leaves", "token_invalid") },
		"ended after a lost renewal":   func(s *story) { s.restart(a1, 1100*ms, true); s.refuse("ada leaves", "token_ended") },
		"refused after Redis and a replica went together": func(s *story) {
			s.fault(RedisEmpty, 100*ms, 900*ms)
			s.restart(a1, 100*ms, true)
			s.refuse("ada shops", "token_ended")
		},
	})
}

func TestCheckFindsStaleTokens(t *testing.T) {
	wantFindings(t, StaleTokenAccepted, map[string]func(*story){
		"after expiry":                   func(s *story) { s.letIn("bob", a1, 9000*ms) },
		"after expiry, in a freeze":      func(s *story) { s.fault(RedisFrozen, 5*sec, time.Minute); s.letIn("bob", b1, 9000*ms) },
		"after leaving":                  func(s *story) { s.letIn("ada", b1, 4010*ms) },
		"after paying":                   func(s *story) { s.call("ada leaves").Action = Pay; s.letIn("ada", b1, 4010*ms) },
		"where it left, in a freeze":     func(s *story) { s.fault(RedisFrozen, 0, 9*sec); s.letIn("ada", a1, 4010*ms) },
		"long after a freeze":            func(s *story) { s.fault(RedisFrozen, 0, 2040*ms); s.letIn("ada", b1, 4050*ms) },
		"an end that Redis was slow for": func(s *story) { s.fault(RedisLagged, 3*sec, 3100*ms); s.letIn("ada", b1, 4050*ms) },
		"an end forgotten in a flush":    func(s *story) { s.fault(RedisFlushed, 4020*ms, 6*sec); s.letIn("ada", b1, 4050*ms) },
		"an end lost in a gentle stop":   func(s *story) { s.restart(a1, 2005*ms, false); s.letIn("ada", b1, 4050*ms) },
		"an end unknown to a successor":  func(s *story) { s.restart(b1, 4*sec, true); s.letIn("ada", b2, 4050*ms) },
	})
}

func TestCheckFindsSessionsOverCapacity(t *testing.T) {
	wantFindings(t, OverCapacity, map[string]func(*story){
		"before a seat was left":                func(s *story) { s.move("bob in", 1900*ms) },
		"before a token expired":                func(s *story) { s.call("bob in").ReceivedExpiry = 9600 * ms },
		"to a renewed seat":                     func(s *story) { s.drop("ada leaves") },
		"to a seat that a dead replica renewed": func(s *story) { s.restart(a1, 1100*ms, true); s.drop("ada leaves") },
		"without a token: never":                func(s *story) { s.Arrivals = append(s.Arrivals, Arrival{ID: "ed", Action: Shop}) },
		"after open has run out":                func(s *story) { s.command(Open, calmAt-3*sec); s.admit(2, calmAt, 4*sec) },
		"to a seat that open filled": func(s *story) {
			s.fault(RedisEmpty, calmAt-sec, calmAt+sec)
			s.command(Open, calmAt)
			s.admit(1, calmAt+100*ms, 9*sec)
			s.admit(1, calmAt+3*sec, 4*sec)
		},
		"after the capacity went back down": func(s *story) {
			s.command(Set, calmAt-9*sec).Capacity = 2
			s.command(Set, calmAt-3*sec).Capacity = 1
			s.admit(2, calmAt, 4*sec)
		},
	})
}

func TestCheckFindsAdmissionsOverTheRate(t *testing.T) {
	wantFindings(t, OverRate, map[string]func(*story){
		"the room's own: the rate of sale": func(s *story) { s.admit(3, calmAt, 15*ms) },
		"beyond the seats: opened":         func(s *story) { s.command(Open, calmAt); s.admit(3, calmAt, 4*sec) },
		"without Redis: opened": func(s *story) {
			s.fault(RedisDown, calmAt-sec, calmAt+sec)
			s.command(Open, calmAt)
			s.admit(4, calmAt, 15*ms)
		},
	})
}

func TestCheckFindsDisobedience(t *testing.T) {
	wantFindings(t, Disobeyed, map[string]func(*story){
		"admitted in a pause": func(s *story) { s.command(Pause, calmAt-3*sec); s.admit(1, calmAt, sec) },
		"a close lost with Redis": func(s *story) {
			s.command(Close, calmAt-9*sec)
			s.fault(RedisEmpty, calmAt-9*sec, calmAt-5*sec)
			s.admit(1, calmAt, sec)
		},
		"admitted by a blind guard: guard": func(s *story) { s.fault(GuardBlind, calmAt-5*sec, calmAt+sec); s.admit(1, calmAt, sec) },
		"a command refused":                func(s *story) { s.command(Pause, calmAt).Error = "the file is bad" },
		"refused by a full Redis":          func(s *story) { s.fault(RedisFull, calmAt, calmAt+sec); s.command(Pause, calmAt).Error = "OOM" },
		"open refused without Redis":       func(s *story) { s.fault(RedisDown, calmAt, calmAt+sec); s.command(Open, calmAt).Error = "no Redis" },
	})
}

func TestCheckFindsLimitsOverTheirBounds(t *testing.T) {
	wantFindings(t, OverLimit, map[string]func(*story){
		"one over the burst":           func(s *story) { s.spend(1, 0) },
		"faster than the rate":         func(s *story) { s.spend(1, 1900*ms) },
		"savings beyond the burst":     func(s *story) { s.spend(3, calmAt) },
		"two more bursts for a flush":  func(s *story) { s.fault(RedisFlushed, calmAt, calmAt+sec); s.spend(5, calmAt) },
		"two more bursts for a freeze": func(s *story) { s.fault(RedisFrozen, calmAt, calmAt+sec); s.spend(5, calmAt) },
		"a burst after an outage":      func(s *story) { s.fault(RedisFrozen, calmAt-2*sec, calmAt-sec); s.spend(3, calmAt) },
		"a burst for a restart":        func(s *story) { s.restart(a1, calmAt, true); s.spend(3, calmAt) },
		"a burst for a paused replica": func(s *story) { s.fault(ReplicaThrottled, calmAt, calmAt+sec); s.spend(3, calmAt) },
		"a burst for each slow pulse":  func(s *story) { s.fault(LinksSlow, calmAt, calmAt+time.Minute); s.spendDoubly() },
		"one address over its burst":   func(s *story) { s.pass(1, Call{Action: Search, Address: "home"}) },
		"one visitor over its burst":   func(s *story) { s.pass(2, Call{Action: Shop, Who: "ada", Sent: 1000 * ms}) },
	})
}

func TestCheckFindsWrongPages(t *testing.T) {
	wantFindings(t, WrongVisitor, map[string]func(*story){
		"another member's page":            func(s *story) { s.call("personal hit").Who = "ed" },
		"a member's page shown to all":     func(s *story) { s.arrival("shared fill").For = "ed" },
		"another URL's page":               func(s *story) { s.call("shared hit").Path = "/catalog/2" },
		"a page from nowhere":              func(s *story) { s.call("ada shops").Page = "forged" },
		"another visitor's cart":           func(s *story) { s.arrival("ada shops").For = "bob" },
		"a hit on a route without a cache": func(s *story) { s.arrival("ada shops").ID = "earlier" },
	})
	wantFindings(t, PurgedPage, map[string]func(*story){
		"a purged page":                  func(s *story) { s.browse(b1, 3010*ms) },
		"kept where purged, in a freeze": func(s *story) { s.fault(RedisFrozen, 0, 2*sec); s.browse(a1, 3010*ms) },
	})
}

func TestCheckFindsLostWrites(t *testing.T) {
	wantFindings(t, LostWrite, map[string]func(*story){
		"it never came: neither":           func(s *story) { s.arrival("order").ID = "another" },
		"it was only refused: neither":     func(s *story) { s.arrival("order").Served = false },
		"declined and not listed: neither": func(s *story) { s.Letters = s.Letters[1:] },
		"in doubt and not listed: lacks":   func(s *story) { s.Letters = s.Letters[:1] },
	})
}

func TestCheckFindsOrdersMadeTwice(t *testing.T) {
	wantFindings(t, DoubleOrder, map[string]func(*story){
		"one that was done":     func(s *story) { s.redeliver("order") },
		"one that was in doubt": func(s *story) { s.redeliver("cut off") },
		"one without a 202":     func(s *story) { s.call("order").Status = 0; s.redeliver("order") },
	})
}

func TestCheckFindsFalseReceipts(t *testing.T) {
	wantFindings(t, FalseReceipt, map[string]func(*story){
		"done without an order: was done":       func(s *story) { s.call("has failed").Outcome = done },
		"done before the order: was done":       func(s *story) { s.arrival("order").At = sec },
		"done in answer to a retry: was done":   func(s *story) { s.call("sold out").Outcome = done },
		"failed with an order: had failed":      func(s *story) { s.call("is in doubt").Outcome = failed },
		"failed and then ordered: had failed":   func(s *story) { s.redeliver("sold out") },
		"listed as failed, with an order: list": func(s *story) { s.Letters[1].State = failed },
	})
}

func TestCheckFindsWritesAcrossSenders(t *testing.T) {
	wantFindings(t, WrongVisitor, map[string]func(*story){
		"a response shown to another sender: jo asked":    func(s *story) { s.call("jo pries").Status, s.call("jo pries").Page = 200, "thanks" },
		"another sender's response: cut off":              func(s *story) { s.call("is done").Page = "unread" },
		"the response to another write: sold out":         func(s *story) { s.call("is done").Page = "sorry" },
		"an order without its credential: made the order": func(s *story) { s.arrival("cut off").For = "" },
	})
}

func TestCheckFindsRefusalsWithoutCause(t *testing.T) {
	wantFindings(t, NeedlessRefusal, map[string]func(*story){
		"a paused replica blames Redis": func(s *story) {
			s.fault(ReplicaThrottled, calmAt, calmAt+sec)
			s.blameRedis(calmAt)
			s.succeed(Call{ID: "between", Action: Reserve, Sent: calmAt + 400*ms})
			s.blameRedis(calmAt + 800*ms)
		},
		"a write given up for a fault: never declined": func(s *story) { s.arrival("sold out").Declined = false },
		"a slow pod counts as gone":                    func(s *story) { s.add(Call{Action: Shop, Sent: roundAt, Status: 503, Reason: "no_pod"}) },
	})
}

func TestCheckFindsTooFewPods(t *testing.T) {
	wantFindings(t, TooFewPods, map[string]func(*story){
		"none for those inside": func(s *story) { s.call("demand").Pods = 0 },
		"fewer than an event's": func(s *story) { s.call("event on A1 afterwards").Pods = 39 },
	})
}

func TestCheckFindsWhatNeverRecovers(t *testing.T) {
	wantFindings(t, NoRecovery, map[string]func(*story){
		"one visitor: never admitted":        func(s *story) { s.drop("cy in") },
		"joins: no newcomer":                 func(s *story) { s.drop("fay in") },
		"admissions: nobody was admitted":    func(s *story) { s.drop("fay in"); s.drop("eve in") },
		"a replica's line: B never showed":   func(s *story) { s.call("fay in").Replica = a1 },
		"a replica's limits: reserve":        func(s *story) { s.drop("reserve on B1") },
		"a replica's buffer: write":          func(s *story) { s.call("write on A1 afterwards").Status = 503 },
		"a replica's scaler: scale":          func(s *story) { s.call("scale on B1 afterwards").Status = 0 },
		"before the next faults: 3601.00s":   func(s *story) { s.fault(OriginSlow, roundAt+2*sec, roundAt+3*sec) },
		"a line in a full Redis: those who ": func(s *story) { s.fault(RedisFull, roundAt, roundAt+2*sec) },
	})
}

func TestCheckFindsVacuousRuns(t *testing.T) {
	wantFindings(t, Vacuous, map[string]func(*story){
		"seats: ever full":                  func(s *story) { s.command(Set, -time.Minute).Capacity = 2 },
		"ends: no ended token":              func(s *story) { s.drop("ada is back"); s.drop("cy is back") },
		"expiry: no expired token":          func(s *story) { s.drop("bob is back") },
		"refusals: search was never":        func(s *story) { s.drop("by address") },
		"charges: let nothing through":      func(s *story) { s.drop("pass ") },
		"hits: no shared page":              func(s *story) { s.arrival("shared fill").ID = "shared hit" },
		"members: no personal page":         func(s *story) { s.drop("personal hit") },
		"purges: nothing was purged":        func(s *story) { s.call("purge").Status = 503 },
		"writes: no write":                  func(s *story) { s.drop("order"); s.drop("sold out"); s.drop("cut off") },
		"letters: no accepted write failed": func(s *story) { s.drop("sold out") },
		"responses: no sender got":          func(s *story) { s.drop("is done") },
		"strangers: no response was kept":   func(s *story) { s.drop("jo pries") },
		"the scaler: never answered":        func(s *story) { s.drop("demand") },
		"faults: no fault":                  func(s *story) { s.Faults = nil },
		"one fault: did not overlap":        func(s *story) { s.Faults = s.Faults[1:] },
		"in a row: did not overlap":         func(s *story) { s.Faults[0].Lifting, s.Faults[1].Injected = roundAt+100*ms, roundAt+200*ms },
		"the line: nobody had a place":      func(s *story) { s.drop("eve joins") },
		"tokens: nobody had a session":      func(s *story) { s.drop("dee shops") },
		"load: no request to write met":     func(s *story) { s.drop("write in the faults") },
	})
}

func TestExplainTellsWhatTheVisitorSaw(t *testing.T) {
	s := validStory()
	s.call("bob in").State, s.call("bob in").ReceivedExpiry, s.call("bob in").Replica = "lapsed", 0, a2
	const want = `BROKEN: lost place (1)
- bob had a place from 0.11s, and at 4.51s A2 told it "lapsed"
What bob saw:
   0.10s  poll: 200 waiting behind 1, on A1, A1
   4.50s  poll: 200 lapsed, on A2
   9.60s  shop: 403, on A1
`
	if got := s.Explain(s.check())[0]; got != want {
		t.Errorf("got:\n%s", got)
	}
}
