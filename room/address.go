package room

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"strings"

	"seawall/room/internal/linestate"
)

const (
	// crowdedFor is how long, in milliseconds, a replica repeats the store's word that an address holds all that it may.
	crowdedFor  = 1000
	crowdedKept = 16_384
)

// An addressKey stands for what a place is counted for. Zero stands for nothing.
type addressKey uint64

// String returns the key as the store and tokens have it.
func (k addressKey) String() string { return shortText(uint64(k)) }

// shortText writes a digest in 11 characters, or none for zero.
func shortText(digest uint64) string {
	if digest == 0 {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, digest))
}

// parseShortText returns zero for text that shortText did not write.
func parseShortText(text string) uint64 {
	if b, err := base64.RawURLEncoding.DecodeString(text); err == nil && len(b) == 8 {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// addressKey returns what the visitor's place counts for. One who is logged in counts for its account
// instead of its address, since one account could otherwise take any number of places.
func (p *poll) addressKey() addressKey {
	if p.PlacesPerAddress == 0 || p.setup.RequireLogin {
		return 0
	}
	holder := "address " + p.visit.Network.String()
	if p.visit.Account != "" {
		holder = "account " + p.visit.Account
	}
	sum := sha256.Sum256([]byte("seawall places 1\x00" + p.line.name + "\x00" + holder))
	return max(addressKey(binary.BigEndian.Uint64(sum[:])), 1)
}

// retryCrowded is for a visitor whose address was full when it last asked. The address has paid for that
// visitor's join, and must not pay for each retry, which would leave nothing for its codes and its accounts.
func (p *poll) retryCrowded(op linestate.Op) (reply, error) {
	switch until, _ := p.line.crowded.Get(p.addressKey()); {
	case p.time < until:
	case p.ctx == nil:
		return reply{}, ErrMustWait
	case p.visit.Allow(p.visitor, false):
		return p.joinGeneralLane(op)
	}
	return reply{Outcome: linestate.Outcome{Code: linestate.Crowded}}, nil
}

// joinGeneralLane sends a Join that counts for the visitor's address.
func (p *poll) joinGeneralLane(op linestate.Op) (reply, error) {
	key := p.addressKey()
	op.Address = key.String()
	a, err := p.call(op)
	if op.Text = p.lapsedAmong(a.Text); op.Text != "" {
		a, err = p.call(op)
	}
	if a.Code == linestate.Crowded {
		p.line.crowded.Add(key, p.time+crowdedFor)
		p.line.turnedAway.Add(p.ticket.id, struct{}{})
	} else {
		p.line.turnedAway.Remove(p.ticket.id)
	}
	return a, err
}

// lapsedAmong returns those of some shuffled positions whose turn has passed. Each is followed by a space.
func (p *poll) lapsedAmong(positions string) (lapsed string) {
	for text := range strings.FieldsSeq(positions) {
		if position, _ := strconv.ParseInt(text, 10, 64); p.hasLapsed(position) {
			lapsed += text + " "
		}
	}
	return lapsed
}

// recount has the store count a place for its address again, if it may have lost that. The ticket
// records that this was done, so that each waiter does it once.
func (p *poll) recount() {
	t := &p.ticket
	if t.address == 0 || t.counted >= p.Generation || p.down || p.Recovering || !p.visit.Allow(p.visitor, false) {
		return
	}
	p.line.send(linestate.Op{Kind: linestate.Recount, ID: p.visitor, Epoch: t.epoch, Position: t.position, Address: t.address.String()})
	t.counted, p.sealed = p.Generation, ""
}
