package room

import (
	"context"
	"errors"
	"slices"
	"time"

	"seawall/room/internal/linestate"
)

// revokeFor is how long a revoked visitor's tickets and passes are refused.
const revokeFor = 30 * 24 * time.Hour

// Steer changes the operator's settings for all replicas. change may be called
// again if another operator was quicker. If it ends emergencies, it ends one that
// was declared to this replica alone, even though the store cannot be told.
func (l *Line) Steer(ctx context.Context, change func(*Settings)) error {
	if err := l.steer(ctx, change); err != nil {
		return err
	}
	return l.checkSaved()
}

func (l *Line) steer(ctx context.Context, change func(*Settings)) error {
	trial := Settings{Open: Emergency{Rate: 1}}
	change(&trial)
	if trial.Open.Rate == 0 {
		l.emergency.declare(Emergency{}, 0)
	}
	for {
		v := l.view.Load()
		text, err := v.settings.apply(change, l.setup.Load().usualMode(), v.now()).encode()
		if err != nil {
			return err
		}
		a, err := l.call(ctx, linestate.Op{Kind: linestate.Steer, Stamp: v.Version, Text: text})
		if err != nil || a.Code == linestate.Done {
			return err
		}
	}
}

// Open declares an emergency. If the store cannot be reached, it holds on this
// replica alone, for as long as that lasts, and shared is false.
func (l *Line) Open(ctx context.Context, rate float64, d time.Duration, b Briefing) (shared bool, err error) {
	err = l.Steer(ctx, func(s *Settings) { s.Open = Emergency{Rate: rate, Until: l.Now().Add(d).UTC()} })
	if !errors.Is(err, ErrUnavailable) {
		return true, err
	}
	if err := l.brief(b); err != nil {
		return false, err
	}
	l.emergency.declare(Emergency{Rate: rate, Until: l.Now().Add(d).UTC()}, b.Replicas)
	return false, nil
}

// Reset makes the room ready for its next sale. It voids every ticket and token,
// empties the line, and drops the settings that belong to the last sale.
func (l *Line) Reset(ctx context.Context) error {
	// The settings go first, since a room that is off goes on giving out passes.
	observes, now := l.setup.Load().Observe, l.Now()
	if err := l.steer(ctx, func(s *Settings) { s.endSale(observes, now) }); err != nil {
		return err
	}
	l.outbox.add(linestate.Op{Kind: linestate.Tally}) // it goes first in the same batch, for the last sale's report
	if _, err := l.call(ctx, linestate.Op{Kind: linestate.Reset}); err != nil {
		return err
	}
	return l.checkSaved()
}

// Revoke takes away a visitor's place or session, and voids its passes.
func (l *Line) Revoke(ctx context.Context, visitor string) error {
	if !validVisitor(visitor) {
		return errVisitor
	}
	// A pass may name its visitor in a way that looks like a reference.
	for _, id := range slices.Compact([]string{visitor, canonicalVisitor(visitor)}) {
		op := linestate.Op{Kind: linestate.End, ID: id, Until: l.Now().Add(revokeFor).UnixMilli(), Force: true}
		if _, err := l.call(ctx, op); err != nil {
			return err
		}
	}
	return l.checkSaved()
}

// A Record is what the line knows of one visitor.
type Record struct {
	Visitor string `json:"visitor"`
	// State is early, waiting, called, admitted, lapsed, ended or unknown.
	State    string    `json:"state"`
	Lane     string    `json:"lane,omitzero"`
	Position int64     `json:"position,omitzero"`
	Ahead    int64     `json:"ahead,omitzero"`
	Expires  time.Time `json:"expires,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
}

// Look returns the record of a visitor, named as on its page or in its token.
func (l *Line) Look(ctx context.Context, visitor string) (Record, error) {
	r := Record{Visitor: canonicalVisitor(visitor)}
	a, err := l.call(ctx, linestate.Op{Kind: linestate.Look, ID: r.Visitor})
	if err != nil {
		return r, err
	}
	if ended := max(l.revocations.at(r.Visitor), l.revocations.at(visitor)); ended >= 0 {
		r.Ended = time.UnixMilli(ended).UTC()
	}
	lane := a.view.laneOf(a.Position)
	r.Lane, r.Position = lane.Name, a.Position-lane.Base()
	switch rank := a.view.rank(ticket{generation: a.view.Generation, position: a.Position}); {
	case a.Code == linestate.Seated:
		r.State, r.Expires = "admitted", time.UnixMilli(a.Until-linestate.LeaseMargin).UTC()
	case a.Code == linestate.AwaitingSeat:
		r.State = "called"
	case a.Code == linestate.Lapsed, a.Code == linestate.Done && !r.Ended.IsZero():
		r.State = "ended"
	case a.Code == linestate.Done:
		r.State = "unknown"
	case rank <= lane.Lapsed:
		r.State = "lapsed"
	case rank <= lane.Called:
		r.State = "called"
	case lane.Gathering:
		r.State = "early"
	default:
		r.State, r.Ahead = "waiting", rank-lane.Called-1
	}
	return r, nil
}
