package room

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"time"

	"seawall/room/internal/linestate"
	"seawall/room/report"
)

// The reasons for which Poll gives no place.
var (
	ErrLoginRequired = errors.New("the room gives places only to accounts")
	ErrTooManyJoins  = errors.New("too many have joined from this address")
	ErrLineFull      = errors.New("the line is full")
	ErrNoSeat        = errors.New("there is no seat for a visitor who does not queue")
)

// ErrMustWait says that TryPoll cannot answer without the store.
var ErrMustWait = errors.New("the poll has to wait for the line's state")

// A State says where a visitor stands.
type State string

// The states.
const (
	New        State = "new"       // nothing is stored yet: poll again at once
	Challenged State = "challenge" // nothing is stored yet: poll again with a proof
	Early      State = "early"
	Waiting    State = "waiting"
	Admitted   State = "admitted"
	Lapsed     State = "lapsed" // the ticket is of no more use
	Closed     State = "closed"
)

const (
	// unplacedSleep spaces the polls of those who cannot be given a place yet.
	unplacedSleep = 10 * linestate.PollSpeed
	// crowdedSleep spaces those of visitors whose address holds all that it may.
	crowdedSleep = 5 * linestate.PollSpeed
	// unrankedSleep spaces those of visitors whose rank this replica cannot tell. It is short
	// enough that none of them sleeps through its call.
	unrankedSleep = 5 * linestate.PollSpeed
	// guestPass is how long a token lasts that is given to one who need not queue.
	guestPass = time.Minute
	// walkInTime is how long, in milliseconds, the store is asked about a new ticket
	// although the room looks full. A double tap or a parallel request may have taken
	// the last seat with this very ticket.
	walkInTime = 10_000
	// justFreed is how long, in milliseconds, the store may take to hear that a seat is free.
	justFreed = 250
)

// An Intent says what a visitor wants if it has no place yet. One who has a place
// keeps it, and is admitted in its turn, whatever its Intent.
type Intent int

// The intents. The last two end in ErrNoSeat where the first would give a place.
const (
	Queue     Intent = iota // take a place, and wait if need be
	WalkIn                  // take a seat if one is free, but do not wait
	ClaimOnly               // take neither
)

// A Visit is one poll.
type Visit struct {
	// Tickets are those that the visitor holds, oldest first.
	Tickets []string
	// Preferred is one of Tickets, whose place counts before any other's.
	Preferred string
	Intent    Intent
	// Account is who the visitor has logged in as, if anyone.
	Account string
	// Client is the visitor's address, and Network is the part of it that places are counted by.
	Client, Network netip.Addr
	// Code is a presale code as it was typed, and Proof is the visitor's answer to a Challenge.
	Code, Proof string
	// Voucher stands for a Code that was given earlier.
	Voucher string
	// MayGuess is asked before a Code is judged, and before one buys a second place.
	MayGuess func() bool
	// IsOwnHost reports whether a page on this host may show the room's Turnstile widget.
	IsOwnHost func(hostname string) bool
	// Exempt says that the visitor need not queue.
	Exempt bool
	// Overloaded says that the edge is short of CPU, so that a visitor who is far from its call should poll less often.
	Overloaded bool
	// Allow is asked before a poll reaches the store, to join or to claim.
	Allow func(visitor string, joining bool) bool
}

// An Answer tells a visitor where it stands. Each field is zero where it does
// not apply, or is not known.
type Answer struct {
	State   State
	Visitor string
	// Ticket is the one to hold from now on. Reissued says that it is not the
	// one that came.
	Ticket   string
	Reissued bool
	Token    string
	// WalkedIn says that the visitor was admitted without having had to wait.
	WalkedIn bool
	// NoPlace says that the visitor waits although the line could not give it a place yet.
	NoPlace bool
	// Crowded says that this is because its address holds all the places that it may.
	Crowded   bool
	Challenge *Challenge
	// SoldOut says why the State is Closed.
	SoldOut bool

	// Lane is the one in which the visitor has its place, unless that is the general lane.
	Lane string
	// Voucher is set if the visit's Code is known, and has yet to buy a place.
	Voucher string
	// CodeRefused says that a code which came with an earlier poll has turned out to be another visitor's.
	CodeRefused bool
	// CodeReused says that the visitor's code has bought a place before, which had no seat.
	CodeReused bool

	Sleep   time.Duration // until the next poll
	Ahead   *int64
	Wait    time.Duration // the likely time until admission
	OpensIn time.Duration
	OpensAt time.Time
	Paused  bool // nobody is being admitted

	// Message is the operator's. Translations holds it in other languages, by BCP 47 tag.
	// All answers share that map, so it must not be changed.
	Message      string
	Translations map[string]string
}

