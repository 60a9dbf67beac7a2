package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestBuffersAreComparedWithDrains(t *testing.T) {
	for _, c := range []struct{ keys, buffers, drains, mistake, warning string }{
		{"keys.json", "orders", "orders", "", ""},
		{"keys.json", "orders", "order", "drains.order: no route buffers to the topic order, and nothing drains orders;", ""},
		{"keys.json", "orders carts", "orders cart", "topic cart, and nothing drains carts;", ""},
		{"keys.json", "orders", "orders orders-dead", "", ""},
		{"keys.json", "orders", "orders-dead", "", "drains has no entry for the topic orders"},
		{"keys.json", "orders carts", "orders", "", "routes[1].buffer.topic: drains has no entry for the topic carts"},
		{"keys.json", "orders", "orders carts", "", "drains.carts: no route of this file buffers to the topic carts"},
		{"keys.json", "orders", "", "", ""},
		{"keys.json", "", "orders", "", ""},
		{"", "orders", "orders", "", "forms and writes with credentials are forwarded, not buffered"},
		{"", "", "orders", "", "a drain cannot open sealed writes"},
	} {
		text := "kafka: {brokers: [a:9092]}\nroutes: ["
		for topic := range strings.FieldsSeq(c.buffers) {
			text += fmt.Sprintf("{match: {prefix: /%s}, buffer: {topic: %[1]s}},", topic)
		}
		text += "]\ndrains: {"
		for topic := range strings.FieldsSeq(c.drains) {
			text += topic + ": {url: 'http://shop'},"
		}
		if text += "}\n"; c.keys != "" {
			text += "keys_file: " + c.keys
		}
		switch f, err := load(text); {
		case (err != nil) != (c.mistake != "") || err != nil && !strings.Contains(err.Error(), c.mistake):
			t.Errorf("%+v: got the error %v", c, err)
		case err == nil && (len(f.Warnings) != min(len(c.warning), 1) || !strings.Contains(fmt.Sprint(f.Warnings), c.warning)):
			t.Errorf("%+v: got the warnings %v", c, f.Warnings)
		}
	}
}
