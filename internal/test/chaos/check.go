package chaos

import (
	"fmt"
	"time"
)

// Bounds are the settings that the fleet is held to.
type Bounds struct {
	Replicas  int
	Rooms     map[string]Room
	Session   time.Duration
	Limits    map[Action]Limit
	EventPods int // what the scheduled event asks for
}

// A Room is a room's settings in the file.
type Room struct {
	Capacity int
	Rate     float64 // admissions a second
	Guarded  bool    // it has the workload, and so the guard
}

// A Violation is a way in which a run can fail.
type Violation string

// The violations.
const (
	LostPlace          Violation = "lost place"
	Jump               Violation = "jump"
	EndedSession       Violation = "ended session"
	StaleTokenAccepted Violation = "token accepted after its session"
	OverCapacity       Violation = "session over capacity"
	OverRate           Violation = "admission over the rate"
	Disobeyed          Violation = "operator or guard not obeyed"
	OverLimit          Violation = "limit over its bound"
	WrongVisitor       Violation = "response across credentials"
	PurgedPage         Violation = "page served after its purge"
	LostWrite          Violation = "lost 202"
	DoubleOrder        Violation = "order made twice"
	FalseReceipt       Violation = "false receipt"
	NeedlessRefusal    Violation = "refusal without cause"
	TooFewPods         Violation = "too few pods asked for"
	NoRecovery         Violation = "no recovery"
	Unfair             Violation = "code, cap or max_session not kept"
	Vacuous            Violation = "vacuous run"
)

// A Finding is one violation, with the evidence for it.
type Finding struct {
	Violation Violation
	Who       string // the visitor whose calls show it, if any
	Evidence  string
}

// Totals say how much a run put to the test.
type Totals struct {
	Requests                         int
	Queued, Admitted                 int
	Opened                           int // admissions that only `open` allowed
	Full                             bool
	EndedTokens, ExpiredTokens       int // that were sent again, and refused
	Spent, Limited                   map[Action]int
	SharedHits, PersonalHits, Purges int
	CodesSeated                      int
	Accepted                         int
	Ordered, Failed, InDoubt         int // of the accepted writes
	Responses, PriesRefused          int // kept responses that a sender got, and that another did not
	ScalerAnswers                    int // while visitors were inside
}

// A Report is the verdict on a run, which passed if there are no findings.
type Report struct {
	Findings []Finding
	Totals   Totals
}

// Check holds a run to the promises. Where the logs leave the time of an event uncertain,
// it assumes the time that favours the fleet. The only delays that it assumes are those
// that the manual promises.
func Check(logs Logs, bounds Bounds) Report {
	c := &checker{Logs: logs, Bounds: bounds, jumped: map[*visit]bool{}}
	c.Totals = Totals{Requests: len(c.Calls), Spent: map[Action]int{}, Limited: map[Action]int{}}
	c.findOutages()
	c.findVisits()

	c.checkPlaces()
	c.checkTokens()
	c.checkSeats()
	c.checkGala()
	c.checkCommands()
	c.checkLimits()
	c.checkPages()
	c.checkPurges()
	c.checkWrites()
	c.checkRefusals()
	c.checkScaler()
	c.checkRecovery()
	c.checkCoverage()
	return c.Report
}

type checker struct {
	Logs
	Bounds
	Report
	// outages are those of everything. The limits wait less for Redis, and so have more.
	outages, limitOutages outages
	proofs                []Call // those that only a replica with Redis lets through
	visits                []*visit
	jumped                map[*visit]bool // those who have been reported for it
}

func (c *checker) report(violation Violation, who, format string, args ...any) {
	c.Findings = append(c.Findings, Finding{violation, who, fmt.Sprintf(format, args...)})
}

// at is a time of the run as a finding prints it.
type at time.Duration

func (t at) String() string { return fmt.Sprintf("%.2fs", time.Duration(t).Seconds()) }

// checkPages follows each page that a client saw back to the origin's log.
func (c *checker) checkPages() {
	pages := byPage(c.Arrivals)
	visitors := map[string]string{}
	for _, call := range c.Calls {
		if call.admitted() {
			visitors[call.Who] = call.Visitor
		}
		if call.Action == Poll || call.Action == Scale || call.Action == ScaleEvent || !call.ok() {
			continue
		}
		var owner string
		switch call.Action {
		case Follow, Pry:
			continue // checkWrites has these
		case Shop, Pay:
			owner = visitors[call.Who]
		case BrowsePersonal, Write:
			owner = call.Who
		}
		switch page := pages[call.Page]; {
		case !page.Served || page.Path != call.Path || page.For != owner:
			c.report(WrongVisitor, "", "%s asked %v for %s at %v, and saw %s as made for %q at %v",
				call.Who, call.Replica, call.Path, at(call.Sent), page.Path, page.For, at(page.At))
		case page.ID == call.ID:
		case call.Action == Browse:
			c.Totals.SharedHits++
		case call.Action == BrowsePersonal:
			c.Totals.PersonalHits++
		default:
			c.report(WrongVisitor, "", "%s saw the answer to %s on %s, which is not cached", call.ID, page.ID, call.Path)
		}
	}
}
