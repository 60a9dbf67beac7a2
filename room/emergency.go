package room

import (
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"seawall/room/internal/linestate"
)

// An Emergency admits visitors at Rate, whatever the capacity, until Until.
type Emergency struct {
	Rate  float64   `json:"rate"`
	Until time.Time `json:"until"`
}

func (e Emergency) activeAt(now int64) bool { return e.Rate > 0 && now < e.Until.UnixMilli() }

// A Briefing stands in for the line on a replica that started while the store was down. Without
// one, such a replica admits nobody in an emergency, since it can tell neither who is first
// nor what its share of the rate is.
type Briefing struct {
	// Line is what Line.Brief returned on a replica that knows the line.
	Line json.RawMessage
	// Replicas is the size of a fleet in which none does. The tickets then give the order.
	Replicas int64
}

// Brief returns what this replica knows of the line, for a Briefing, or nil if it knows nothing.
func (l *Line) Brief() json.RawMessage {
	v := l.view.Load()
	if !v.known() {
		return nil
	}
	state := v.State
	state.Now, state.Replicas = v.now(), l.replicas(v)
	text, _ := json.Marshal(state) // it was decoded from JSON, or made of the same values
	return text
}

// brief gives a replica that has never read the line a view of it. The view is not
// reported to the store, where it would hide the loss of the replica that this one replaced.
func (l *Line) brief(b Briefing) error {
	v := l.view.Load()
	if v.known() || len(b.Line) == 0 {
		return nil
	}
	var state linestate.State
	if err := json.Unmarshal(b.Line, &state); err != nil {
		return fmt.Errorf("read another replica's line: %w", err)
	}
	l.view.CompareAndSwap(v, v.next(state, time.Now()))
	return nil
}

// emergency is this replica's own line, for an Emergency with the store down.
// It moves a frontier of its own at the fleet's rate, and admits its share.
type emergency struct {
	mu sync.Mutex // guards the fields below
	// declared is the emergency that this replica was given while the store was down, and
	// replicas is the Briefing.Replicas that came with it.
	declared Emergency
	replicas int64

	advanced float64 // how far the frontier has moved beyond the view's
	tokens   float64
	at       int64
	view     int64 // the store's time in the view that advanced builds on
}

func (e *emergency) declare(open Emergency, replicas int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.declared, e.replicas = open, replicas
}

// inForce returns the emergency that applies to this replica now, if any.
func (e *emergency) inForce(m snapshot) (Emergency, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if m.down && e.declared.activeAt(m.time) {
		return e.declared, m.known() || e.replicas > 0
	}
	return m.settings.Open, m.settings.Open.activeAt(m.time)
}

// take reports whether a rank may enter now. Those who have no place, and so
// rank 0, come after all who have one. shown is the range of the tickets that
// the view does not account for.
func (e *emergency) take(m snapshot, rate float64, replicas, rank int64, shown linestate.Tickets) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	showRate := m.ShowRate
	if !m.known() {
		replicas, showRate = e.replicas, 1
	}
	share := rate / float64(max(replicas, 1))
	if e.view != m.Now || e.at == 0 {
		e.view, e.advanced, e.tokens, e.at = m.Now, 1, 1, m.time
	}
	seconds := float64(max(m.time-e.at, 0)) / 1000
	e.at = max(e.at, m.time)
	e.tokens = min(e.tokens+share*seconds, max(share, 1))
	e.advanced += rate * seconds / max(showRate, 0.2)

	if rank == 0 {
		rank = m.Joined + 1
		if !m.known() || shown.Epoch == m.Epoch {
			rank = max(rank, shown.Last+1)
		}
	}
	calls := m.callsUntil(rank)
	if !m.known() {
		calls = rank - max(shown.First-1, m.laneOf(rank).Called)
	}
	if float64(calls) > e.advanced || e.tokens < 1 {
		return false
	}
	e.tokens--
	return true
}

// admitInEmergency gives a session without the store, and returns the operation
// that will record it there later.
func (p *poll) admitInEmergency(rank int64) (linestate.Op, bool) {
	open, ok := p.line.emergency.inForce(p.snapshot)
	l := p.laneOf(rank)
	// Only the store can say that a code is free, so a code alone opens no room that has no general lane.
	if !ok || !p.down || p.time < p.Opening(l.Name) || rank != 0 && rank <= l.Lapsed || rank == 0 && p.CodesOnly {
		return linestate.Op{}, false
	}
	if op, ok := p.line.outbox.pending(linestate.Renew, p.visitor); ok {
		return op, op.Until-linestate.LeaseMargin > p.time
	}
	turn := rank
	if l.Gathering && rank > l.From {
		// The store was gone before it could shuffle, so a seed that all replicas
		// can derive stands in. The real rank is still to be drawn.
		interim := newShuffle(fmt.Sprintf("%x %v", p.setup.ticketSigner[0].secret, p.Epoch), max(l.Joined, rank)-l.From)
		turn, rank = l.From+1+interim.at(rank-l.From-1), max(l.Joined, rank)
	}
	if !p.line.emergency.take(p.snapshot, open.Rate, p.line.replicas(p.view), turn, p.line.witnessed.newestLine(rank)) {
		return linestate.Op{}, false
	}
	op := linestate.Op{
		Kind: linestate.Renew, ID: p.visitor, Position: p.ticket.position, Rank: rank, Force: true, Emergency: true,
		Stamp: p.time, Until: p.expiry()*1000 + linestate.LeaseMargin, Address: p.ticket.address.String(), Wait: p.waited(),
	}
	p.line.send(op)
	return op, true
}
