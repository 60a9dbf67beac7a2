package e2e

import (
	"slices"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

const patternRoutes = `
keys_file: keys.json
rooms: {sale: {}}
limits: {search: {key: ip, rate: 2/h}}
routes:
  - {match: {prefix: [/control, /_stripe]}, bypass: true}
  - {name: cart, match: {path: ["/{org}/{event}/cart/**", "/{org}/{event}/**/*w/*/**"]}, room: sale}
  - {match: {path: "/{org}/{event}/hook/*", host: "*.shop.example"}, bypass: true}
  - {name: list, match: {prefix: /shop}}
  - {name: add, match: {prefix: [/shop, /control], query: add-to-cart}, room: sale}
  - {name: search, match: {query: s}, limits: search}
`

func TestPatternsGuardEverySpelling(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: patternRoutes})
	guarded := []string{
		"/big/tour/cart", "/big/tour/CART/", "/big/tour/%63art/add", "/big//tour/x/../cart;a", "/big%2Ftour%5Ccart", "/control/../big/tour/cart",
		"/big/tour/order/A/xw/key/cart", "/big/tour/hook/..%2fcart", "/shop/hat?add-to-cart=7", "/shop?a=1;+ADD%2Dto-cart[]", "/control?add-to-cart",
	}
	for _, target := range guarded {
		s.Get(target, "Host: www.shop.example").WantRefusal(403, "token_missing")
	}
	wantFetches(t, s, 0)
	pass := "Seawall-Token: " + s.Pass("sale", "ann")
	for _, target := range append(guarded, "/big/tour/", "/big/tour/carts") {
		s.Get(target, "Host: www.shop.example", pass).Want(200)
	}
}

func TestAQueryAddsItsLimitToARoom(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: patternRoutes})
	pass := "Seawall-Token: " + s.Pass("sale", "ann")
	s.Get("/big/tour/cart?s").WantRefusal(403, "token_missing")
	s.Get("/big/tour/cart?s", pass).Want(200)
	s.Get("/big/tour/cart?s", pass).Want(429)
	s.Get("/big/tour/cart", pass).Want(200)
}

var (
	bypassed    = []string{"/control", "/control/a/cart?page=2", "/_stripe/webhook", "/big/tour/hook/1/"}
	notBypassed = []string{"/control?add-to-cart", "/_stripe?%73", "/Control", "/big/tour/hook/", "/big/tour/hook/1/2", "/big/tour/hook/%31"}
)

func TestOnlyBypassesGoAroundSeawall(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: patternRoutes, ServeFlags: []string{"--log-level", "debug"}})
	for _, target := range slices.Concat(bypassed, notBypassed, []string{"/last"}) {
		s.Get(target, "Host: www.shop.example")
	}
	rig.Eventually(t, "the last request is logged", func() bool { return strings.Contains(s.Sidecar.Output(), `"path":"/last"`) })
	if got := strings.Count(s.Sidecar.Output(), `"path":"/`); got != len(notBypassed)+1 {
		t.Errorf("Seawall saw %d requests, want %d", got, len(notBypassed)+1)
	}
}

func TestPatternBypassesOutliveTheSidecar(t *testing.T) {
	rig.SidecarOnly(t, deadSidecar)
	t.Parallel()
	for _, envoy := range []string{"envoy", "envoy-oldest"} {
		s := rig.Start(t, rig.Options{Config: patternRoutes, Envoy: envoy})
		s.Sidecar.Kill()
		for _, target := range bypassed {
			s.Get(target, "Host: www.shop.example").Want(200)
		}
		for _, target := range notBypassed {
			s.Get(target, "Host: www.shop.example").Want(503)
		}
		s.Get("/big/tour/hook/1", "Host: shop.example").Want(503)
	}
}

func TestWarningsAreLoggedAtStartAndOnReload(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: patternRoutes})
	s.Reloading("ok", func() { s.Configure(strings.Replace(patternRoutes, "name: cart", "name: basket", 1)) })
	for _, name := range []string{"cart", "basket"} {
		if want := `routes[0].match: this route overlaps the later route \"` + name; !strings.Contains(s.Sidecar.Output(), want) {
			t.Errorf("the log lacks %s", want)
		}
	}
}

func TestOpeningTimeWithAShortOffset(t *testing.T) {
	s := startSale(t, "capacity: 1")
	for typed, want := range map[string]string{"2100-01-10T10:00:00+0900": "2100-01-10T10:00:00+09:00", "2100-01-11 10:00+09": "2100-01-11T10:00:00+09:00"} {
		steer(t, s, "set", "--opens-at", typed)
		wantText(t, rig.Extproc(t, "room", "status", "sale", "-c", s.File), want)
	}
}
