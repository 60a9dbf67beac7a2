package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"seawall/internal/route"
)

// MaxRooms bounds the rooms of the file and those that are made at run time, together.
const MaxRooms = 2000

// TemplateFolder returns the path under which the edge serves the logo of a template's rooms.
func TemplateFolder(template string) string { return OwnPrefix + "/templates/" + template + "/" }

// RoomName returns the name of the room that is made at run time for some text, such as a name pattern
// gives. That is the text itself in lower case, if it can be a name. Otherwise it is the part that can,
// followed by a hash of the whole, so that texts which differ only in the rest get different rooms.
func RoomName(text string) string {
	text = route.FoldCase(text)
	if IsName(text) {
		return text
	}
	readable := strings.Map(func(r rune) rune {
		if !isNameCharacter(r) {
			return '_'
		}
		return r
	}, text)
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%.46s-%x", cmp.Or(strings.TrimLeft(readable, "_-"), "room"), sum[:8])
}

// Instance returns the settings of a room that is made from this template.
func (r *Room) Instance(name string) *Room {
	made := *r
	made.Cookie = r.Cookie + CookieName(name)
	if r.Verify != nil {
		made.Verify = new(*r.Verify)
		made.Verify.Audience = cmp.Or(r.Verify.Audience, name)
	}
	return &made
}

// checkTemplate leaves in Cookie how the cookie of each of the template's rooms begins. Unlike a room, a
// template needs neither a capacity nor a rate, since each room can be given its own.
func (l *loader) checkTemplate(name string, template *Room) {
	key := join("room_templates", name)
	l.checkName(key, name)
	template.Cookie = cmp.Or(template.Cookie, "seawall") + "_"
	if template.Verify != nil {
		l.checkVerify(key+".verify", template.Verify)
	}
	l.checkLine(key, TemplateFolder(name), template)
}

// MayHaveWorkload reports whether a reference can lead to a room of some workload.
func (f *File) MayHaveWorkload(ref RoomRef, workload string) bool {
	if ref.Pattern == nil {
		return f.Rooms[ref.Name].Workload == workload
	}
	for name, r := range f.Rooms {
		if r.Workload == workload && (name == ref.Fallback || ref.Pattern.Makes(name)) {
			return true
		}
	}
	for _, template := range f.RoomTemplates {
		if template.Workload == workload {
			return true
		}
	}
	return false
}
