package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"seawall/internal/config"
	"seawall/internal/services"
	"seawall/room"
)

const (
	// maxChangeBytes holds the longest message in every language, even if each character is escaped.
	maxChangeBytes = 128 << 10
	maxEmergency   = 24 * time.Hour
)

// A Change is the body of a request to steer a room. Values are absolute, so a
// request may be repeated.
type Change struct {
	Capacity *int64  `json:"capacity,omitzero"`
	Rate     string  `json:"rate,omitzero"`      // such as 100/s
	OpensAt  string  `json:"opens_at,omitzero"`  // RFC 3339, or "now"
	ClosesAt string  `json:"closes_at,omitzero"` // the same
	Message  *string `json:"message,omitzero"`
	// MessageIn holds Message in other languages, by BCP 47 tag.
	MessageIn map[string]string `json:"message_in,omitzero"`
	For       string            `json:"for,omitzero"` // how long an emergency lasts
	// Settings names those to clear. None clears all.
	Settings []string `json:"settings,omitzero"`
	// Line and Replicas brief a replica that has started during an outage, for an emergency.
	// Line is another replica's Outcome.Line. Replicas is the fleet's size, if none has one.
	Line     json.RawMessage `json:"line,omitzero"`
	Replicas int64           `json:"replicas,omitzero"`
}

// An Outcome is the answer to a Change.
type Outcome struct {
	services.RoomStatus
	// Local says that the change could not be written to Redis, so it applies only on this
	// replica.
	Local bool `json:"local,omitzero"`
	// Line comes with such a change, from a replica that knows the line.
	Line json.RawMessage `json:"line,omitzero"`
}

// withLine finds the room of a request, which must have a line, and answers with what handle returns.
func (s server) withLine(handle func(*http.Request, *services.Room) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body any
		switch rm, err := s.Services.FindRoom(r.PathValue("room")); {
		case errors.Is(err, services.ErrRoomsUnknown):
			replyError(w, err)
		case err == nil && rm.Unavailable:
			reply(w, http.StatusServiceUnavailable, Problem{Detail: "this replica cannot run the room, which was made from the template " + rm.Made.Template})
		case err != nil || rm.Line == nil:
			reply(w, http.StatusNotFound, Problem{Detail: fmt.Sprintf("no room %q has a line", r.PathValue("room"))})
		default:
			if body, err = handle(r, rm); err != nil {
				replyError(w, err)
				return
			}
			reply(w, http.StatusOK, body)
		}
	}
}

func (s server) roomStatus(_ *http.Request, rm *services.Room) (any, error) {
	return s.Services.Policy().StatusOf(rm), nil
}

func lookUp(r *http.Request, rm *services.Room) (any, error) {
	return rm.Line.Look(r.Context(), r.PathValue("visitor"))
}

func (s server) revoke(r *http.Request, rm *services.Room) (any, error) {
	err := rm.Line.Revoke(r.Context(), r.PathValue("visitor"))
	s.audit(r, rm, "revoke", map[string]string{"visitor": r.PathValue("visitor")}, err)
	if err != nil {
		return nil, err
	}
	return lookUp(r, rm)
}

// steering lets a steward do all but reset a room.
func (s server) steering() http.HandlerFunc {
	bySteward, byOwner := s.require(config.Steward, s.withLine(s.steer)), s.require(config.Owner, s.withLine(s.steer))
	return func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("action") == "reset" {
			byOwner(w, r)
		} else {
			bySteward(w, r)
		}
	}
}

func (s server) steer(r *http.Request, rm *services.Room) (any, error) {
	var change Change
	if err := decode(r, &change, maxChangeBytes); err != nil {
		return nil, err
	}
	// A change that has begun is finished and noted, even if its sender has gone.
	local, err := change.apply(context.WithoutCancel(r.Context()), r.PathValue("action"), rm.Line)
	outcome := Outcome{RoomStatus: s.Services.Policy().StatusOf(rm), Local: local}
	if local {
		outcome.Line = rm.Line.Brief()
	}
	s.audit(r, rm, r.PathValue("action"), change.usedBy(r.PathValue("action")), err)
	return outcome, err
}

// usedBy returns the values that an action reads. It leaves out Line, which holds the secret of the shuffle.
func (c Change) usedBy(action string) Change {
	switch action {
	case "reset":
		return Change{}
	case "open":
		return Change{Rate: c.Rate, For: c.For, Replicas: c.Replicas}
	case "clear":
		return Change{Settings: c.Settings}
	}
	c.For, c.Settings, c.Line, c.Replicas = "", nil, nil, 0
	return c
}

