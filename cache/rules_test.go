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
		{429, nil, originError},
		{500, []string{"Cache-Control: max-age=5"}, originError},
		{200, []string{`Cache-Control: private="x-user", max-age=5`}, private},
		{200, []string{`Cache-Control: x="unclosed, private`}, private},
		{200, []string{"Cache-Control: max-age=5; private"}, expired},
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
		s.visit(get()).answer(200, "body", "Connection: X-Hop", "X-Hop: 1", "X-Envoy-Upstream-Service-Time: 3", "Age: 4", "ETag: e", "Cache-Status: inner; hit")
		time.Sleep(1500 * time.Millisecond)
		var got []string
		for _, f := range s.visit(get()).is(Hit).Response.Header {
			got = append(got, f.Name+": "+f.Value)
		}
		if want := "etag: e|cache-status: inner; hit|date: Sat, 01 Jan 2000 00:00:00 GMT|age: 5|cache-status: seawall; hit; ttl=58"; strings.Join(got, "|") != want {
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
