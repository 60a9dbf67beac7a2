// Package linestate keeps the shared state of one line, in memory or in Redis.
//
// A Store has one operation: apply a batch, atomically and in bounded time.
// The two forms follow the same steps under the same names, one in Go and one
// in Lua, and one suite of tests runs against both. In Lua, a field has the name
// of its JSON tag, which is a stored format and may differ from its name in Go.
// The faults that only a fleet or only Redis can have are handled in Lua alone, in
// load.lua, recover.lua, replicas.lua and sweep.lua.
//
// Each visitor who joins gets a position, and has a rank, which differs from it
// only for those who were shuffled at an opening. In each lane, three frontiers
// move along the ranks, and never move back:
//
//	... lapsed ] ... overdue ] ... called ] ... joined ]
//	 too late     may still     a seat is     waiting
//	              claim first   held for each
//
// So calling costs the same for one visitor as for a thousand, and a waiter
// learns where it stands from its own ticket and a copy of the State.
//
// All times are milliseconds: since 1970 on the store's clock, or on the
// line's own Clock where that is said.
package linestate

import "context"

// These are part of the contract with replicas and with visitors.
const (
	// PollSpeed is the number of people ahead for each second that a visitor
	// is told to sleep, and LongestSleep is the most that it is ever told.
	PollSpeed    = 400
	LongestSleep = 60_000

	// NewTicketLife is how long a ticket is good for joining. A place is
	// remembered for longer, so that one ticket cannot join twice.
	NewTicketLife = 120_000

	// LeaseMargin is how long a lease outlives its token. It covers the time
	// that a renewal takes to arrive.
	LeaseMargin = 1000

	// DoubtTime is how long after Recovery.KnownSince a line waits for a replica that
	// knows of a ticket which the line does not. recover.lua has it as DOUBT.
	DoubtTime = 15_000
)

// A Store applies batches.
type Store interface {
	Apply(ctx context.Context, b *Batch) (*Result, error)
}

// A Batch is all that one replica sends for a line in one round trip.
type Batch struct {
	Replica string `json:"replica"`
	// Leaving says that this is the replica's last batch.
	Leaving bool `json:"leaving,omitempty"`
	// MayRest says that the replica will send no batches while the line is idle, unless it is woken.
	MayRest bool `json:"may_rest,omitempty"`
	// Retry says that the replica's last batch failed.
	Retry bool `json:"retry,omitempty"`
	// Starting says that the line was started with the replica's process. If Redis has
	// none, that may be because it was lost, and other replicas may know it.
	Starting bool `json:"starting,omitempty"`
	// Tickets are those that visitors have shown and that Seen does not account for.
	Tickets []Tickets `json:"tickets,omitempty"`
	// Seen is the last State that the replica was given. A store that has
	// lost data is rebuilt from these.
	Seen *State `json:"seen,omitempty"`
	// Cursor is the last Result.Cursor.
	Cursor int64 `json:"cursor"`
	// Relogging says that the replica knows entries of the code log that the store may lack. Redis then takes no code.
	Relogging bool `json:"relogging,omitempty"`
	// CodeCursor is how many bytes of the code log the replica has read, in the epoch and the generation of Seen.
	CodeCursor int64 `json:"code_cursor,omitempty"`
	Rules      Rules `json:"rules"`
	// Seed is random. It is kept if this batch happens to open the room.
	Seed string `json:"seed"`
	Ops  []Op   `json:"ops,omitempty"`
	// Pace, if set, replaces State.Pace, unless another replica has done so since Seen.
	// It accounts for the Stays of Seen, which are then dropped.
	Pace string `json:"pace,omitempty"`
	// Now, if set, replaces the store's clock, for simulations.
	Now int64 `json:"now,omitempty"`
}

// Tickets are the lowest and the highest position among some tickets of one generation and one lane.
type Tickets struct {
	Epoch      int64 `json:"epoch"`
	Generation int64 `json:"generation"`
	First      int64 `json:"first"`
	Last       int64 `json:"last"`
}

