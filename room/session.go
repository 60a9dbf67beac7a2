package room

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"seawall/room/internal/linestate"
)

// ErrEnded says that a token's session was left, revoked or reset.
var ErrEnded = errors.New("the session has ended")

// ErrReset is the ErrEnded of a session that went with its whole line.
var ErrReset = fmt.Errorf("%w: the line was reset", ErrEnded)

const renewalsKept = 16_384

// A renewal is a visitor's newest token. It is kept so that parallel requests,
// and clients that go on sending the old one, cost one signature and one operation.
type renewal struct {
	began, generation, expiry int64
	token                     string
}

// expiry returns when, in seconds, a token that is signed now would expire.
func (m snapshot) expiry() int64 { return (m.time + m.Session + 999) / 1000 }

func (l *Line) signSession(a Admission, expiry int64) (string, error) {
	return sign(l.setup.Load().Keys, claims{
		Claims: jwt.Claims{Subject: a.Visitor, Audience: jwt.Audience{l.name}, Expiry: (*jwt.NumericDate)(&expiry)},
		Format: tokenFormat, Began: a.began, Leased: true, Epoch: a.epoch, Emergency: a.emergency, Address: a.address,
	})
}

// Check reports why a verified token no longer admits, if that is so.
func (l *Line) Check(a *Admission) error {
	v := l.view.Load()
	return l.check(v, a, v.now())
}

func (l *Line) check(v *view, a *Admission, now int64) error {
	switch deadline := v.deadline(&l.setup.Load().Rules, a); {
	case a.Leased && a.expiry*1000 <= now, deadline != 0 && deadline <= now:
		return ErrExpired // with no leeway, since replicas share the store's clock
	case a.began != 0 && a.began < v.ResetAt, v.isOfAnotherLine(a):
		return ErrReset
	case l.revocations.voids(*a):
		return ErrEnded
	}
	return nil
}

// Use is Check, and also extends the session as far as its deadline allows. It
// returns a new token once a tenth of the session has passed, and otherwise "".
//
// It never waits for the store. A token that is still good has a lease, and
// the renewal arrives within the lease's margin or, in an outage, when leases
// have stopped expiring.
func (l *Line) Use(a Admission) (renewed string, err error) {
	m := l.visitorsSnapshot()
	if err := l.check(m.view, &a, m.time); err != nil || !a.Leased {
		return "", err
	}

	expiry, step := m.expiry(), max(m.Session/10_000, 1)
	if last := (m.deadline(&m.setup.Rules, &a) + 999) / 1000; last != 0 && last <= expiry {
		expiry, step = last, 1
	}
	if expiry-a.expiry < step && !m.mayLackLease(a) {
		return "", nil
	}
	if r, ok := l.renewed.Get(a.Visitor); ok && r.began == a.began && r.generation == m.Generation && expiry-r.expiry < step {
		return r.token, nil
	}
	renewed, err = l.signSession(a, expiry)
	if err != nil {
		return "", err
	}
	l.renewed.Add(a.Visitor, renewal{a.began, m.Generation, expiry, renewed})
	l.send(linestate.Op{
		Kind: linestate.Renew, ID: a.Visitor, Stamp: a.began, Until: expiry*1000 + linestate.LeaseMargin,
		Emergency: a.emergency, Address: a.address,
	})
	return renewed, nil
}

// isOfAnotherLine reports whether a session was admitted by some other line while this one was
// running. One that is older, or began without the store, comes from a line that was lost, and
// goes on. One that is newer than the view may come from a line that this replica has yet to see.
func (v *view) isOfAnotherLine(a *Admission) bool {
	return a.epoch != 0 && a.epoch != v.Epoch && !a.emergency && v.Generation < a.began && a.began < v.Now
}

// mayLackLease reports whether a token was signed before all that the store knows. It is
// then renewed at once, so that its seat is counted.
func (m snapshot) mayLackLease(a Admission) bool {
	since := max(m.Born, m.KnownSince)
	return a.began < since && (a.expiry-1)*1000-m.Session < since
}

// Leave ends a session and frees its seat. This replica refuses its tokens at
// once, and the others as soon as the store can tell them.
func (l *Line) Leave(a Admission) { l.end(a, true) }

// end is Leave. finished says that the report counts the session as completed.
func (l *Line) end(a Admission, finished bool) {
	m := l.snapshot()
	until := revocationEnd(max(m.expiry(), a.expiry))
	switch {
	case a.guest:
		// Anyone can have any number of these, and none holds a seat.
	case a.digest != "":
		// The issuer may sign the visitor's next token at once, and its iat counts whole seconds.
		l.publish(linestate.Revocation{ID: a.digest, Stamp: m.time, Until: revocationEnd(a.expiry)})
		if a.began != 0 {
			l.publish(linestate.Revocation{ID: a.Visitor, Stamp: m.time/1000*1000 - 1, Until: until})
		}
	default:
		op := linestate.Op{Kind: linestate.End, ID: a.Visitor, At: m.time, Until: until, Emergency: a.emergency}
		if a.Leased {
			op.Stamp, op.Finished = a.began, finished
			l.freedAt.Store(m.time)
		}
		l.revocations.add(linestate.Revocation{ID: a.Visitor, Stamp: max(m.time, a.began), Until: until})
		l.crowded.Remove(addressKey(parseShortText(a.address)))
		l.send(op)
	}
}

// publish puts a revocation in force here, and sends it to the other replicas.
func (l *Line) publish(r linestate.Revocation) {
	l.revocations.add(r)
	l.send(linestate.Op{Kind: linestate.Publish, ID: r.ID, Stamp: r.Stamp, Until: r.Until})
}

// ResetAt returns when the line was last reset.
func (l *Line) ResetAt() time.Time { return time.UnixMilli(l.view.Load().ResetAt) }
