package admin

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"seawall/internal/config"
	"seawall/internal/services"
	"seawall/room"
)

const maxNameBytes = 1000

// A NewRoom is the body of PUT /rooms/NAME. Its values are written as in a Change.
type NewRoom struct {
	Template string `json:"template"`
	Capacity *int64 `json:"capacity,omitzero"`
	Rate     string `json:"rate,omitzero"`
	OpensAt  string `json:"opens_at,omitzero"`
	ClosesAt string `json:"closes_at,omitzero"`
}

// A DeletedRoom is one whose history and reports are still kept.
type DeletedRoom struct {
	Room      string    `json:"room"`
	DeletedAt time.Time `json:"deleted_at"`
}

func (s server) listRooms(w http.ResponseWriter, r *http.Request) {
	policy := s.Services.Policy()
	switch {
	case !policy.KnowsAllRooms():
		replyError(w, services.ErrRoomsUnknown)
	case isSet(r, "deleted"):
		deleted := []DeletedRoom{}
		for _, name := range slices.Sorted(maps.Keys(policy.DeletedRooms())) {
			deleted = append(deleted, DeletedRoom{name, policy.DeletedRooms()[name]})
		}
		reply(w, http.StatusOK, deleted)
	default:
		reply(w, http.StatusOK, s.Services.Rooms())
	}
}

func isSet(r *http.Request, parameter string) bool {
	on, _ := strconv.ParseBool(r.URL.Query().Get(parameter)) // anything else counts as false
	return on
}

// listTemplates tells the console what a room can be made from.
func (s server) listTemplates(w http.ResponseWriter, _ *http.Request) {
	type template struct {
		Name     string  `json:"name"`
		Capacity int64   `json:"capacity"`
		Rate     float64 `json:"rate"`
	}
	file, templates := s.Services.Policy().File, []template{}
	for _, name := range slices.Sorted(maps.Keys(file.RoomTemplates)) {
		t := template{Name: name, Capacity: int64(file.RoomTemplates[name].Capacity)}
		if rate := file.RoomTemplates[name].Rate; rate.Count > 0 {
			t.Rate = rate.PerSecond()
		}
		templates = append(templates, t)
	}
	names := append([]string{}, slices.Sorted(maps.Keys(file.NamePatterns()))...)
	reply(w, http.StatusOK, map[string]any{"templates": templates, "names": names, "max_rooms": config.MaxRooms})
}

func (s server) defineRoom(w http.ResponseWriter, r *http.Request) {
	var body NewRoom
	err := decode(r, &body, 4<<10)
	var d room.Definition
	if err == nil {
		d, err = body.definition(r)
	}
	if err != nil {
		replyError(w, err)
		return
	}
	rm, old, err := s.Services.DefineRoom(r.Context(), r.PathValue("room"), d, r.Header.Get("If-None-Match") != "*")
	status := http.StatusOK
	switch {
	case err != nil:
		s.audit(r, nil, "create", body, err)
		replyError(w, err)
		return
	case old == nil:
		status = http.StatusCreated
		s.audit(r, rm, "create", body, nil)
	case *old != *rm.Made:
		s.audit(r, rm, "update", body, nil)
	}
	reply(w, status, s.Services.Policy().StatusOf(rm))
}

func (n NewRoom) definition(r *http.Request) (room.Definition, error) {
	name, now := r.PathValue("room"), time.Now().UTC().Truncate(time.Millisecond)
	if len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || strings.TrimSpace(name) != name {
		return room.Definition{}, fmt.Errorf("expected a name of at most %d bytes of plain text, with no space around it", maxNameBytes)
	}
	if n.Template == "" {
		return room.Definition{}, errors.New("template: missing; expected a name from room_templates")
	}
	values, err := Change{Capacity: n.Capacity, Rate: n.Rate, OpensAt: n.OpensAt, ClosesAt: n.ClosesAt}.parse(now)
	return room.Definition{
		Template: n.Template, Capacity: values.Capacity, Rate: n.Rate, OpensAt: values.OpensAt.UTC(), ClosesAt: values.ClosesAt.UTC(),
		CreatedAt: now, CreatedBy: callerOf(r).Name,
	}, err
}

func (s server) deleteRoom(w http.ResponseWriter, r *http.Request) {
	rm, err := s.Services.DeleteRoom(r.Context(), r.PathValue("room"), isSet(r, "force"))
	s.audit(r, rm, "delete", nil, err)
	switch visitors, inUse := errors.AsType[services.VisitorsError](err); {
	case inUse:
		reply(w, http.StatusConflict, Problem{Detail: err.Error() + "; to delete it all the same, add ?force=true", Visitors: visitors.InLine + visitors.Inside})
	case err != nil:
		replyError(w, err)
	default:
		reply(w, http.StatusOK, DeletedRoom{rm.Name, s.Services.Policy().DeletedRooms()[rm.Name]})
	}
}

func (s server) inForce(w http.ResponseWriter, r *http.Request) {
	result, err := s.Services.AwaitInForce(r.Context())
	if err != nil {
		reply(w, http.StatusServiceUnavailable, Problem{Detail: "Redis did not answer, so it is unknown which replicas have the latest changes"})
		return
	}
	reply(w, http.StatusOK, result)
}
