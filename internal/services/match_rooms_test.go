package services

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"path"
	"strings"
	"testing"

	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/internal/metrics"
	"seawall/internal/route"
	"seawall/internal/test/rig"
	"seawall/internal/web"
	"seawall/room"
)

// eventShop returns the policy of a shop that has made rooms of these names.
func eventShop(t *testing.T, names ...string) *Policy {
	keys, _ := keyring.Generate("HS256")
	file, err := config.LoadWith("seawall.yaml", func(path string) ([]byte, error) {
		if path == "keys.json" {
			return keys, nil
		}
		return fmt.Appendf(nil, `
keys_file: keys.json
state_dir: %s
room_templates: {event: {capacity: 5}}
rooms: {sale: {capacity: 5}}
routes:
  - {match: {path: ["/events/{event}/buy/**", "/cart/{event}"]}, room: {name: "e-{event}", otherwise: false}}
  - {match: {path: "/events/{event}/done"}, ends_session: {name: "e-{event}", otherwise: false}}
  - {match: {path: "/events/{event}"}, entrance: {name: "e-{event}", otherwise: false}}
  - {match: {path: "/orgs/{org}/{event}/**"}, room: {name: "o/{org}/{event}", otherwise: sale}}
  - {match: {path: "/stock/{event}/**"}, reports_stock: {name: "e-{event}", otherwise: false}}
  - {match: {path: "/{event}/checkout"}, room: {name: "e-{event}", otherwise: false}}
  - {match: {path: /checkout}, room: sale}
  - {match: {prefix: /, query: add-to-cart}, room: sale}
`, t.TempDir()), nil
	})
	rig.Must(t, err)
	s, err := Start(file, metrics.New(), slog.New(slog.DiscardHandler))
	rig.Must(t, err)
	t.Cleanup(s.Close)
	for _, name := range names {
		_, _, err := s.DefineRoom(t.Context(), name, room.Definition{Template: "event"}, false)
		rig.Must(t, err)
	}
	return s.Policy()
}

func (p *Policy) roomFor(target string, header ...web.Field) string {
	title := func(rm *Room) string {
		if rm.Made == nil {
			return rm.Name
		}
		return cmp.Or(rm.Made.Title, rm.Name)
	}
	switch r, _, err := p.Match(&web.Request{Method: "GET", Host: "shop.example", Target: target, Header: header}); {
	case errors.Is(err, route.ErrAmbiguous):
		return "400"
	case err != nil:
		return err.Error()
	case r == nil:
	case len(r.Rooms) > 0:
		return title(r.Rooms[0])
	case r.Entrance != nil:
		return "entrance " + title(r.Entrance)
	case r.EndsSession != nil:
		return "ends " + title(r.EndsSession)
	case r.ReportsStock != nil:
		return "stock " + title(r.ReportsStock)
	}
	return "open"
}

func TestAPathFindsItsRoom(t *testing.T) {
	long := strings.Repeat("long-", 20)
	p := eventShop(t, "e-tour", "e-gala", "e-Tour.2027", "e-münchen", "e-"+long+"a", "o/a-b/c")
	for target, want := range map[string]string{
		"/events/tour/buy":                     "e-tour",
		"/EVENTS/Tour/buy/step/2":              "e-tour",
		"/events/%74our/buy":                   "e-tour",
		"/events/tour;v=1/buy":                 "e-tour",
		"/events/tour/buy.json":                "e-tour",
		"/index.php/events/tour/buy":           "e-tour",
		"/events/other/buy/../../tour/buy":     "e-tour",
		"/cart/tour.json":                      "e-tour",
		"/events/other/buy":                    "open",
		"/events/tours/buy":                    "open",
		"/events/gala/buy/../../tour/buy":      "400",
		"/events/gala/buy/../../tour/buy.json": "400",

		"/events/tour.2027/buy":         "e-Tour.2027",
		"/cart/tour.2027":               "e-Tour.2027",
		"/events/tour_2027/buy":         "open",
		"/events/M%C3%9CNCHEN/buy":      "e-münchen",
		"/events/" + long + "a/buy":     "e-" + long + "a",
		"/events/" + long + "b/buy":     "open",
		"/events/tour/":                 "entrance e-tour",
		"/events/tour.2028/":            "open",
		"/events/tour/done":             "ends e-tour",
		"/events/m%C3%BCnchen/done":     "ends e-münchen",
		"/stock/m%C3%BCnchen":           "stock e-münchen",
		"/stock/tour/../other":          "open",
		"/index.php/checkout":           "sale",
		"/events/other/done":            "open",
		"/orgs/a-b/c/":                  "o/a-b/c",
		"/orgs/a/b-c/":                  "sale",
		"/orgs/x/y/../../a-b/c/":        "o/a-b/c",
		"/events/tour/buy?add-to-cart":  "e-tour",
		"/events/other/buy?add-to-cart": "sale",
	} {
		if got := p.roomFor(target); got != want {
			t.Errorf("%s: got %s, want %s", target, got, want)
		}
	}
	if got := p.roomFor("/events/other/buy", web.Field{Name: "x-original-url", Value: "/events/tour/buy"}); got != "e-tour" {
		t.Errorf("with an override, got %s", got)
	}
}

// An origin decodes a path, resolves it and ignores its case. Whatever it then takes for the tour's checkout needs the tour's seat.
func TestNoSpellingEscapesARoomThatWasMade(t *testing.T) {
	p, random := eventShop(t, "e-tour", "e-gala"), rand.New(rand.NewPCG(1, 1))
	noise := []string{"", "", "", "/", "/.", "/x/..", "/gala/..", "/other/buy/../..", "/gala/buy/%2e%2e/%2E%2E", "/other%2fbuy/../.."}
	reached := 0
	for range 5000 {
		var target string
		for _, spellings := range [][]string{{"events", "Events", "%65vents"}, {"tour", "TOUR", "t%6Fur", "other"}, {"buy", "buy/", "BUY.json"}} {
			target += noise[random.IntN(len(noise))] + "/" + spellings[random.IntN(len(spellings))]
		}
		decoded, _ := url.PathUnescape(target)
		if !strings.HasPrefix(strings.ToLower(path.Clean(decoded)), "/events/tour/buy") {
			continue
		}
		reached++
		if got := p.roomFor(target); got != "e-tour" && got != "400" {
			t.Fatalf("%s: got %s", target, got)
		}
	}
	if reached < 1000 {
		t.Errorf("only %d paths led to the checkout", reached)
	}
}