// A poll is a visit that is being answered.
type poll struct {
	line *Line
	snapshot
	ctx     context.Context // nil if the poll may not wait
	visit   Visit
	ticket  ticket
	visitor string
	sealed  string // the ticket as it came, while that is still right

	allowed                 bool // the address has been charged for a join
	codeRefused, codeReused bool // as in Answer
}

// Poll answers a visitor. Repeating a poll changes nothing: one ticket holds one
// place, and buys one session.
func (l *Line) Poll(ctx context.Context, visit Visit) (Answer, error) {
	return (&poll{line: l, snapshot: l.visitorsSnapshot(), ctx: ctx, visit: visit}).run()
}

// TryPoll is Poll for a caller that may not block. Where the visitor would join or claim
// a seat, it changes nothing and fails with ErrMustWait.
func (l *Line) TryPoll(visit Visit) (Answer, error) {
	return (&poll{line: l, snapshot: l.visitorsSnapshot(), visit: visit}).run()
}

func (p *poll) run() (Answer, error) {
	placed, unplaced := p.chooseTickets()
	a, err := p.answer(cmp.Or(placed, unplaced))
	if a.State == Lapsed && placed.sealed != "" && unplaced.sealed != "" {
		// A browser can be left with a used ticket, which must not hide its next one.
		a, err = p.answer(unplaced)
	}
	a.Message, a.Translations = p.settings.Message, p.translations
	a.SoldOut, a.CodeRefused, a.CodeReused = a.State == Closed && p.mode == SoldOut, p.codeRefused, p.codeReused
	if a.State == Early || a.State == Waiting {
		a.Lane = p.laneOf(p.ticket.position).Name
		a.Paused = a.Paused || p.mode == Paused && !p.Calling // an emergency admits in spite of a pause
		if p.visit.Overloaded {
			a.Sleep = a.longerSleep(p.setup.CallWindow)
		}
	}
	if err == nil && a.State != Lapsed && p.visitor != "" {
		a.Visitor, a.Ticket, a.Reissued = p.visitor, p.sealed, p.sealed == ""
		if p.visit.Code != "" && p.ticket.code != 0 && linestate.LaneNumber(p.ticket.position) == 0 {
			a.Voucher = p.setup.voucher(p.ticket.code)
		}
		if a.Reissued {
			a.Ticket = p.setup.ticketSigner.seal(p.ticket)
		}
	}
	return a, err
}

func (p *poll) answer(held heldTicket) (Answer, error) {
	if held.sealed != "" {
		p.setTicket(held.ticket)
		if held.key == 0 {
			p.sealed = held.sealed
		}
		if held.position != 0 && !p.accountsFor(held.ticket) {
			p.line.witnessed.note(held.ticket)
		}
		if err := p.keepCode(); err != nil {
			return Answer{}, err
		}
	}
	switch t := p.ticket; {
	case p.mode == Off, p.visit.Exempt:
		return p.admitWithoutSeat()
	case p.closed() && t.position != 0:
		// The room may open again, and a seat is then held only until the next poll is due.
		return Answer{State: Closed, Sleep: p.wait(p.rank(t)).Sleep}, nil
	case p.closed():
		return Answer{State: Closed, Sleep: linestate.LongestSleep * time.Millisecond}, nil
	case held.sealed == "":
		return p.firstContact()
	case t.issued < p.ResetAt, t.position != 0 && t.epoch < p.ResetAt, t.issued <= p.line.revocations.at(p.visitor):
		return Answer{State: Lapsed}, nil
	case t.position == 0:
		return p.join(0)
	case p.Superseded(t.generation) && p.time < p.SupersededUntil+linestate.NewTicketLife:
		return p.join(0)
	case p.Superseded(t.generation):
		return Answer{State: Lapsed}, nil
	case p.known() && t.epoch != p.Epoch:
		return p.fromAnotherLine(), nil
	case t.code != 0 && linestate.LaneNumber(t.position) == 0:
		return p.changeLane()
	}
	return p.checkPlace()
}

// fromAnotherLine answers a ticket of an epoch that is not the view's, and that no reset has
// voided. It lapses only once it is certain that the view is not the one that is wrong.
func (p *poll) fromAnotherLine() Answer {
	switch {
	case p.down:
		return Answer{State: Waiting, Sleep: sleepFor(unrankedSleep), Paused: true}
	case p.ticket.generation >= p.Now, p.Recovering, p.mayHaveForgotten(p.ticket):
		return Answer{State: Waiting, Sleep: time.Second}
	}
	return Answer{State: Lapsed}
}

