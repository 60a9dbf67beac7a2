package e2e

import (
	"testing"

	"seawall/internal/test/rig"
)

const overriddenRoutes = `
keys_file: keys.json
rooms: {sale: {}}
routes:
  - {match: {prefix: /hook, host: shop.example, methods: POST}, bypass: true}
  - {match: {prefix: /buy}, room: sale}
  - {match: {prefix: /buy.css}}
  - {match: {prefix: [/item, /hook], methods: PUT}, room: sale}
  - {match: {prefix: /hook, host: vip.example}, room: sale}
  - {match: {path: "/*.json"}, bypass: true}
`

func TestNothingLeadsRoundAGuard(t *testing.T) {
	onBothEnvoys(t, rig.Options{Config: overriddenRoutes}, func(t *testing.T, s *rig.Stack) {
		guarded := [][]string{
			{"GET", "/a", "X-Original-URL: /buy"}, {"GET", "/a", "X_Rewrite_URL: /buy"}, {"POST", "/item", "X-HTTP-Method-Override: PUT"},
			{"POST", "/item?_method=PUT"}, {"POST", "/item", formData}, {"GET", "/buy.json"}, {"GET", "/buy.html"}, {"GET", "/index.php/buy"},
			{"POST", "/hook", "X-Original-URL: /buy"}, {"POST", "/hook", "X-Original-URL: /hook/../buy"}, {"POST", "/hook", "X-HTTP-Method: PUT"},
			{"POST", "/hook?_method=put"}, {"POST", "/hook", "X-Forwarded-Host: vip.example"}, {"POST", "/hook", "Forwarded: for=a;host=vip.example"},
		}
		for _, r := range guarded {
			s.Do(r[0], r[1], "a=b", r[2:]...).WantRefusal(403, "token_missing")
		}
		s.Do("OPTIONS", "/buy", "", ownHost, "Access-Control-Request-Method: POST", "X-HTTP-Method-Override: POST").Want(403)
		wantFetches(t, s, 0)
		pass := "Seawall-Token: " + s.Pass("sale", "ann")
		for _, r := range guarded {
			s.Do(r[0], r[1], "a=b", append(r[2:], pass)...).Want(200)
		}

		s.Get("/buyer").Want(200)
		s.Get("/buy.css").Want(200)
		s.Do("POST", "/item", "", "X-Original-URL: /b", "X-HTTP-Method-Override: DELETE").Want(200)
		wantForwarded(t, s, "X-Original-URL: /b", "X-HTTP-Method-Override: DELETE")
		s.Do("POST", "/item", "_method=PUT").Want(200) // Rack reads a body without a type as a form
		wantForwarded(t, s, "Content-Type: application/octet-stream")
		wantText(t, rig.Extproc(t, "explain", "--config", s.File, "-H", "X-Original-URL: /buy", "GET", "http://shop.example/a"), `take it for "GET shop.example/buy"`)

		// A proxy's copies of the URL and the host leave a bypass what it is.
		if !s.InModule() { // There the origin's headers show it.
			s.Sidecar.Kill()
		}
		copies := []string{"X-Original-URL: /hook/1?a", "X-Forwarded-Host: shop.example", `Forwarded: for=192.0.2.1;host=shop.example;proto=https`}
		s.Do("POST", "/hook/1?a", "a=b", append(copies, formData, "X_Original.URL: /buy")...).Want(200)
		wantForwarded(t, s, append(copies, "X_Original.URL:")...)
		s.Get("/other.json").Want(200)
	})
}
