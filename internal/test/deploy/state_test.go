package deploy

import (
	"slices"
	"testing"

	"seawall/internal/test/rig"
)

func TestLineWithoutRedisOutlivesItsPod(t *testing.T) { eachEdge(t, testLineOutlivesItsPod) }

func testLineOutlivesItsPod(t *testing.T, choice string) {
	n := node{
		release: render(t, example("minimal"), choice, "--set", "shutdownDelay=0,config.rooms.sale.capacity=1", `--set-json=config.routes=[{"room": "sale"}]`),
		names:   []string{"shop.shop.svc:8080", startShop(t).Address().Address}, disk: t.TempDir(),
	}
	old := n.start(t, "seawall")
	s := newSite(t, "http://"+old.ports[8080].Address, nil)
	token := s.queue()
	var place object
	rig.Eventually(t, "the visitor has a number", func() bool {
		place = s.poll(place.text("ticket"))
		return place["ahead"] == 0.0
	})
	old.terminate()

	s = newSite(t, "http://"+n.start(t, "seawall").ports[8080].Address, nil)
	s.want(200, "GET", "/checkout", token)
	rig.Eventually(t, "the visitor has the same place", func() bool {
		after := s.poll(place.text("ticket"))
		return after.text("state") == "waiting" && after["ahead"] == 0.0 && after["reference"] == place["reference"]
	})
}

func TestOnlyALineWithoutRedisNeedsAVolume(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		mode, config string
		volume       bool
	}{
		{"edge", "rooms: {sale: {capacity: 5}}", true},
		{"istio", "rooms: {sale: {rate: 5/s}}", true},
		{"istio-ext-authz", "rooms: {sale: {capacity: 5}}", true},
		{"envoy-gateway", "rooms: {sale: {capacity: 5}}", true},
		{"edge", "{rooms: {sale: {capacity: 5}}, redis: {url: 'redis://redis:6379'}}", false},
		{"edge", `{room_templates: {event: {}}, admins: {box: {role: viewer, token_file: ../secrets/box/token}},
			routes: [{match: {path: "/{e}"}, entrance: {name: "{e}", otherwise: false}, ends_session: {name: "{e}", otherwise: false}}]}`, true},
		{"edge", "rooms: {passes: {}, more: null}", false},
		{"edge", "{}", false},
	} {
		r := render(t, valuesOf(t, c.mode, c.config))
		claims := slices.ContainsFunc(r, func(o object) bool { return o.text("kind") == "PersistentVolumeClaim" })
		if strategy := r.find(t, "Deployment", "seawall").text("spec", "strategy", "type"); claims != c.volume || (strategy == "Recreate") != c.volume {
			t.Errorf("%s with %s has a volume: %v, and the strategy %s", c.mode, c.config, claims, strategy)
		}
	}
}

func TestOwnAntiAffinityStays(t *testing.T) {
	t.Parallel()
	const required = "requiredDuringSchedulingIgnoredDuringExecution"
	r := render(t, example("minimal"), "--set", "affinity.podAntiAffinity."+required+"[0].topologyKey=rack")
	rules := r.find(t, "Deployment", "seawall").children("spec", "template", "spec", "affinity", "podAntiAffinity", required)
	if len(rules) != 2 || rules[0].text("topologyKey") != "rack" {
		t.Errorf("got %v", rules)
	}
}
