// Package chaos judges what a fleet did while overlapping faults were staged under load.
//
// [Check] reads what the clients and the origin wrote down, which commands the operator
// gave, which writes are in the operator's list, and when each fault was staged. It asks the
// fleet nothing. This package's tests run the fleet, the crowd and the faults.
// docs/rehearsal.md states the promises.
package chaos

import (
	"fmt"
	"math"
	"net/http"
	"time"
)

// Logs are all that is known of a run. Every time in them counts from its start.
type Logs struct {
	// Calls are the clients' log. One client's calls are in the order that it made them.
	Calls []Call
	// Gala is the log of the room that has codes and a cap.
	Gala []GalaCall
	// Arrivals are the origin's log.
	Arrivals []Arrival
	// Commands are the operator's log. Those for one setting are in the order given.
	Commands []Command
	// Letters are what `extproc buffer list` showed at the end.
	Letters  []Letter
	Faults   []Fault
	Restarts []Restart
}

// never is later than anything in a log, and leaves room to add delays to it.
const never = time.Duration(math.MaxInt64 / 2)

// A Replica is one run of a sidecar. A restart begins the next run in the same slot.
type Replica struct{ Slot, Run int }

// String gives a name such as B2, for the second run in the second slot.
func (r Replica) String() string { return fmt.Sprintf("%c%d", 'A'+r.Slot, r.Run+1) }

func (r Replica) successor() Replica { return Replica{r.Slot, r.Run + 1} }

// An Action is what a request was for.
type Action string

// The actions.
const (
	Poll           Action = "poll"    // ask for a place in the line
	GiveUp         Action = "give up" // walk away from the line, which sends nothing
	Shop           Action = "shop"    // use a route behind a room, and a limit by token
	Leave          Action = "leave"   // give the seat back
	Pay            Action = "pay"     // use a route on which the origin ends the session
	Spend          Action = "spend"   // use a route behind a limit that all share
	Search         Action = "search"  // use a route behind a limit by address
	Reserve        Action = "reserve" // use a route whose limit refuses while Redis is down
	Browse         Action = "browse"  // read a cached page that is the same for everyone
	BrowsePersonal Action = "peek"    // read a personal page on a cached route
	Purge          Action = "purge"   // post to a cached URL, which purges it
	Write          Action = "write"   // post to the buffered route
	Follow         Action = "follow"  // ask for the origin's response to one's own write
	Pry            Action = "pry"     // ask for the response to another sender's write
	Scale          Action = "scale"   // ask, as KEDA does, how many pods the room's workload needs
	ScaleEvent     Action = "event"   // ask the same of a workload with a scheduled event
)

// guarded reports whether an action's route is behind a room.
func (a Action) guarded() bool { return a == Shop || a == Pay }

// ends reports whether an action may end a session.
func (a Action) ends() bool { return a == Leave || a == Pay }

// A Call is one request as its client saw it. Whatever the fleet decided about
// it, it decided between Sent and Done.
type Call struct {
	ID            string // a write keeps its ID when it is sent again
	Action        Action
	Who, Path     string // a visitor has a new name on each visit
	Room, Account string
	Address       string // the client's
	Replica       Replica
	Sent, Done    time.Duration
	SentExpiry    time.Duration // when the token that was sent expires, if any
	Status        int           // 0 if no answer came
	Reason        string        // why Seawall refused it, if it did

	Page           string        // the origin's page that came back, if any
	ReceivedExpiry time.Duration // when the token that came back expires, if any
	Pods           int           // the scaler's answer

	Write   string // the ID of the write that the call asks about, if any
	Outcome string // the state of the write's receipt, if the answer has one

	// The rest is from a poll's answer.
	State   string
	Visitor string
	Ahead   *int // nil for a visitor without a number
	Paused  bool
}

// during reports whether a call was under way at any time in a span.
func (c Call) during(from, to time.Duration) bool { return c.Sent <= to && c.Done >= from }

func (c Call) ok() bool { return c.Status == http.StatusOK }

func (c Call) admitted() bool { return c.State == "admitted" }

// renewed reports whether a call brought a later token than it sent.
func (c Call) renewed() bool { return c.Action.guarded() && c.ReceivedExpiry > c.SentExpiry }

// ended reports whether a call certainly ended its session. Leaving with an expired token also
// succeeds, but ends nothing.
func (c Call) ended() bool { return c.Action.ends() && c.Status/100 == 2 && c.Done < c.SentExpiry }

// An Arrival is one request as the origin saw it.
type Arrival struct {
	ID     string // the call's, or empty for a request of the sidecar's own
	Action Action
	Path   string
	At     time.Duration
	Served bool   // false while the origin was failing; a write that is served is an order
	Page   string // the name of the answer, which no other answer has
	For    string // whose page it is, or empty if it is everyone's

	Declined bool // it is a write for goods that are sold out
}

// A Letter is a write that the drain has given up.
type Letter struct {
	Write string // its ID
	State string
}

// A Verb is an action of `extproc room`.
type Verb string

// The verbs.
const (
	Pause  Verb = "pause"
	Close  Verb = "close"
	Resume Verb = "resume"
	Open   Verb = "open"
	Set    Verb = "set"
)

// A Command is one run of `extproc room` against one replica. One that failed may still
// have taken effect.
type Command struct {
	Verb       Verb
	Room       string
	Capacity   int           // of Set
	Rate       float64       // of Open, in admissions a second
	For        time.Duration // of Open
	Replica    Replica
	Sent, Done time.Duration
	Error      string // empty if the command was confirmed
}

// A Restart ended a replica between Stopping and Stopped. Its successor was started at
// Starting, and was given traffic from Ready.
type Restart struct {
	Replica                            Replica
	Killed                             bool
	Stopping, Stopped, Starting, Ready time.Duration
}

// byPage finds an arrival by the name of its answer.
func byPage(arrivals []Arrival) map[string]Arrival {
	pages := map[string]Arrival{}
	for _, a := range arrivals {
		pages[a.Page] = a
	}
	return pages
}
