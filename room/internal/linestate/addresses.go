package linestate

import (
	"slices"
	"strconv"
	"strings"
)

// The store lists the visitors who joined from each address, and asks what has become of them only
// when that list is full. So nothing has to be done for an address when a place lapses or a lease expires.

const (
	// MaxPlacesPerAddress bounds Rules.PlacesPerAddress, and so the time that one join takes.
	MaxPlacesPerAddress = 1000
	// Each second, this many addresses are looked at, to forget those that hold nothing any more.
	addressesPerSweep = 250
)

// holds reports whether a visitor has a seat, or a place in the general lane. Only a replica can tell
// the rank of a shuffled position. If the answer depends on that, holds returns the position as doubtful.
func (m *Memory) holds(id string) (held bool, doubtful int64) {
	p, sets := place{id, m.position(id)}, m.sets(0)
	switch {
	case m.leases.has(id), sets.awaitingSeat.has(p):
		return true, 0
	case p.position == 0, p.position > LaneSpan, sets.answered.has(p), sets.givenUp.has(p):
		return false, 0
	case m.From < p.position && p.position <= m.To && m.From < m.Lapsed && m.Lapsed < m.To:
		return true, p.position
	}
	return p.position > m.Lapsed, 0
}

// isCrowded reports whether the address of a Join holds all that it may, and then lists the doubtful positions.
func (m *Memory) isCrowded(op Op) (crowded bool, doubtful string) {
	limit := int(m.rules.PlacesPerAddress)
	if limit == 0 || len(m.addresses[op.Address]) < limit {
		return false, ""
	}
	var text strings.Builder
	lapsed := strings.Fields(op.Text)
	m.addresses[op.Address] = slices.DeleteFunc(m.addresses[op.Address], func(id string) bool {
		held, position := m.holds(id)
		if name := strconv.FormatInt(position, 10); position != 0 {
			held = !slices.Contains(lapsed, name)
			text.WriteString(name + " ")
		}
		return !held
	})
	return len(m.addresses[op.Address]) >= limit, text.String()
}

// count adds the visitor of an operation to the list of its address, if it names one.
func (m *Memory) count(op Op) {
	if list := m.addresses[op.Address]; op.Address != "" && len(list) < 2*MaxPlacesPerAddress && !slices.Contains(list, op.ID) {
		m.addresses[op.Address] = append(list, op.ID)
	}
}

func (m *Memory) uncount(op Op) {
	if list := m.addresses[op.Address]; list != nil {
		m.addresses[op.Address] = slices.DeleteFunc(list, func(id string) bool { return id == op.ID })
	}
}

func (m *Memory) sweepAddresses() {
	if m.now < m.AddressesSweptAt+1000 {
		return
	}
	m.AddressesSweptAt = m.now
	left := addressesPerSweep
	for address, list := range m.addresses { // this begins at a random one
		if !slices.ContainsFunc(list, func(id string) bool { held, _ := m.holds(id); return held }) {
			delete(m.addresses, address)
		}
		if left--; left == 0 {
			return
		}
	}
}
