package config

import (
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"time"

	"seawall/internal/route"
)

func load(text string, files ...string) (*File, error) {
	all := map[string]string{
		"etc/f.yaml":    text,
		"etc/keys.json": `{"keys":[{"kty":"oct","k":"c2Vhd2FsbC10ZXN0LXNlY3JldC1vZi0zMi1ieXRlcyE"}]}`,
	}
	for i := 0; i < len(files); i += 2 {
		all["etc/"+files[i]] = files[i+1]
	}
	return LoadWith("etc/f.yaml", func(path string) ([]byte, error) {
		if text, ok := all[path]; ok {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	})
}

const clean = `keys_file: keys.json
cache:
  memory: 64MiB
limits:
  per-ip: {key: ip, rate: 600/m, shadow: true}
rooms:
  sale: {}
routes:
  - name: buy
    match: {host: [shop.example], prefix: /buy, methods: [GET, POST]}
    room: [sale]
    limits: [per-ip]
    cache: {ttl: 90s}
`

func TestValuesAndDefaults(t *testing.T) {
	f, err := load(clean + "listen: {grpc: 'unix:grpc.sock'}")
	if err != nil {
		t.Fatal(err)
	}
	buy := f.Routes[0]
	got := []any{f.Listen, f.Cache, f.Limits["per-ip"].BucketSpec, f.Rooms["sale"].Cookie, buy.Match, *buy.Cache, len(f.Keys)}
	want := []any{
		Listen{GRPC: Address{"unix", "etc/grpc.sock"}, Admin: Address{"tcp", "127.0.0.1:9003"}, Drain: Address{"tcp", "127.0.0.1:9005"}},
		Cache{Memory: 64 << 20, MaxEntry: 1 << 20, MaxWaiters: 10_000, SharedMemory: 64 << 20},
		BucketSpec{Rate{600, time.Minute}, 600},
		CookieName("seawall_sale"),
		Match{Hosts: []HostPattern{"shop.example"}, Prefixes: []Prefix{{route.Prefix("/buy")}}, Methods: []Method{"GET", "POST", "HEAD"}},
		RouteCache{TTL: 90 * time.Second, MaxWait: 15 * time.Second, FillTimeout: 5 * time.Second, MaxFills: 256},
		1,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want, _ := load(clean)
	utf16 := "\xff\xfe"
	for _, c := range []byte(clean) {
		utf16 += string([]byte{c, 0})
	}
	for name, text := range map[string]string{
		"CRLF":          strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":           "\ufeff" + clean,
		"UTF-16":        utf16,
		"markers":       "# Seawall\n---\n" + clean + "---\n",
		"empty section": clean + "cors:\n",
		"merge":         strings.Replace(clean, "{key: ip, rate: 600/m,", "{<<: {key: ip, rate: 1/s}, rate: 600/m,", 1),
		"spellings": strings.NewReplacer("[GET, POST]", "[get, Post]", "64MiB", "64 Mi", "600/m", `"600 / min"`, "key: ip", "key: IP", "true", "Yes",
			"[shop.example]", "SHOP.example.", "/buy", "/buy/", "[sale]", "sale", "90s", "1m 30s").Replace(clean),
		"JSON": "{\n\t\"keys_file\":\"keys.json\",\n\t" + `"cache":{"memory":"64MiB"},"limits":{"per-ip":{"key":"ip","rate":"600\/m","shadow":true}},` +
			`"rooms":{"sale":{}},"routes":[{"name":"buy","match":{"host":"shop.example","prefix":"\/buy","methods":["GET","POST"]},` +
			`"room":"sale","limits":["per-ip"],"cache":{"ttl":"90s"}}]}`,
	} {
		if got, err := load(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	for burst, count := range map[string]Count{"600.0": 600, "7": 7} {
		got, err := load(strings.Replace(clean, "600/m", "600/m, burst: "+burst, 1))
		if err != nil || got.Limits["per-ip"].Burst != count || got.Digest == want.Digest {
			t.Errorf("a burst of %s: got %+v, %v", burst, got, err)
		}
	}
}

func TestEachMistakeHasItsLineKeyAndCause(t *testing.T) {
	for _, c := range [][3]string{
		{"ttl: 90s", "ttl: 90", `13: routes[0].cache.ttl: expected a duration with its unit`},
		{"ttl: 90s", "tll: 90s", `13: routes[0].cache.tll: unknown key; expected one of ttl, stale_while`},
		{"ttl: 90s", "max_wait: 0s", `13: routes[0].cache.max_wait: expected a duration above 0`},
		{"ttl: 90s", "ttl: 1s, key: {cookies: [a]}", `13: routes[0].cache.key.cookies: expected strip_cookies beside it`},
		{"ttl: 90s", "key: {ignore_headers: [Cookie]}", `13: routes[0].cache.key.ignore_headers[0]: expected another header`},
		{"ttl: 90s", "key: {headers: [x-a], ignore_headers: [x-a]}", `13: routes[0].cache.key.ignore_headers[0]: expected a header that is not also`},
		{"ttl: 90s", "key: {drop_query: ['*_id']}", `13: routes[0].cache.key.drop_query[0]: expected the name of one parameter`},
		{"ttl: 90s", "key: {headers: ['*']}", `13: routes[0].cache.key.headers[0]: expected a header's full name`},
		{"ttl: 90s", "key: {cookies: ['ab_*']}", `13: routes[0].cache.key.cookies[0]: expected a cookie's full name`},
		{"ttl: 90s", "credentials: [x-key, x-auth-*]", `13: routes[0].cache.credentials[1]: expected a header's full name`},
		{"ttl: 90s", "preload: ['https://shop.example/buy']", `13: routes[0].cache.preload: expected cache.replay`},
		{"memory: 64MiB", "replay: http://127.0.0.1:1/x", `3: cache.replay: expected only the address of a listener`},
		{"memory: 64MiB", "redis: {cluster: true}", `3: cache.redis.url: missing`},
		{"64MiB", "64", `3: cache.memory: expected a size with its unit`},
		{"600/m", "0/s", `5: limits.per-ip.rate: expected a rate such as`},
		{"600/m", "2000000000/s", `5: limits.per-ip.rate: expected a rate of at most`},
		{"rate: 600/m, ", "", `5: limits.per-ip.rate: missing`},
		{"shadow: true", "burst: 1.5", `5: limits.per-ip.burst: expected a whole number`},
		{"shadow: true", "exempt: [10.0.0/8]", `5: limits.per-ip.exempt[0]: expected an address or a range`},
		{"key: ip", "key: cookie", `5: limits.per-ip.key: expected ip, token, account, global`},
		{"key: ip", "key: global, backoff: {}", `5: limits.per-ip.backoff: expected no backoff`},
		{"[per-ip]", "[perip]", `12: routes[0].limits[0]: expected a name from limits (per-ip), but found "perip"`},
		{"[per-ip]", "[per-ip, per-ip]", `12: routes[0].limits[1]: expected "per-ip" once`},
		{"[sale]", "", `11: routes[0].room: expected a value`},
		{"[sale]", "[]", `11: routes[0].room: expected at least one room`},
		{"POST]", "PSOT]", `10: routes[0].match.methods[1]: expected an HTTP method`},
		{"/buy", "/buy/*", `10: routes[0].match.prefix[0]: expected a path without *`},
		{"/buy", "/a/../buy", `10: routes[0].match.prefix[0]: expected a plain path`},
		{"/buy", "buy", `10: routes[0].match.prefix[0]: expected a path that begins with /`},
		{"[shop.example]", "'https://shop.example'", `10: routes[0].match.host[0]: expected a host name`},
		{"name: buy", "bypass: true", `9: routes[0].bypass: expected no room, entrance, ends_session, limits, cache, buffer or workload`},
		{"routes:\n", "routes:\n  - match: {prefix: /BUY}\n", `11: routes[1].match: expected a match that can be reached`},
		{"keys_file: keys.json", "#", `7: rooms.sale: expected keys_file`},
		{"keys.json", "gone.json", `1: keys_file: expected a file that can be read`},
		{"keys.json", "f.yaml", `1: keys_file: f.yaml: expected a JWK Set`},
		{"sale: {}", `sale: {verify: {jwks_url: "https://vendor.example/jwks"}}`, `7: rooms.sale.verify.issuer: missing`},
		{"sale: {}", "sale: {verify: {}}", `7: rooms.sale.verify: expected either jwks_file or jwks_url`},
		{"sale: {}", "sale: {session: 5m}", `7: rooms.sale.session: expected a capacity or a rate beside it`},
		{"sale: {}", "sale: {capacity: 0}", `7: rooms.sale.capacity: expected a whole number`},
		{"sale: {}", "sale: {rate: 1/s, opens_at: 2027-01-10 10:00:00}", `7: rooms.sale.opens_at: expected a time with its zone`},
		{"sale: {}", "sale: {rate: 1/s, opens_at: 2027-01-10 10:00+090}", `7: rooms.sale.opens_at: expected a time with its zone`},
		{"sale: {}", "sale: {rate: 1/s, require_login: true}", `7: rooms.sale.require_login: expected identity`},
		{"sale: {}", "sale: {rate: 1/s, page: {status: 302}}", `7: rooms.sale.page.status: expected 200,`},
		{"sale: {}", "sale: {rate: 1/s, page: {color: teal}}", `7: rooms.sale.page.color: expected a colour such as`},
		{"sale: {}", "sale: {rate: 1/s, page: {color: #0a6b5c}}", `7: expected quotes around #0a6b5c`},
		{"sale: {}", "sale:\n    rate: 1/s\n    page:\n      color: #0a6b5c", `10: rooms.sale.page.color: expected quotes around #0a6b5c`},
		{"sale: {}", "sale: {rate: 1/s, page: {language: sv}}", `7: rooms.sale.page.language: expected one of the languages ar, de,`},
		{"sale: {}", "sale: {rate: 1/s, page: {logo: keys.json}}", `7: rooms.sale.page.logo: keys.json: expected an image`},
		{"sale: {}", "sale: {rate: 1/s, page: {logo: 'https://a.example/b.png'}}", `7: rooms.sale.page.logo: expected a file, which`},
		{"sale: {}", "sale: {rate: 1/s, page: {texts: {german: {retry: a}}}}", `7: rooms.sale.page.texts.german: expected one of the languages`},
		{"sale: {}", "sale: {rate: 1/s, page: {texts: {de: {\n    titel: a}}}}", `8: rooms.sale.page.texts.de.titel: unknown text`},
		{"sale: {}", "sale: {rate: 1/s, page: {texts: {pt: {}, pt_br: {}}}}", `7: rooms.sale.page.texts.pt_br: expected each language once`},
		{"name: buy", "ends_session: true", `9: routes[0].ends_session: expected a room with a line`},
		{"key: ip", "key: account", `5: limits.per-ip.key: expected identity`},
		{"rooms:", "redis: {url: 'localhost:6379'}\nrooms:", `6: redis.url: expected a URL such as`},
		{"rooms:", "redis: {url: 'redis://a/1', cluster: true}\nrooms:", `6: redis.url: expected database 0`},
		{"rooms:", "redis: {url: 'redis://a', server_name: a}\nrooms:", `6: redis.url: expected rediss://`},
		{"rooms:", "cache: {}\nrooms:", `6: cache: expected this key once, but it is also on line 2`},
		{"name: buy", "name: caf\xe9", `9: expected YAML or JSON in UTF-8`},
		{"  memory", "\tmemory", `3: expected YAML or JSON`},
		{"  memory", "  \u00a0memory", `3: cache."\u00a0memory": unknown key`},
		{"{ttl: 90s}\n", "{}\n---\ncors: {}", `14: expected one document`},
		{"{ttl: 90s}", "&a {<<: *a}", `13: routes[0].cache.<<: expected an alias of another mapping`},
	} {
		_, err := load(strings.Replace(clean, c[0], c[1], 1))
		if err == nil || !strings.HasPrefix(err.Error(), "etc/f.yaml:"+c[2]) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q for %q:\n got %v\nwant etc/f.yaml:%s", c[1], c[0], err, c[2])
		}
	}
}

func TestLineNeedsItsOwnKeys(t *testing.T) {
	_, err := load("rooms: {sale: {capacity: 5, verify: {jwks_file: keys.json}}}")
	if err == nil || !strings.Contains(err.Error(), "rooms.sale: expected keys_file") {
		t.Errorf("got %v", err)
	}
}

func TestSecretsAndTimesAsPeopleSaveThem(t *testing.T) {
	for _, c := range [][2]string{
		{"0123456789abcdef", "2027-01-10T01:00:00Z"},
		{"\ufeff0123456789abcdef\r\n", "2027-01-10 10:00:00 +09:00"},
		{"\xff\xfe" + strings.Join(strings.Split("0123456789abcdef\r\n", ""), "\x00") + "\x00", "2027-01-10T01:00:00Z"}, // as PowerShell saves it
		{"0123456789abcdef", "2027-01-10 10:00 Asia/Seoul"},
		{"0123456789abcdef", "2027-01-09T20:00:00 America/New_York"},
		{"0123456789abcdef", "2027-01-10 01:00 UTC"},
		{"0123456789abcdef", "2027-01-10T10:00:00+0900"},
		{"0123456789abcdef", "2027-01-10 10:00 +0900"},
		{"0123456789abcdef", "2027-01-10 10:00:00+09"},
		{"0123456789abcdef", "2027-01-09T21:30:00.000-0330"},
		{"0123456789abcdef", "2027-01-09 20:00 -05"},
		{" 0123456789abcdef\n\n", "'2027-01-10t10:00+09:00'"},
	} {
		f, err := load("keys_file: keys.json\nadmin_token_file: t\nrooms: {sale: {rate: 1/s, opens_at: "+c[1]+"}}", "t", c[0])
		if err != nil || f.AdminToken != "0123456789abcdef" || !f.Rooms["sale"].OpensAt.Equal(time.Date(2027, 1, 10, 1, 0, 0, 0, time.UTC)) {
			t.Errorf("%q: got %+v, %v", c, f, err)
		}
	}
}

func TestEveryMistakeIsReportedInOrder(t *testing.T) {
	_, err := load(strings.NewReplacer("90s", "x", "keys.json", "x", "[per-ip]", "x", "64MiB", "x").Replace(clean))
	var lines []int
	mistakes, _ := err.(Mistakes) //nolint:errorlint // it is never wrapped
	for _, m := range mistakes {
		lines = append(lines, m.Line)
	}
	if !reflect.DeepEqual(lines, []int{1, 3, 12, 13}) {
		t.Errorf("got %v", err)
	}
}

func TestMistakesQuoteNoSecret(t *testing.T) {
	_, err := load(`
limits: {p: {key: "header:k", rate: 1/s, api_keys_file: p.yaml, tiers: {gold: {rate: 2/s}}}}
rooms: {r: {verify: {jwks_url: "htps://user:hunter2@keys.example"}}}`,
		"p.yaml", "hunter2: gold\nhunter2: gold\n"+strings.Repeat("0", 64)+": hunter2")
	if err == nil || strings.Count(err.Error(), "\n") != 3 || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAliasesCannotMultiplyWithoutEnd(t *testing.T) {
	text := "cache: {<<: [&a0 {memory: 1MiB}"
	for i := range byte(9) {
		text += ", &a" + string('1'+i) + " {<<: [" + strings.Repeat("*a"+string('0'+i)+",", 10) + "]}"
	}
	if _, err := load(text + "]}"); err == nil || !strings.Contains(err.Error(), "at most 1000000 values") {
		t.Errorf("got %v", err)
	}
}

func loadRules(text string) (*File, error) {
	return load("rls: {rules: rules}", "rules/", "a.yaml\n", "rules/a.yaml", text)
}

const cleanRules = `domain: d
descriptors:
  - key: plan
    value: "7"
    shadow_mode: true
    rate_limit: {unit: minute, requests_per_unit: 1000, name: n}
`

func TestRuleFilesAsPeopleSaveThem(t *testing.T) {
	want, _ := loadRules(cleanRules)
	for _, text := range []string{
		"\ufeff---\r\n" + strings.ReplaceAll(cleanRules, "\n", "\r\n"),
		strings.NewReplacer(`"7"`, "7", "true", "yes", "minute", "MINUTE", "1000", "1_000").Replace(cleanRules) + "    descriptors:\n",
	} {
		if got, err := loadRules(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestRulesThatCannotBeHonouredAreErrors(t *testing.T) {
	for _, c := range [][3]string{
		{"shadow_mode", "shadow", "5: descriptors[0].shadow: unknown key"},
		{"true", "perhaps", "5: expected rules in the format of"},
		{"shadow_mode", "share_threshold", "5: descriptors[0].share_threshold: expected a value with a *"},
		{"name: n", "unlimited: true", "6: descriptors[0].rate_limit: expected either a unit or unlimited"},
		{"name: n", "name: n, replaces: [{name: n}]", "6: descriptors[0].rate_limit.replaces[0]: expected the name of another"},
		{"minute", "fortnight", "6: descriptors[0].rate_limit.unit: expected second,"},
		{"1000", "-1", "6: descriptors[0].rate_limit.requests_per_unit: expected a whole number from 0"},
		{"descriptors:", "descriptors:\n  - {key: plan, value: 7}", "4: descriptors[1].key: expected this key and value once"},
		{"descriptors:", "descriptors:\n  -", "3: descriptors[0]: expected a value"},
		{"descriptors:", "descriptors: &a\n  - {key: k, descriptors: *a}", "contains itself"},
		{"domain: d", "", "domain: missing"},
	} {
		_, err := loadRules(strings.Replace(cleanRules, c[0], c[1], 1))
		if err == nil || !strings.HasPrefix(err.Error(), "etc/rules/a.yaml") || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q for %q:\n got %.300v\nwant %s", c[1], c[0], err, c[2])
		}
	}
}