// Rules are the settings in force: the file's, after the operator's overrides.
type Rules struct {
	// Version is that of the State.Settings which went into these.
	Version    int64   `json:"version"`
	Capacity   int64   `json:"capacity"` // 0 for no bound
	Rate       float64 `json:"rate"`     // a second; 0 for no bound
	Session    int64   `json:"session"`
	Window     int64   `json:"window"`
	OpensAt    int64   `json:"opens_at"`
	MaxWaiting int64   `json:"max_waiting"`
	Joining    bool    `json:"joining"`
	Calling    bool    `json:"calling"`

	Lanes []LaneRules `json:"lanes,omitempty"`
	// CodesOnly says that no replica sends a Join for the general lane.
	CodesOnly        bool  `json:"-"`
	PlacesPerAddress int64 `json:"places_per_address,omitempty"` // 0 for no bound
}

// A Kind names an operation. Every one may safely be repeated.
type Kind string

// The operations, and the fields of Op that each reads besides ID.
const (
	// Join gives a place, or answers as Look does for the one that ID has. It does not
	// count a place at Position, which the replica has found to be lapsed. With WalkIn,
	// it gives a new place only together with a seat.
	//
	// A place in the general lane counts for Address. Text lists the positions of an earlier
	// Crowded that have lapsed.
	//
	// A place in another Lane takes a Code, and gives up any place at Position and Rank. The replica has
	// found the code free in the first Heard bytes of the log of this Epoch and of the generation
	// Stamp. Replaces is the last place that the code had there.
	Join Kind = "join"
	// GiveUp takes away a place that has had no seat yet: Epoch, Position, Rank.
	GiveUp Kind = "give_up"
	// Recount counts a place for its Address again, after a loss: Epoch, Position.
	Recount Kind = "recount"
	// Relog adds Text to the code log of this Epoch, which has lost it.
	Relog Kind = "relog"
	// Claim asks for a seat: Epoch, Position, Rank. Lost says that the store has forgotten this Position,
	// and may have given it to another visitor, whose code the seat must not spend.
	Claim Kind = "claim"
	// Renew extends the lease of the session that began at Stamp to Until, or makes one
	// unless the session has Ended. Emergency marks a session that began without the store.
	// The replica that admitted it also sets Force, and the Position and Rank that it used up.
	// A lease that has to be made counts for Address.
	Renew Kind = "renew"
	// End frees a seat, and voids ID's tokens until Until. Stamp is when the
	// session began, and At when it ended. Force takes away ID's place as well.
	// Emergency, Position and Rank are as in Renew.
	End Kind = "end"
	// Publish adds a Revocation to the feed, and frees no seat: Stamp, Until.
	Publish Kind = "retell"
	// Unspend says that the answer to a Join or a Claim was lost: Position, if it is known. If that
	// gave a seat, the visitor may never collect it, and its ticket stays good for another.
	Unspend Kind = "unspend"
	// Look changes nothing.
	Look Kind = "look"
	// Tally changes nothing, and answers with the Counts.
	Tally Kind = "tally"
	// Steer replaces the settings with Text, if their version is still Stamp.
	Steer Kind = "steer"
	// Reset starts a new epoch with an empty line.
	Reset Kind = "reset"
)

// OnlyReads reports whether an operation changes nothing that a replica must hear of.
func (k Kind) OnlyReads() bool { return k == Look || k == Tally }

