package config

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"seawall/internal/keyring"
)

func loadWithFiles(text string) (*File, error) {
	keys, _ := keyring.Generate("HS256")
	return LoadWith("seawall.yaml", func(path string) ([]byte, error) {
		switch path {
		case "seawall.yaml":
			return []byte(text), nil
		case "keys.json":
			return keys, nil
		}
		return []byte("the token in " + path + "\r\n"), nil
	})
}

func TestMistakesInARoomsName(t *testing.T) {
	const path = `match: {path: "/{org}/{event}/buy/**"}, `
	for route, want := range map[string]string{
		path + `room: "e-{event}"`: `expected {name: "e-{event}", otherwise: ROOM}`,
		path + `room: {name: "e-{event}", otherwise: no}, ends_session: {name: "e-{org}", otherwise: no}`: `or that very text`,
		path + `room: {name: "e-{event}"}`:                                                                        `otherwise: missing; expected the room that applies`,
		path + `room: {otherwise: false}`:                                                                         `name: missing`,
		path + `room: {name: e-{event}, otherwise: false}`:                                                        `expected quotes around e-{event},`,
		path + `room: {name: "e-{event}", otherwise: true}`:                                                       `expected a name from rooms (sale, vip), but found "true"`,
		path + `entrance: {name: "e-{show}", otherwise: false}`:                                                   `expected {show} in every path of the route`,
		path + `ends_session: {name: "e-{event", otherwise: false}`:                                               `expected a name with captures of the path in braces`,
		path + `room: {name: "{org}-{event}", otherwise: false}`:                                                  `expected a / between {org} and {event}`,
		path + `room: [vip, {name: "e-{event}", otherwise: sale}]`:                                                `as the route's only room`,
		path + `room: {name: "e-{event}", otherwise: sale, else: vip}`:                                            `unknown key; expected one of name, otherwise`,
		`match: {prefix: /a}, room: {name: "e-{event}", otherwise: no}`:                                           `expected a path in the route's match, with {event} in it`,
		`match: {path: "/**/{e}/buy/**"}, room: {name: "{e}", otherwise: false}`:                                  `expected {e} before every **`,
		path + `room: {name: "e-{event}", otherwise: false}, entrance: sale`:                                      `expected either room or entrance`,
		path + `room: {name: "e-{event}", otherwise: false}, ends_session: {name: "e-x-{org}", otherwise: false}`: `that "e-{event}" cannot make too`,
	} {
		if _, err := loadWithFiles(twoRooms + "- {" + route + "}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", route, err, want)
		}
	}
}

func TestMistakesInAdminsAndTemplates(t *testing.T) {
	var rooms strings.Builder
	for i := range MaxRooms + 1 {
		fmt.Fprintf(&rooms, "r%d: {capacity: 1}, ", i)
	}
	for text, want := range map[string]string{
		`admins: {}`:                               `expected at least one admin`,
		`admins: {a: {token_file: a.token}}`:       `admins.a.role: missing`,
		`admins: {a: {role: owner}}`:               `admins.a.token_file: missing`,
		`admins: {a: {token_file: a, role: boss}}`: `expected viewer, steward or owner`,
		`admins: {a: {token_file: same, role: viewer}, b: {token_file: same, role: owner}}`: `expected a token of its own, but a has the same`,
		"admin_token_file: main\nadmins: {admin: {token_file: other, role: viewer}}":        `expected another name`,
		`room_templates: {event: {capacity: 5}}`:                                            `room_templates.event: expected keys_file`,
		"keys_file: keys.json\nroom_templates: {event: {workload: shop}}":                   `room_templates.event.workload: expected a name from workloads`,
		"keys_file: keys.json\nrooms: {" + rooms.String() + "}":                             `expected at most 2000 rooms, but found 2001`,
	} {
		if _, err := loadWithFiles(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: got %v, want %s", text, err, want)
		}
	}
}

func TestTwoSlugsNeverShareARoom(t *testing.T) {
	for text, want := range map[string]string{"e-tour": "e-tour", "E-Summer_Fest": "e-summer_fest", "e-tour.2027": "e-tour_2027-"} {
		if got := RoomName(text); !strings.HasPrefix(got, want) || IsName(text) && got != want {
			t.Errorf("%s becomes %s, want %s", text, got, want)
		}
	}
	random, texts := rand.New(rand.NewPCG(1, 1)), map[string]string{}
	pieces := []string{"a", "-", "_", ".", "/", "ü", " ", "%2e", strings.Repeat("x", 45)}
	for range 20_000 {
		var text string
		for range 1 + random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		name := RoomName(text)
		if other, taken := texts[name]; taken && other != text || !IsName(name) || RoomName(name) != name || RoomName(strings.ToUpper(text)) != name {
			t.Fatalf("%q becomes %q, which is also the room of %q", text, name, other)
		}
		texts[name] = text
	}
}