// audit logs a change, and adds it to the room's history if it was made. rm and values may be nil.
func (s server) audit(r *http.Request, rm *services.Room, action string, values any, err error) {
	text := json.RawMessage("{}")
	if values != nil {
		text, _ = json.Marshal(values) // it cannot fail, since it has just been decoded
	}
	by := callerOf(r).Name
	log := s.Services.Log.With("room", r.PathValue("room"), "action", action, "change", string(text), "by", by, "from", r.RemoteAddr)
	if err != nil {
		log.Warn("an operator's change failed", "error", err)
	} else {
		log.Info("an operator changed a room")
	}
	if rm != nil && rm.Line != nil && (err == nil || errors.Is(err, room.ErrUnsaved)) {
		rm.Line.Note(context.WithoutCancel(r.Context()), by, action, text)
	}
}

func (c Change) apply(ctx context.Context, action string, line *room.Line) (local bool, err error) {
	modes := map[string]room.Mode{
		"pause": room.Paused, "resume": room.Running, "drain": room.Draining,
		"close": room.Shut, "sold-out": room.SoldOut, "off": room.Off, "observe": room.Observing,
	}
	values, err := c.parse(line.Now())
	switch {
	case err != nil:
		return false, err
	case action == "reset":
		return false, line.Reset(ctx)
	case action == "open":
		d, err := time.ParseDuration(c.For)
		if err != nil || d < time.Second || d > maxEmergency || values.Rate == 0 {
			return false, errors.New(`expected a "rate", and a duration from 1s to 24h in "for"`)
		}
		shared, err := line.Open(ctx, values.Rate, d, room.Briefing{Line: c.Line, Replicas: c.Replicas})
		return !shared, err
	case action == "clear":
		if err := c.clear(new(room.Settings)); err != nil {
			return false, err
		}
		return false, line.Steer(ctx, func(s *room.Settings) { _ = c.clear(s) })
	case action != "set" && modes[action] == "":
		return false, fmt.Errorf("there is no action %q", action)
	case action == "resume" && c.ClosesAt == "" && isPast(line.Status().ClosesAt, line.Now()):
		return false, errors.New("the room's closes_at has passed; to open the room again, set a later one")
	case action == "set" && values == room.Settings{} && c.Message == nil:
		return false, errors.New("expected a capacity, a rate, an opening, a closing or a message to set")
	}
	return false, line.Steer(ctx, func(s *room.Settings) {
		s.Capacity = cmp.Or(values.Capacity, s.Capacity)
		s.Rate = cmp.Or(values.Rate, s.Rate)
		s.OpensAt = cmp.Or(values.OpensAt, s.OpensAt)
		s.ClosesAt = cmp.Or(values.ClosesAt, s.ClosesAt)
		if c.Message != nil {
			s.Message, s.Translations = values.Message, values.Translations
		}
		if mode := modes[action]; mode != "" {
			s.Mode, s.Open, s.OutOfStock = mode, room.Emergency{}, false
		}
	})
}

// parse checks the values that the change has.
func (c Change) parse(now time.Time) (s room.Settings, err error) {
	if c.Capacity != nil {
		s.Capacity = *c.Capacity
		if s.Capacity < 1 || s.Capacity > config.MaxCapacity {
			return s, fmt.Errorf("capacity: expected from 1 to %d; to admit nobody, pause the room", config.MaxCapacity)
		}
	}
	if c.Rate != "" {
		rate, err := config.ParseRate(c.Rate)
		if err != nil {
			return s, fmt.Errorf("rate: expected %w", err)
		}
		s.Rate = rate.PerSecond()
	}
	if s.OpensAt, err = parseMoment("opens_at", c.OpensAt, now); err != nil {
		return s, err
	}
	if s.ClosesAt, err = parseMoment("closes_at", c.ClosesAt, now); err != nil {
		return s, err
	}
	if c.Replicas < 0 {
		return s, errors.New("replicas: expected the number of replicas in the fleet")
	}
	s.Message, s.Translations, err = c.parseMessage()
	return s, err
}

func isPast(t, now time.Time) bool { return !t.IsZero() && !t.After(now) }

func parseMoment(name, text string, now time.Time) (time.Time, error) {
	switch text {
	case "":
		return time.Time{}, nil
	case "now":
		return now.UTC(), nil
	}
	t, err := config.ParseTime(text)
	if err != nil {
		return t, fmt.Errorf(`%s: expected "now", or %w`, name, err)
	}
	return t, nil
}

// clear removes the named overrides from s, or all of them if none is named, so that the
// file's values apply again.
func (c Change) clear(s *room.Settings) error {
	if len(c.Settings) == 0 {
		*s = room.Settings{}
	}
	for _, name := range c.Settings {
		switch name {
		case "mode":
			s.Mode, s.OutOfStock = "", false
		case "capacity":
			s.Capacity = 0
		case "rate":
			s.Rate = 0
		case "opens_at", "opens-at":
			s.OpensAt = time.Time{}
		case "closes_at", "closes-at":
			s.ClosesAt = time.Time{}
		case "message":
			s.DropMessage()
		case "open":
			s.Open = room.Emergency{}
		default:
			return fmt.Errorf("expected mode, capacity, rate, opens_at, closes_at, message or open, but found %q", name)
		}
	}
	return nil
}
