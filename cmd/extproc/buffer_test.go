package main

import (
	"fmt"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// Each of these ends before it would connect. Those on files with absent secrets show which a command opens.
func TestBufferCommandsCheckTheirInput(t *testing.T) {
	kafka := fmt.Sprintf("kafka: {brokers: '%s'}\n", rig.FreeAddress(t))
	files := strings.NewReplacer(
		"TWO", folder(t, kafka+"drains: {orders: {url: 'http://shop'}, carts: {url: 'http://shop'}}"),
		"NONE", folder(t, kafka),
		"TYPO", folder(t, kafka+"drains: {orders: {url: 'http://shop', gruop: a}}"),
		"BROKEN", folder(t, kafka+"drains: {orders: ["),
		"CHAINED", folder(t, kafka+"drains: {orders: {url: 'http://shop'}, orders-dead: {url: 'http://shop'}}"),
		"LOCKED", folder(t, kafka+`keys_file: absent
admin_token_file: absent
rooms: 3
routes: [{buffer: {topic: orders}}, null, 7]
drains: {orders: {url: 'http://shop', token_file: absent}}`),
		"NOREDIS", folder(t, kafka+"redis: {url: 'redis://redis', password_file: absent}\ndrains: {orders: {url: 'http://shop'}}"),
	)
	for command, want := range map[string]string{
		"pause -c TWO":                          "name one of the file's topics: carts, orders",
		"status order -c TWO":                   `there is no topic "order"; the file has carts, orders`,
		"discard order --all -c TWO":            `there is no topic "order"`,
		"status -c NONE":                        "the file has no buffer and no drain",
		"pause -c TYPO":                         "gruop: unknown key",
		"pause -c BROKEN":                       "seawall.yaml:",
		"set orders -c TWO":                     `"rate" not set`,
		"set orders --rate 0/s -c TWO":          `--rate: expected "file", or a rate such as`,
		"resume orders --despite 200 -c TWO":    "expected a status from 300 to 599",
		"list orders --status dead -c TWO":      "expected a code such as 404",
		"list orders --since noon -c TWO":       "expected a time such as",
		"discard orders --all --status= -c TWO": "cannot be empty",
		"replay orders --all -c CHAINED":        "orders-dead has a drain of its own",
		"list -c LOCKED":                        "keys_file: expected a file that can be read",
		"replay -c LOCKED":                      "or give --all",
		"status other -c LOCKED":                "the file has orders",
		"discard --all -c NOREDIS":              "redis.password_file: expected a file that can be read",
		"status other -c NOREDIS":               "the file has orders",
	} {
		if code, out := extprocRun(t, strings.Fields("buffer "+files.Replace(command))...); code != 1 || !strings.Contains(out, want) {
			t.Errorf("%s: got %d and\n%s\nwant %q", command, code, out, want)
		}
	}
}
