package config

import (
	"strings"
	"testing"
)

func TestMistakesInAWorkload(t *testing.T) {
	const good = `keys_file: keys.json
workloads:
  shop:
    ready: {kubernetes: {service: shop}}
    per_pod: {visitors: 50, rps: 0.5}
    guards: [{prometheus: "http://prometheus:9090", query: up, max: 0.8}]
    schedule: [{at: 2027-01-10 10:00 Europe/Berlin, for: 2h, pods: 40}]
  edge: {edge: true}
rooms: {sale: {capacity: 5, workload: shop}}
routes: [{workload: shop}]
`
	if f, err := load(good); err != nil || f.LongestHold() != defaultHold || f.MostHeld() != defaultMaxHeld {
		t.Fatalf("got %+v, %v", f, err)
	}
	for _, c := range [][3]string{
		{"service: shop", "service: shop.shop:80", "service: expected a Service's name"},
		{"{kubernetes: {service: shop}}", "{urls: []}", "ready: expected either kubernetes or urls"},
		{"{kubernetes: {service: shop}}", "{urls: [http://a/, http://a/]}", "urls[1]: expected each URL once"},
		{"ready: {kubernetes: {service: shop}}", "hold: 5s", "hold: expected ready beside it"},
		{"rps: 0.5", "rps: 200/s", "rps: expected a plain number"},
		{"visitors: 50, ", "", "rooms.sale.workload: expected a workload with per_pod.visitors"},
		{"max: 0.8", "max: 80%", "max: expected a plain number"},
		{"max: 0.8", "max: .nan", "max: expected a plain number"},
		{", max: 0.8", "", "max: expected the value, above 0"},
		{"max: 0.8", "max: 0.8, slow: 0.9", "slow: expected at most max"},
		{"max: 0.8", "max: 0.8, username: me", "expected both username and password_file"},
		{" Europe/Berlin", "", "at: expected a time with its zone"},
		{"Europe/Berlin", "Europe/Berlim", "at: expected a time zone as IANA spells it"},
		{"01-10 10:00", "03-28 02:30", "its clocks skip or repeat this time"},
		{"01-10 10:00", "10-31 02:30", "its clocks skip or repeat this time"},
		{"for: 2h, ", "", "for: missing"},
		{"capacity: 5, ", "", "workload: expected a capacity or a rate beside it"},
		{"[{workload: shop}]", "[{workload: shoop}]", `expected a name from workloads (edge, shop), but found "shoop"`},
		{"[{workload: shop}]", "[{workload: edge}]", "expected a workload other than the edge"},
	} {
		if _, err := load(strings.Replace(good, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q for %q: got %v, want %q", c[1], c[0], err, c[2])
		}
	}
}
