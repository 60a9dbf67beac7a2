package cache

import (
	"math/big"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"seawall/internal/web"
)

// Nothing that comes before a ban hides it, and only a lifetime in
// CDN-Cache-Control overrules it.
func FuzzBans(f *testing.F) {
	f.Add(`max-age=60, no-cache="set-cookie"`, "")
	f.Add(`public, x="\`, "max-age=60, a=(1 2);b=?0")
	f.Add(`private=a`, `no-store=?0, a=:YQ==:, b=@1, c=%"%c3%a9"`)
	f.Fuzz(func(t *testing.T, general, targeted string) {
		header := web.Header{{Name: "cache-control", Value: general + ", No-Store,private , no-cache"}}
		if targeted != "" {
			header.Add("cdn-cache-control", targeted)
		}
		c := controlOf(header)
		if c.targeted && max(c.duration("max-age"), c.duration("s-maxage")) > 0 {
			return
		}
		if !c.has("no-store") || !c.has("private") || !c.has("no-cache") || c.directives["no-cache"] != "" {
			t.Errorf("%q is read as %q", header, c.directives)
		}
	})
}

// A lifetime is its digits, up to where times saturate. Anything else is zero.
func FuzzLifetime(f *testing.F) {
	for _, seed := range []string{"60", `"007"`, "-1", "1.5", "2147483646", "99999999999999999999"} {
		f.Add(seed)
	}
	digits := regexp.MustCompile(`^(?:(\d+)|"(\d+)")[ \t]*$`)
	f.Fuzz(func(t *testing.T, argument string) {
		if strings.Contains(argument, ",") {
			t.Skip("it is more than one directive")
		}
		want := new(big.Int)
		if m := digits.FindStringSubmatch(argument); m != nil {
			if want.SetString(m[1]+m[2], 10); want.BitLen() > 31 {
				want.SetInt64(1<<31 - 1)
			}
		}
		got := controlOf(web.Header{{Name: "cache-control", Value: "max-age=" + argument}}).duration("max-age")
		if got != time.Duration(want.Int64())*time.Second {
			t.Errorf("max-age=%s lasts %v, want %v seconds", argument, got, want)
		}
	})
}

// A copy comes back from Redis as it went, only older, and never from a part of its record.
func FuzzRecord(f *testing.F) {
	f.Add("etag", "\"\xff\"", []byte("body"), int64(time.Minute), uint32(0), true, uint16(0))
	f.Add("", "", []byte{}, int64(unset), uint32(1e9), false, uint16(200))
	f.Fuzz(func(t *testing.T, name, value string, body []byte, lifetime int64, age uint32, flag bool, cut uint16) {
		received := time.Unix(1.8e9, 0)
		want := &entry{
			id: digest{1}, version: "v", status: 200 + int(cut%400), header: web.Header{{Name: name, Value: value}, {Name: name}}, body: body,
			vary: []string{name}, tags: []string{value}, headOnly: flag, public: flag, authorized: !flag, varyAdded: flag, fetched: received.Add(-time.Second), received: received,
			freshness: freshness{lifetime: time.Duration(lifetime), whileRevalidate: unset, ifError: time.Duration(cut), initialAge: time.Duration(age)},
		}
		stored, at := received.Add(time.Duration(age)), location{"shop", "/"}
		r := want.records(stored, at, want.id, new(Policy), stored)[0]
		got, err := entryOf(at, want.id, r, stored.Add(time.Hour), time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		if want.jitter = got.jitter; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
		r.Meta = r.Meta[:int(cut)%len(r.Meta)]
		if got, err := entryOf(at, want.id, r, stored, 0); err == nil {
			t.Errorf("%d bytes of the record are read as %+v", len(r.Meta), got)
		}
	})
}

// A purge hits on another replica what it hit here, and no line of the log is
// passed over as a kind that does nothing.
func FuzzJournal(f *testing.F) {
	f.Add("Shop.example:443", "/a?b=1", `{"kind":"tag","text":"YQ=="}`)
	f.Add("\xff<", "/\xff\x00", `{"kind":"later"}`)
	f.Add("", "", "null")
	f.Add(strings.Repeat("h", 600), strings.Repeat("/", 600), "{}")
	f.Fuzz(func(t *testing.T, host, target, line string) {
		at, e := new(Policy).locate(host, target), &entry{id: digest{0xff}, tags: []string{target}}
		for _, p := range []purge{
			{Kind: byURL, Host: at.host, Text: []byte(at.target)},
			{Kind: byPrefix, Host: at.host, Text: []byte(at.target[:len(at.target)/2])},
			{Kind: byID, Host: at.host, Text: []byte(at.target), ID: e.id[:]},
			{Kind: byTag, Text: []byte(target)},
		} {
			p = p.shortened()
			if got := decodePurge(p.encode()); !got.equals(p) || !got.hits(&resource{location: at, sum: string(at.sum())}, e) {
				t.Errorf("got %+v, want %+v", got, p)
			}
		}
		p := decodePurge(line)
		if again := decodePurge(p.encode()); !p.Kind.known() || !again.equals(p) {
			t.Errorf("%q is read as %+v, and then as %+v", line, p, again)
		}
	})
}

// A field that no-cache names is never given out unchecked, however the list is written.
func FuzzWithheldFields(f *testing.F) {
	f.Add("", "", true)
	f.Add("x-b,", ", x-c", true)
	f.Fuzz(func(t *testing.T, before, after string, closed bool) {
		if strings.ContainsAny(before+after, `"\`) {
			t.Skip("the list may end before the name")
		}
		if closed {
			after += ` "`
		}
		header := web.Header{{Name: "cache-control", Value: `no-cache="` + before + " X-A " + after}, {Name: "x-a", Value: "secret"}}
		if withheld := controlOf(header).directives["no-cache"]; withheld != "" && storedFields(header, withheld).Has("x-a") {
			t.Errorf("x-a is stored under %s", header[0].Value)
		}
	})
}

// Whatever part is served, net/http serves the same.
func FuzzRange(f *testing.F) {
	for _, field := range []string{"bytes=2-4", "bytes=-3", "bytes=-0", "bytes=7-", "bytes=10-", "bytes=4-2", "bytes=0-1,3-4"} {
		f.Add(field)
	}
	const whole = "0123456789"
	f.Fuzz(func(t *testing.T, field string) {
		resp := web.Response{Status: 200, Body: []byte(whole)}
		cutRange(&resp, field)
		if resp.Status == 200 && string(resp.Body) != whole {
			t.Errorf("%q cut a 200 to %q", field, resp.Body)
		}
		// net/http refuses numbers that overflow, and a unit in capitals.
		if resp.Status != 206 || len(field) > len("bytes=")+18 {
			return
		}
		req, peer := httptest.NewRequestWithContext(t.Context(), "GET", "/", nil), httptest.NewRecorder()
		req.Header.Set("Range", strings.ToLower(field))
		http.ServeContent(peer, req, "", time.Time{}, strings.NewReader(whole))
		if got, want := resp.Header.Get("content-range"), peer.Header().Get("Content-Range"); got != want || string(resp.Body) != peer.Body.String() {
			t.Errorf("%q gave %q as %s, want %q as %s", field, resp.Body, got, peer.Body, want)
		}
	})
}
