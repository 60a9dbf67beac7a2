package deploy

import (
	"strings"
	"testing"
)

const drained = `redis: {url: "redis://redis:6379"}
kafka: {brokers: "kafka:9092"}
routes: [{buffer: {topic: orders}}]
drains:
  orders: {url: "https://shop", rate: 5/s, group: tills, token_file: ../secrets/shop/token, tls: {ca_file: ../secrets/shop/ca}}
`

func TestDrainsRollOnlyWhenAReloadWouldBeRefused(t *testing.T) {
	t.Parallel()
	pods := func(text string) (drain, sidecar string) {
		rendered := template(t, valuesOf(t, "edge", text))
		return split(t, rendered).find(t, "Deployment", "seawall-drain-orders").child("spec", "template").String(), podOf(t, rendered)
	}
	drain, sidecar := pods(drained)
	for _, c := range []struct {
		old, next      string
		drain, sidecar bool
	}{
		{"5/s", "9/s, idempotent: true", false, false},
		{"https://shop", "https://other", false, false},
		{"tills", "others", true, false},
		{"5/s", "5/s, dead_letter: other", true, false},
		{"kafka:9092", "other:9092", true, true},
		{"redis:6379", "other:6379", true, true},
		{"topic: orders", "topic: orders, wait: 20s", false, false},
		{"topic: orders", "topic: orders, wait: 30s", false, true},
	} {
		if d, s := pods(strings.Replace(drained, c.old, c.next, 1)); d != drain != c.drain || s != sidecar != c.sidecar {
			t.Errorf("%q in place of %q rolls the drain: %v, and the sidecar: %v", c.next, c.old, d != drain, s != sidecar)
		}
	}
}

func TestDrainsAndSidecarsGetOnlyTheirSecrets(t *testing.T) {
	t.Parallel()
	r := render(t, valuesOf(t, "edge", drained))
	data := r.find(t, "ConfigMap", "seawall").child("data")
	sidecar, drain := parse(t, data.text("seawall.yaml")), parse(t, data.text("drain.yaml"))
	if got := sidecar.child("drains", "orders"); got["group"] != "tills" || got["token_file"] != nil || got["tls"] != nil {
		t.Errorf("the sidecar has the drain %v", got)
	}
	if drain["keys_file"] != sidecar["keys_file"] || drain.text("drains", "orders", "token_file") == "" {
		t.Errorf("the drain's file is %v", drain)
	}
	keys := r.find(t, "Deployment", "seawall-drain-orders").child("spec", "template", "spec", "volumes", 1, "secret")
	if items := keys.children("items"); keys["secretName"] != "seawall-keys" || len(items) != 1 || items[0]["key"] != "keys.json" {
		t.Errorf("the drain mounts %v", keys)
	}
	if r.find(t, "Service", "seawall-drains").at("spec", "publishNotReadyAddresses") != true {
		t.Error("a halted drain would leave its Service")
	}
}