// An Op is one operation.
type Op struct {
	Kind      Kind   `json:"kind"`
	ID        string `json:"id"`
	Epoch     int64  `json:"epoch,omitempty"`
	Position  int64  `json:"position,omitempty"`
	Rank      int64  `json:"rank,omitempty"`
	Stamp     int64  `json:"stamp,omitempty"`
	At        int64  `json:"at,omitempty"`
	Until     int64  `json:"expiry,omitempty"`
	Force     bool   `json:"force,omitempty"`
	Emergency bool   `json:"emergency,omitempty"`
	Ended     bool   `json:"ended,omitempty"`
	Lost      bool   `json:"lost,omitempty"`
	WalkIn    bool   `json:"walk_in,omitempty"`
	Text      string `json:"text,omitempty"`
	Address   string `json:"address,omitempty"`
	Lane      string `json:"lane,omitempty"`
	Code      string `json:"code,omitempty"`
	Heard     int64  `json:"heard,omitempty"`
	Replaces  int64  `json:"replaces,omitempty"`
	// Wait stands for how long a visitor has waited, if the operation admits it. The store only counts it.
	Wait int `json:"wait,omitempty"`
	// Finished says that the session which an End ends has served its purpose.
	Finished bool `json:"finished,omitempty"`
}

// A Code says how an operation went.
type Code string

// The codes.
const (
	Done         Code = "done"
	Seated       Code = "seated"   // has a lease until Outcome.Until
	Placed       Code = "placed"   // has just been given Outcome.Position
	Known        Code = "known"    // already had Outcome.Position
	AwaitingSeat Code = "standing" // has answered the call, and waits for a seat
	Lapsed       Code = "lapsed"   // came too late, or has had its session
	Closed       Code = "closed"
	Full         Code = "full"
	NoSeat       Code = "no_seat" // could not walk in, and was given no place
	Crowded      Code = "crowded" // the address holds all that it may, unless a position in Outcome.Text has lapsed
	Unheard      Code = "unheard" // the replica has to read more of the code log, and then judge the code again
	Again        Code = "again"   // cannot be done just now
	Failed       Code = "failed"  // can never be done, for the reason in Outcome.Error
)

// An Outcome answers an Op.
type Outcome struct {
	Code     Code   `json:"code"`
	Position int64  `json:"position"`
	Until    int64  `json:"expiry"`
	Began    int64  `json:"began"` // when a session began, or 0 if that is not known
	Text     string `json:"text"`
	Error    string `json:"error"`
}

// A Revocation voids what was issued to a visitor up to Stamp. It may be forgotten
// at Until.
type Revocation struct {
	ID    string `json:"id"`
	Stamp int64  `json:"stamp"`
	Until int64  `json:"expiry"`
}

// A Result answers a Batch.
type Result struct {
	State State `json:"state"`
	// Stale says that the settings have changed, and that no Op was applied.
	Stale    bool      `json:"stale"`
	Outcomes []Outcome `json:"outcomes"`
	// Revocations are the next after Batch.Cursor. More follow while Cursor is
	// below State.Feed.
	Revocations []Revocation `json:"endings"`
	Cursor      int64        `json:"cursor"`
	// Codes is the next page of the code log, which begins at the byte CodesFrom. It may end within an entry.
	Codes     string `json:"codes"`
	CodesFrom int64  `json:"codes_from"`
	// Sweeping says that more has expired than one batch removes.
	Sweeping bool `json:"sweeping"`
	// Rests says that the line is idle, and that the replica, having set MayRest, no longer counts among its Replicas.
	Rests bool `json:"rests"`
	// Woke says that the line has changed while some replica may be resting, which must be told.
	Woke bool `json:"woke"`
}