// A heldTicket is a good ticket that came with a visit. The zero value is none.
type heldTicket struct {
	ticket
	sealed string
	key    int // which of the room's keys sealed it
}

// chooseTickets returns the visitor's preferred or else latest ticket that has a
// place, and its oldest that has none yet.
//
// Tabs that open together are each given a ticket, and must all come to use the
// same. They list the same one first until it has joined. Its cookie is then
// rewritten, which in Chromium moves it to the end, so from then on it is known
// by its place.
func (p *poll) chooseTickets() (placed, unplaced heldTicket) {
	preferred := p.visit.Preferred
	for _, sealed := range p.visit.Tickets {
		t, key := p.setup.ticketSigner.open(sealed)
		switch {
		case key < 0:
		case p.setup.RequireLogin && p.visit.Account != "" && t.id != accountID(p.line.name, p.visit.Account):
		case t.position != 0:
			if sealed == preferred || t.joinedAfter(placed.ticket) && (preferred == "" || placed.sealed != preferred) {
				placed = heldTicket{t, sealed, key}
			}
		case unplaced.sealed == "" && p.time-t.issued <= linestate.NewTicketLife:
			unplaced = heldTicket{t, sealed, key}
		}
	}
	return placed, unplaced
}

// setTicket makes t the ticket that the answer carries.
func (p *poll) setTicket(t ticket) {
	p.ticket, p.visitor, p.sealed = t, t.id.String(), ""
}

// firstContact stores nothing, so that a client which keeps no ticket takes no
// place. An account may have a place already, so it gets a ticket even when joining is closed.
func (p *poll) firstContact() (Answer, error) {
	id := randomID()
	switch login := p.setup.RequireLogin; {
	case p.visit.Intent == ClaimOnly, p.visit.Intent == WalkIn && !p.mayHaveSeat():
		return Answer{}, ErrNoSeat
	case login && p.visit.Account == "":
		return Answer{}, ErrLoginRequired
	case login:
		id = accountID(p.line.name, p.visit.Account)
	case !p.Joining:
		return Answer{State: Closed, Sleep: linestate.LongestSleep * time.Millisecond}, nil
	}
	p.setTicket(ticket{id: id, issued: max(p.time, p.ResetAt, p.line.revocations.at(id.String())+1)})
	switch err := p.keepCode(); {
	case err != nil:
		return Answer{}, err
	case p.ticket.code != 0 && (p.visit.Code != "" || p.CodesOnly) && !p.setup.RequireLogin && p.line.codes.status(p.ticket.code).seated:
		return Answer{}, ErrCodeInvalid
	case p.needsCode() && !p.setup.RequireLogin:
		return Answer{}, ErrCodeRequired
	}
	return Answer{State: New}, nil
}

// mayHaveSeat is hasSeat, but also counts a seat that this replica has just freed, which its view may not show yet.
// The page to which an order redirects can come that quickly.
func (p *poll) mayHaveSeat() bool {
	m := p.snapshot
	if m.Capacity > 0 && m.time-p.line.freedAt.Load() < justFreed {
		m.Capacity++
	}
	return m.hasSeat()
}

// admitWithoutSeat gives a short pass to a visitor who need not queue.
func (p *poll) admitWithoutSeat() (Answer, error) {
	visitor := p.visitor
	if visitor == "" {
		visitor = randomID().String()
	}
	c := passClaims(p.line.name, visitor, time.UnixMilli(p.time), guestPass)
	c.Guest = true
	token, err := sign(p.setup.Keys, c)
	return Answer{State: Admitted, Token: token}, err
}

// checkPlace answers a visitor who has a place. Only one who has been called causes a round trip.
func (p *poll) checkPlace() (Answer, error) {
	rank, l := p.rank(p.ticket), p.laneOf(p.ticket.position)
	if rank > l.Lapsed {
		p.recount()
	}
	suspended := (!p.Calling || p.time < p.Opening(l.Name)) && rank > l.Lapsed
	switch {
	case l.Name != "" && !p.hasLost(p.ticket) && p.line.codes.wasGivenUp(p.ticket.position):
		return Answer{State: Lapsed}, nil
	case p.down:
		return p.withoutStore(rank)
	case rank > l.Called, suspended, p.Recovering:
		return p.wait(rank), nil
	case p.ctx == nil:
		return Answer{}, ErrMustWait
	case !p.visit.Allow(p.visitor, false):
		return p.wait(rank), nil
	}
	a, err := p.call(linestate.Op{
		Kind: linestate.Claim, ID: p.visitor, Epoch: p.Epoch, Position: p.ticket.position, Rank: rank, Lost: p.hasLost(p.ticket), Wait: p.waited(),
	})
	switch {
	case errors.Is(err, ErrUnavailable):
		return p.withoutStore(rank)
	case err != nil:
		return Answer{}, err
	case a.Code == linestate.Seated:
		return p.admit(cmp.Or(a.Began, p.Now), a.Until, false)
	case a.Code == linestate.Lapsed:
		return Answer{State: Lapsed}, nil
	}
	return p.wait(rank), nil
}

