package room

import (
	"errors"

	"seawall/internal/codes"
	"seawall/room/internal/linestate"
)

// The reasons for which Poll gives no place in a room with lanes.
var (
	ErrCodeInvalid  = errors.New("the code is unknown, or is another visitor's")
	ErrTooManyCodes = errors.New("too many wrong codes have come from this address")
	ErrCodeRequired = errors.New("the room gives places only for codes")
)

// laneFor returns the name of the lane that a code is for, or "".
func (r *Rules) laneFor(code codes.Digest) string {
	for _, lane := range r.Lanes {
		if lane.Codes.Has(code) {
			return lane.Name
		}
	}
	return ""
}

// Voucher judges a code, and returns a signed digest of it. A browser keeps that through a login, a closed
// room or a challenge, all of which can outlast a ticket that has no place.
func (l *Line) Voucher(code string, mayGuess func() bool) (string, error) {
	s, digest := l.setup.Load(), codes.DigestOf(code)
	if err := s.judge(digest, mayGuess); err != nil {
		return "", err
	}
	return s.voucher(digest), nil
}

// voucher is a ticket that holds only a code, and is too old ever to join.
func (s *setup) voucher(code codes.Digest) string { return s.ticketSigner.seal(ticket{code: code}) }

func (r *Rules) judge(code codes.Digest, mayGuess func() bool) error {
	switch {
	case !mayGuess():
		return ErrTooManyCodes
	case r.laneFor(code) == "":
		return ErrCodeInvalid
	}
	return nil
}

// keepCode puts the visit's code into the ticket, which carries it to the join. A visitor who is
// in a code's lane already has no use for another, and so is never refused for one.
func (p *poll) keepCode() error {
	if linestate.LaneNumber(p.ticket.position) != 0 || p.visit.Code+p.visit.Voucher == "" {
		return nil
	}
	voucher, _ := p.setup.ticketSigner.open(p.visit.Voucher) // a bad one has no code
	code := voucher.code
	if p.visit.Code != "" {
		code = codes.DigestOf(p.visit.Code)
	}
	if code == 0 || code == p.ticket.code {
		return nil
	}
	if code != voucher.code {
		if err := p.setup.judge(code, p.visit.MayGuess); err != nil {
			return err
		}
	}
	p.ticket.code, p.sealed = code, ""
	return nil
}

// maxCodeAttempts bounds how often one poll judges its code, while other replicas keep adding to the log.
const maxCodeAttempts = 3

// joinWithCode sends a Join for the lane of the ticket's code. It fails with ErrCodeInvalid if that is another visitor's.
func (p *poll) joinWithCode(op linestate.Op) (a reply, err error) {
	op.Lane, op.Code, op.Address = p.setup.laneFor(p.ticket.code), shortText(uint64(p.ticket.code)), p.ticket.address.String()
	for range maxCodeAttempts {
		s := p.line.codes.status(p.ticket.code)
		// A place of its own is one that has been superseded.
		own := s.position == p.ticket.position
		switch {
		case op.Lane == "", s.seated, s.position != 0 && !own && !s.givenUp && !p.hasLapsed(s.position):
			return p.lookForOwnPlace()
		case s.position != 0 && !own && !p.visit.MayGuess():
			return a, ErrTooManyCodes
		}
		op.Epoch, op.Stamp, op.Heard, op.Replaces = s.epoch, s.generation, s.heard, s.position
		if a, err = p.call(op); a.Code != linestate.Unheard {
			p.codeReused = s.position != 0
			return a, err
		}
	}
	a.Code = linestate.Again
	return a, nil
}

// lookForOwnPlace is for a code that has been taken. This very visitor may have taken it, in another tab or with a poll whose answer was lost.
func (p *poll) lookForOwnPlace() (reply, error) {
	a, err := p.call(linestate.Op{Kind: linestate.Look, ID: p.visitor})
	if err == nil && a.Code != linestate.Seated && (linestate.LaneNumber(a.Position) == 0 || a.Code == linestate.Lapsed) {
		return a, ErrCodeInvalid
	}
	return a, err
}
