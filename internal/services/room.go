package services

import (
	"cmp"
	"strings"

	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/internal/page"
	"seawall/limiter"
	"seawall/room"
)

// GuessEvery is how many seconds an address waits for each further try, once it has sent too many wrong codes.
const GuessEvery = 3

// A Room is a configured room, with those who may sign its tokens and the line that
// issues them.
type Room struct {
	*config.Room
	Name    string
	Signers []room.Signer
	Line    *room.Line // nil if tokens come only from elsewhere
	// Made is set for a room that was made at run time.
	Made *room.Definition
	// Unavailable says that this replica cannot run the room, or cannot tell whether it exists. It has no Line, and admits only with a token.
	Unavailable bool

	// JoinRule limits the joins of one address, and ClaimRule the claims of one ticket. They
	// bound the calls to Redis that a client can cause. A client that polls at the interval it
	// is given never reaches them.
	JoinRule, ClaimRule limiter.Rule
	// GuessRule limits the wrong codes of one address. A person who mistypes never reaches it.
	GuessRule limiter.Rule
}

func newRoom(name string, c *config.Room, ownKeys keyring.Set, r running) *Room {
	rm := &Room{Room: c, Name: name, Line: r.lines[name], Signers: []room.Signer{{Keys: ownKeys, Audience: name, Own: true}}}
	if c.Verify != nil {
		rm.Signers = append(rm.Signers, r.keySets.signer(c.Verify))
	}
	if c.HasLine() {
		rm.JoinRule = limiter.Rule{Name: "joins " + name, Rate: c.JoinsPerIP.Rate.PerSecond(), Burst: float64(c.JoinsPerIP.Burst)}
		rm.ClaimRule = limiter.Rule{Name: "claims " + name, Rate: 20, Burst: 100}
		rm.GuessRule = limiter.Rule{Name: "codes " + name, Rate: 1.0 / GuessEvery, Burst: 30, Local: true}
	}
	return rm
}

// unavailableRoom has to guess the room's cookie. It takes the one that all templates agree on, or else the default.
func unavailableRoom(name string, file *config.File) *Room {
	var prefix config.CookieName
	for _, template := range file.RoomTemplates {
		if prefix != "" && prefix != template.Cookie {
			prefix = ""
			break
		}
		prefix = template.Cookie
	}
	rm := newRoom(name, &config.Room{Cookie: cmp.Or(prefix, config.CookiePrefix) + config.CookieName(name)}, file.Keys, running{})
	rm.Unavailable = true
	return rm
}

// RoomsOfCookie returns the rooms whose token a cookie of this name may hold.
func (p *Policy) RoomsOfCookie(name string) []*Room { return p.roomsByCookie[name] }

// RoomsOfToken returns the rooms that a token may be for. It checks no signature.
func (p *Policy) RoomsOfToken(token string) []*Room {
	if rm := p.Rooms[room.ClaimedRoom(token)]; rm != nil {
		return []*Room{rm}
	}
	return p.verifyingRooms
}

// Asset returns the file of a room's or a template's pages that a path under config.OwnPrefix names, or nil.
func (p *Policy) Asset(path string) *page.Asset {
	kind, path, _ := strings.Cut(path, "/")
	name, file, _ := strings.Cut(path, "/")
	switch rm, template := p.Rooms[name], p.File.RoomTemplates[name]; {
	case kind == "rooms" && rm != nil && rm.Line != nil:
		return rm.Page.Theme.Asset(file)
	case kind == "templates" && template != nil:
		return template.Page.Theme.Asset(file)
	}
	return nil
}

// PollPath returns where a client polls the room's line.
func (r *Room) PollPath() string { return config.RoomFolder(r.Name) + "poll" }

// JoinPath returns where a browser queues for the room.
func (r *Room) JoinPath() string { return config.RoomFolder(r.Name) + "join" }
