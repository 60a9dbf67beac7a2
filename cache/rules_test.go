package cache

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestFreshness(t *testing.T) {
	epoch := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // where synctest's clock starts
	date := func(seconds int) string {
		return epoch.Add(time.Duration(seconds) * time.Second).Format(http.TimeFormat)
	}
	route := Policy{TTL: 2 * time.Second, StaleWhileRevalidate: 10 * time.Second, StaleIfError: 20 * time.Second}
	for _, c := range []struct {
		header                []string
		fresh, stale, ifError time.Duration // the second at which each ends
	}{
		{nil, 2, 12, 22},
		{[]string{"Age: 100", "Date: " + date(-100)}, 2, 12, 22},
		{[]string{"Cache-Control: MAX-AGE=5"}, 5, 15, 25},
		{[]string{`Cache-Control: x="a, max-age=9", max-age="5"`}, 5, 15, 25},
		{[]string{"Cache-Control: max-age=5", "Age: 3"}, 2, 12, 22},
		{[]string{"Cache-Control: max-age=5", "Date: " + date(-3)}, 3, 13, 23},
		{[]string{"Cache-Control: max-age=5", "Expires: " + date(99)}, 5, 15, 25},
		{[]string{"Expires: " + date(107), "Date: " + date(100)}, 7, 17, 27},
		{[]string{"Cache-Control: max-age=5, stale-while-revalidate=1, stale-if-error=3"}, 5, 6, 8},
		{[]string{"Cache-Control: max-age=0, stale-while-revalidate=4"}, 0, 4, 20},
		{[]string{"Cache-Control: max-age=5, must-revalidate, stale-while-revalidate=9"}, 5, 5, 5},
		{[]string{"Cache-Control: max-age=1, s-maxage=5"}, 5, 5, 5},
		{[]string{"Cache-Control: s-maxage=5, stale-while-revalidate=2"}, 5, 7, 7},
		{[]string{"Cache-Control: max-age=005", "Cache-Control: max-age=9"}, 5, 15, 25},
		{[]string{"Cache-Control: max-age=5", "Age: 3, 1", "Age: 0"}, 2, 12, 22},
		{[]string{"Cache-Control: max-age=5", "Age: -3"}, 5, 15, 25},
		{[]string{"Cache-Control: max-age=5", "Age: 3.0"}, 5, 15, 25},
		{[]string{"Cache-Control: max-age=5", "Date: " + date(500)}, 5, 15, 25},
		{[]string{"Cache-Control: max-age=5", "Expires: 0"}, 5, 15, 25},
		{[]string{`Cache-Control: max-age=5, no-cache="x-a"`}, 5, 15, 25},
		{[]string{"Cache-Control: max-age=5", "Pragma: no-cache"}, 5, 15, 25},
		{[]string{"Expires: " + date(7), "Date: today"}, 7, 17, 27},
		{[]string{"Expires: " + strings.ToLower(date(7))}, 7, 17, 27},
		{[]string{"Expires: Saturday, 01-Jan-00 00:00:07 GMT"}, 7, 17, 27},
		{[]string{"Expires: Sat Jan  1 00:00:07 2000"}, 7, 17, 27},
		{[]string{"CDN-Cache-Control: max-age=5, x=(1 2)", "Cache-Control: no-store, max-age=1"}, 5, 15, 25},
		{[]string{"CDN-Cache-Control: max-age=5, must-revalidate", "Age: 1"}, 4, 4, 4},
		{[]string{"CDN-Cache-Control: max-age=5, no-store=?0"}, 5, 15, 25},
		{[]string{"CDN-Cache-Control: max-age=9, &", "Cache-Control: max-age=5"}, 5, 15, 25},
		{[]string{"CDN-Cache-Control: public", "Expires: " + date(7)}, 2, 12, 22},
	} {
		play(t, route, func(s *scene) {
			s.visit(get()).is(Miss).answer(200, "body", c.header...)
			for second := range time.Duration(30) {
				v := s.visit(get())
				want := Miss
				if second < c.fresh {
					want = Hit
				} else if second < c.ifError {
					want = Refresh
				}
				if v.outcome() != want {
					t.Fatalf("%q at %d s: got %s, want %s", c.header, second, v.outcome(), want)
				}
				if v.Fill != nil {
					other := s.visit(get())
					if got := other.outcome() == Stale; got != (second < c.stale) {
						t.Fatalf("%q at %d s: the second request got %s", c.header, second, other.outcome())
					}
					other.hangUp()
					other.outcome()
					v.Fill.Close()
				}
				time.Sleep(time.Second)
			}
		})
	}
}