// waited returns the time since the visitor arrived, as the report counts it.
func (p *poll) waited() int {
	return report.Bucket(time.Duration(p.time-p.ticket.issued) * time.Millisecond)
}

// call is Line.call, and also moves the poll to the view that came with the outcome.
func (p *poll) call(op linestate.Op) (reply, error) {
	a, err := p.line.call(p.ctx, op)
	p.snapshot = p.line.snapshot()
	if err == nil {
		p.view, p.down = a.view, false
	} else if p.down {
		lost := linestate.Op{Kind: linestate.Unspend, ID: op.ID}
		if op.Kind == linestate.Claim {
			lost.Position = op.Position
		}
		p.line.send(lost)
	}
	return a, err
}

func (p *poll) admit(began, leaseUntil int64, emergency bool) (Answer, error) {
	session := Admission{Visitor: p.visitor, Leased: true, began: began, epoch: p.Epoch, emergency: emergency, address: p.ticket.address.String()}
	overstayed := p.setup.MaxSession > 0 && p.deadline(&p.setup.Rules, &session) <= p.time
	// The batch that gave the seat may also have brought the revocation of this visitor.
	if overstayed || p.ticket.issued <= p.line.revocations.at(p.visitor) {
		p.line.end(session, false)
		return Answer{State: Lapsed}, nil
	}
	token, err := p.line.signSession(session, (leaseUntil-linestate.LeaseMargin)/1000)
	return Answer{State: Admitted, Token: token}, err
}

func (p *poll) wait(rank int64) Answer {
	l := p.laneOf(rank)
	if opens := p.Opening(l.Name); p.time < opens || l.Gathering && rank > l.Called {
		// No rank may show, so all sleep as the last would. Only in the final
		// seconds is there any point in polling often.
		opensIn := time.Duration(max(opens-p.time, 0)) * time.Millisecond
		sleep := max(sleepFor(l.Waiting()), min(opensIn, 5*time.Second).Truncate(time.Second))
		// Once the opening is due, only the shuffle is missing, and that needs the store.
		opensAt := time.UnixMilli(cmp.Or(opens, p.time)).UTC()
		return Answer{State: Early, Sleep: sleep, OpensIn: opensIn, OpensAt: opensAt, Paused: p.down && opensIn == 0}
	}
	if p.Recovering && p.Reported == 0 {
		return Answer{State: Waiting, Sleep: sleepFor(min(rank-l.Called, unrankedSleep))} // the frontier may be an old one
	}
	ahead := max(rank-l.Called-1, 0)
	a := Answer{State: Waiting, Ahead: &ahead, Sleep: sleepFor(ahead), Paused: !p.Calling && !p.starved || p.down}
	wait, guessed := p.estimate(rank)
	if !guessed {
		a.Wait = wait
	}
	if wait > 0 { // nobody is told to sleep through its call, however fast the line
		a.Sleep = max(min(a.Sleep, wait*3/4).Truncate(time.Second), time.Second)
	}
	return a
}

// withoutStore tells the visitor to keep waiting, unless an emergency is declared.
// rank is 0 for a visitor who has no place.
func (p *poll) withoutStore(rank int64) (Answer, error) {
	if op, ok := p.admitInEmergency(rank); ok {
		return p.admit(op.Stamp, op.Until, op.Emergency)
	}
	switch {
	case rank != 0 && p.known():
		return p.wait(rank), nil
	case rank != 0:
		return Answer{State: Waiting, Sleep: sleepFor(unrankedSleep), Paused: true}, nil
	case p.time-p.ticket.issued > linestate.NewTicketLife/2 && linestate.LaneNumber(p.ticket.position) == 0:
		proven := p.ticket.proven || p.ticket.position != 0 && p.setup.Challenge.isSet()
		p.setTicket(ticket{id: p.ticket.id, issued: p.time, code: p.ticket.code, proven: proven}) // it must last until it can join
	}
	if p.down || p.OutOfMemory {
		return Answer{State: Waiting, Sleep: sleepFor(unplacedSleep), Paused: true, NoPlace: true}, nil
	}
	return Answer{State: Waiting, Sleep: time.Second, NoPlace: true}, nil
}