// State is all of a line that is not a set. Its size does not depend on the
// line's length.
type State struct {
	Born    int64 `json:"born"`     // when the line was created
	Epoch   int64 `json:"epoch"`    // when the line was created or last reset
	ResetAt int64 `json:"reset_at"` // 0 if never
	// Rev counts the batches that changed something worth keeping.
	Rev int64 `json:"rev"`
	Now int64 `json:"now"`

	// Settings are the operator's. The store does not read them.
	Settings string `json:"settings"`
	Version  int64  `json:"version"`

	// Lane is the general lane, and Lanes are the others, in the order of their numbers.
	Lane
	Lanes []Lane `json:"lanes,omitempty"`
	// CodeLog is the length of the code log, in bytes.
	CodeLog          int64 `json:"code_log"`
	AddressesSweptAt int64 `json:"addresses_swept_at"`

	ShowRate float64 `json:"show"`   // the share of the called who answer
	Credit   float64 `json:"credit"` // calls that the rate allows now
	Tokens   float64 `json:"tokens"` // admissions that the rate allows now

	// Pace is what the replicas have measured of how the line moves. The store does not read it.
	Pace string `json:"pace"`
	// Stays lists the lengths of the sessions that were ended since then, each followed by a space.
	Stays string `json:"stays"`

	// Resting says that some replica has stopped sending batches since the last change. A gap between batches is then no outage.
	Resting bool `json:"resting"`

	// CountedSince is when the line was first used by a release that counts for reports.
	CountedSince int64 `json:"counted_since"`
	// Completed is the number of this epoch's sessions that were Finished.
	Completed int64 `json:"completed"`

	Admitted int64 `json:"admitted"` // ever
	Inside   int64 `json:"inside"`   // leases, and sessions presumed after a loss
	Presumed int64 `json:"presumed"` // the second of those
	// AwaitingSeat is the number who have answered their call, and found no seat free.
	AwaitingSeat int64 `json:"standing"`
	// Reserved is the number who have been called and have not answered, for whom a seat is kept.
	Reserved int64 `json:"awaited"`
	Feed     int64 `json:"feed"` // the number of the last Revocation
	Replicas int64 `json:"replicas"`
	// KeepUntil suspends the expiry of leases, while renewals that an outage
	// held up come in.
	KeepUntil int64 `json:"keep_until"`
	// RepeatedAt is when a poll last got a token for a seat that its visitor had already.
	RepeatedAt int64 `json:"repeated_at"`
	// DownUntil is when the last outage of Redis ended.
	DownUntil int64 `json:"down_until"`
	// OutOfMemory says that Redis is over its maxmemory, and gives no place to wait in.
	OutOfMemory bool `json:"out_of_memory,omitempty"`

	Recovery
}

// Recovery is the state of the last rebuilding after a possible loss.
type Recovery struct {
	// Server identifies the Redis process. A new one may have lost writes.
	Server string `json:"server"`
	// Generation is when the rebuilding began. A visitor's number is its
	// generation and its position, and is never given twice.
	Generation int64 `json:"generation"`
	// Recovering suspends joins and claims until the replicas have reported.
	Recovering bool `json:"settling"`

	// KnownSince is the time since which some replica has known the line without a break.
	// Whatever was given out before then, the line may have forgotten. Only Redis uses
	// this field, Doubted and the Superseded pair, since no other replica can know a line in memory.
	KnownSince int64 `json:"known_since"`
	// Doubted says that a ticket or a token has shown that it did forget something.
	Doubted bool `json:"doubted"`
	// The generations from SupersededFrom and before SupersededUntil gave out places
	// without knowing who was in line already.
	SupersededFrom  int64 `json:"superseded_from"`
	SupersededUntil int64 `json:"superseded_until"`

	SeenAt   int64 `json:"seen_at"`  // the time of the newest report
	Expected int64 `json:"expected"` // replicas that were alive
	Reported int64 `json:"reported"`
	Lost     bool  `json:"lost"` // some replica had seen more than the store kept

	// What the store itself still had.
	BaseNow      int64 `json:"base_now"`
	BaseRev      int64 `json:"base_rev"`
	BaseAdmitted int64 `json:"base_admitted"`
	BaseLeases   int64 `json:"base_leases"`
	BasePresumed int64 `json:"base_presumed"`
	// BaseCapacity is the capacity that was in force.
	BaseCapacity int64 `json:"base_capacity"`

	// LostSessions is the number of sessions whose leases were lost. They keep their
	// seats until they have Returned, or until PresumeUntil.
	LostSessions int64 `json:"ghosts"`
	Returned     int64 `json:"returned"`
	PresumeUntil int64 `json:"hold_until"`
}

// Superseded reports whether the places of a generation must be given anew.
func (r *Recovery) Superseded(generation int64) bool {
	return r.SupersededFrom <= generation && generation < r.SupersededUntil
}