func TestWhatIsStored(t *testing.T) {
	for _, c := range []struct {
		status int
		header []string
		want   Reason
	}{
		{200, nil, ""},
		{404, nil, ""},
		{301, nil, ""},
		{302, nil, badStatus},
		{302, []string{"Cache-Control: max-age=5"}, ""},
		{206, []string{"Cache-Control: max-age=5"}, badStatus},
		{304, []string{"Cache-Control: max-age=5"}, badStatus},
		{400, []string{"Cache-Control: max-age=5"}, badStatus},
		{403, []string{"Cache-Control: max-age=5"}, badStatus},
		{451, []string{"Cache-Control: max-age=5"}, ""},
		{451, nil, badStatus},
		{299, []string{"Cache-Control: max-age=5"}, ""},
		{299, []string{"Cache-Control: max-age=5, must-understand, no-store"}, badStatus},
		{200, []string{"Cache-Control: max-age=5, must-understand, no-store"}, ""},
		{200, []string{"Cache-Control: max-age=5, No-CaChE"}, noCache},
		{200, []string{`Cache-Control: max-age=5, no-cache="a", no-cache`}, noCache},
		{200, []string{"Cache-Control: max-age =5"}, expired},
		{200, []string{"Cache-Control: max-age='5'"}, expired},
		{200, []string{"Cache-Control: max-age=5.0"}, expired},
		{200, []string{"Cache-Control: max-age=5", "Age: 99999999999999999999"}, expired},
		{200, []string{"Cache-Control: max-age=5", "Date: Mon, 01 Jan 0001 00:00:00 GMT"}, expired},
		{200, []string{"Expires: Fri, 31 Dec 9999 23:59:59 GMT"}, ""},
		{200, []string{"Expires: Thu, 18 Aug 2050 02:01:18 UTC"}, expired},
		{200, []string{"Expires: Thu, 18 Aug 2050 2:01:18 GMT"}, expired},
		{200, []string{"Expires: Thu, 18  Aug 2050 02:01:18 GMT"}, expired},
		{200, []string{"Expires: Thu, 18 Aug 2050 02:01:18 GMT", "Expires: Thu, 18 Aug 2050 02:01:19 GMT"}, expired},
		{200, []string{"Vary: Accept", "Vary: , *"}, varyStar},
		{200, []string{"CDN-Cache-Control: No-Store", "Cache-Control: max-age=5"}, noStore},
		{200, []string{"CDN-Cache-Control: public", "Cache-Control: private"}, private},
		{200, []string{`CDN-Cache-Control: max-age="5"`}, expired},
		{200, []string{"CDN-Cache-Control: max-age=0", "Cache-Control: max-age=5"}, expired},
		{429, nil, originError},
		{500, []string{"Cache-Control: max-age=5"}, originError},
		{200, []string{`Cache-Control: private="x-user", max-age=5`}, private},
		{200, []string{`Cache-Control: x="unclosed, private`}, private},
		{200, []string{"Cache-Control: max-age=5; private"}, private},
		{200, []string{"CDN-Cache-Control: no-store"}, noStore},
		{200, []string{"Pragma: no-cache"}, noCache},
		{200, []string{"Cache-Control: max-age=soon"}, expired},
		{200, []string{"Cache-Control: max-age=-1"}, expired},
		{200, []string{"Cache-Control: max-age=99999999999999999999"}, ""},
		{200, []string{"Expires: 0"}, expired},
		{200, []string{"Content-Type: text/event-stream"}, eventStream},
		{200, []string{"Content-Length: 5"}, truncated},
		{200, []string{"Content-Length: 1025"}, tooLarge},
		{200, strings.Split(strings.Repeat("Link: x\n", maxStoredFields)+"Link: y", "\n"), tooLarge},
	} {
		play(t, Policy{TTL: time.Minute}, func(s *scene) {
			if got := s.visit(get()).answer(c.status, "body", c.header...); got != c.want {
				t.Errorf("%d %.80q: got %q, want %q", c.status, c.header, got, c.want)
			}
			if hit := s.visit(get()).outcome() == Hit; hit != (c.want == "") {
				t.Errorf("%d %.80q: hit is %v", c.status, c.header, hit)
			}
		})
	}
}

