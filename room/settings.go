package room

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"
)

// Settings are an operator's changes, which win over the Rules. A zero field
// changes nothing. They are stored as JSON, so fields may only be added.
type Settings struct {
	Mode     Mode      `json:"mode,omitzero"`
	Capacity int64     `json:"capacity,omitzero"`
	Rate     float64   `json:"rate,omitzero"`
	OpensAt  time.Time `json:"opens_at,omitzero"`
	// Message and its Translations are one setting. It ends with the mode in which it was given.
	Message      string       `json:"message,omitzero"`
	Translations Translations `json:"message_in,omitzero"`
	Open         Emergency    `json:"open,omitzero"`
	ClosesAt     time.Time    `json:"closes_at,omitzero"`
	// OutOfStock is the origin's word that the sale is sold out. It is no Mode, so that
	// the origin cannot undo a mode that the operator has set.
	OutOfStock bool `json:"out_of_stock,omitzero"`
}

// DropMessage removes the message in every language.
func (s *Settings) DropMessage() { s.Message, s.Translations = "", Translations{} }

// endSale drops the settings that would leave the next sale without a room, shut,
// or open too early. A pause, an opening that is still to come, the capacity and the
// rate may be meant for that sale, and stay. observes is the file's own setting.
func (s *Settings) endSale(observes bool, now time.Time) {
	s.Open, s.OutOfStock = Emergency{}, false
	if !s.ClosesAt.After(now) {
		s.ClosesAt = time.Time{}
	}
	if !s.OpensAt.After(now) {
		s.OpensAt = time.Time{}
	}
	if s.Mode != Paused && s.OpensAt.IsZero() {
		s.DropMessage()
	}
	switch {
	case s.Mode == "", s.Mode == Paused:
	case observes:
		s.Mode = Running
	default:
		s.Mode = ""
	}
}

// copySetting has a function for each setting. The order is that of steering.Changed,
// and so is a stored format.
var copySetting = [...]func(to, from *Settings){
	func(to, from *Settings) { to.Mode = from.Mode },
	func(to, from *Settings) { to.Capacity = from.Capacity },
	func(to, from *Settings) { to.Rate = from.Rate },
	func(to, from *Settings) { to.OpensAt = from.OpensAt },
	func(to, from *Settings) { to.Message, to.Translations = from.Message, from.Translations },
	func(to, from *Settings) { to.Open = from.Open },
	func(to, from *Settings) { to.ClosesAt = from.ClosesAt },
	func(to, from *Settings) { to.OutOfStock = from.OutOfStock },
}

// steering is the Settings as they are stored, with the time at which each was last changed.
// An operator may steer a line that has just lost its data, and the times let a replica that
// knows the earlier changes keep both.
type steering struct {
	Settings
	Changed [len(copySetting)]int64 `json:"changed"`
}

// parseSteering reads the stored settings of some version. Those of format 1 have no times.
func parseSteering(text string, version int64) (s steering) {
	for i := range s.Changed {
		s.Changed[i] = version
	}
	_ = json.Unmarshal([]byte(text), &s) // the text is empty until the first change
	return s
}

func (s steering) encode() (string, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return "", fmt.Errorf("encode the settings: %w", err)
	}
	return string(text), nil
}

// apply makes a change at the time now. A setting counts as changed even if it is given the value
// that it has here, since it may have another in what was lost. So the change is also tried on
// values that no operator could have set.
//
// A change of mode that brings no message drops the last one. usual is the mode of a room that nobody has steered.
func (s steering) apply(change func(*Settings), usual Mode, now int64) steering {
	never := time.UnixMilli(1 << 50)
	unlike := Settings{Mode: "?", Capacity: -1, Rate: -1, OpensAt: never, ClosesAt: never, Message: "\x00", Open: Emergency{Rate: -1}, OutOfStock: true}
	next, trial := s, unlike
	change(&next.Settings)
	change(&trial)
	if trial.Mode != unlike.Mode && trial.Message == unlike.Message {
		trial.DropMessage() // what was lost may have another mode, with a message of its own
		if cmp.Or(next.Mode, usual) != cmp.Or(s.Mode, usual) {
			next.DropMessage()
		}
	}
	for i, copyOne := range copySetting {
		before, untried := s.Settings, unlike
		copyOne(&before, &next.Settings)
		copyOne(&untried, &trial)
		if before != s.Settings || untried != unlike {
			next.Changed[i] = max(now, s.Changed[i]+1)
		}
	}
	return next
}

// merge returns the later change of each setting.
func (s steering) merge(other steering) steering {
	for i, copyOne := range copySetting {
		if other.Changed[i] > s.Changed[i] {
			copyOne(&s.Settings, &other.Settings)
			s.Changed[i] = other.Changed[i]
		}
	}
	return s
}