func TestStoredFields(t *testing.T) {
	play(t, Policy{TTL: time.Minute}, func(s *scene) {
		s.visit(get()).answer(200, "body", "Connection: X-Hop", "X-Hop: 1", `Cache-Control: no-cache="X-A, x-b"`, "X-A: 1", "X-B: 1", "X-Envoy-Upstream-Service-Time: 3", "Age: 4", "ETag: e", "Cache-Status: inner; hit")
		time.Sleep(1500 * time.Millisecond)
		var got []string
		for _, f := range s.visit(get()).is(Hit).Response.Header {
			got = append(got, f.Name+": "+f.Value)
		}
		if want := `cache-control: no-cache="X-A, x-b"|etag: e|cache-status: inner; hit|` +
			"date: Sat, 01 Jan 2000 00:00:00 GMT|age: 5|cache-status: seawall; hit; ttl=58"; strings.Join(got, "|") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestReloadAppliesToWhatIsStored(t *testing.T) {
	play(t, Policy{TTL: time.Hour}, func(s *scene) {
		s.visit(get("X-User: a")).answer(200, "for a")
		s.policy.Credentials = []string{"x-user"}
		s.visit(get()).is(Miss).answer(200, "for nobody")

		time.Sleep(time.Minute)
		s.visit(get()).is(Hit)
		s.policy.TTL = time.Second
		s.visit(get()).is(Miss)
	})
}

func TestOnlyAnAgedResponseAgesInTransit(t *testing.T) {
	for line, want := range map[string]string{"Age: 10": "13", "X-Any: 1": "0"} {
		play(t, minute, func(s *scene) {
			leader := s.visit(get())
			time.Sleep(3 * time.Second)
			leader.answer(200, "body", "Cache-Control: max-age=60", line)
			if got := s.visit(get()).is(Hit).Response.Header.Get("age"); got != want {
				t.Errorf("%s: the age is %s, want %s", line, got, want)
			}
		})
	}
}

func TestClientDirectives(t *testing.T) {
	for line, want := range map[string]Outcome{
		"Cache-Control: no-cache": Pass, "Pragma: no-cache": Pass, "Cache-Control: no-store": Bypass,
		"Cache-Control: max-age=0": Pass, "Cache-Control: max-age=9": Pass, "Cache-Control: max-age=11": Hit,
		"Cache-Control: min-fresh=51": Pass, "Cache-Control: min-fresh=49": Hit,
		"Cache-Control: only-if-cached": Hit, "Cache-Control: only-if-cached, max-age=1": "", "Cache-Control: other": Hit,
	} {
		play(t, minute, func(s *scene) {
			s.visit(get()).answer(200, "body")
			time.Sleep(10 * time.Second)
			s.visit(get(line)).is(Hit)
			s.policy.AllowNoCache = true
			if got := s.visit(get(line)).outcome(); got != want {
				t.Errorf("%s: got %q, want %q", line, got, want)
			}
		})
	}
}

func TestVariants(t *testing.T) {
	for _, c := range []struct {
		response, first, second string // lines are parted by |
		same                    bool
	}{
		{"Vary: X-A", "X-A: 1, 2", "X-A: 1|X-A: 2", true},
		{"Vary: X-A", "X-A: a", "X-A: A", false},
		{"Vary: X-A", "X-B: 1", "X-A: ", false},
		{"Vary: X-A", "X-B: 1", "X_A: 1", false},
		{"Vary: x-b|Vary: X-A", "X-A: 1|X-B: 2", "X-B: 2|X-A: 1|X-C: 3", true},
		{"Vary: Accept-Language", "Accept-Language: en-US, de;q=0.5", "Accept-Language: EN-us,de; q=0.5", true},
		{"Vary: Accept-Language", "Accept-Language: en, de", "Accept-Language: de, en", false},
		{"Vary: Accept-Encoding", "Accept-Encoding: gzip, deflate, br", "Accept-Encoding: BR;q=0.9,gzip,zstd;q=0", true},
		{"Vary: Accept-Encoding", "Accept-Encoding: gzip", "Accept-Encoding: gzip;q=0.0", false},
		{"Vary: Accept-Encoding", "X-A: 1", "Accept-Encoding: identity", true},
		{"Content-Encoding: br", "Accept-Encoding: br", "Accept-Encoding: gzip", false},
		{"Access-Control-Allow-Origin: https://a", "Origin: https://a", "Origin: https://b", false},
		{"Access-Control-Allow-Origin: *", "Origin: https://a", "Origin: https://b", true},
	} {
		play(t, minute, func(s *scene) {
			s.visit(get(strings.Split(c.first, "|")...)).answer(200, "body", strings.Split(c.response+"|Cache-Control: public", "|")...)
			if same := s.visit(get(strings.Split(c.second, "|")...)).outcome() == Hit; same != c.same {
				t.Errorf("%+v: got %v", c, same)
			}
		})
	}
}
