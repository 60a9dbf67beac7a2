package cache

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const mebibyte = 1 << 20

// beginBody starts a fetch whose body has this length, and sends its first byte.
func (s *scene) beginBody(route, target string, length int) *visit {
	s.Helper()
	s.policy.Route = route
	v := s.visit(request("GET", target)).is(Miss)
	v.Fill.Head(200, header(fmt.Sprint("Content-Length: ", length)), false)
	v.Fill.Body([]byte("x"), false)
	return v
}

// endBody sends the rest of a body, and returns why it was not stored.
func (v *visit) endBody(length int) Reason {
	v.Fill.Body([]byte(strings.Repeat("x", length-1)), true)
	return v.Fill.Close()
}

func TestSlowBodiesStopNoOtherFromBeingStored(t *testing.T) {
	for name, c := range map[string]struct {
		route  string
		length int
		pause  time.Duration
		want   Reason
	}{
		"on another route":           {route: "pages", length: mebibyte},
		"smaller, on their route":    {route: "files", length: 50 << 10},
		"later, on their route":      {route: "files", length: mebibyte, pause: 2 * time.Second},
		"but not their like at once": {route: "files", length: mebibyte, want: busy},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, Policy{TTL: time.Hour}, func(s *scene) {
				s.cache.Resize(Options{Memory: 256 * mebibyte, MaxEntry: mebibyte, MaxWaiters: 1})
				var slow []*visit
				for i := range 64 {
					slow = append(slow, s.beginBody("files", fmt.Sprint("/slow/", i), mebibyte))
				}
				time.Sleep(c.pause)
				if why := s.beginBody(c.route, "/", c.length).endBody(c.length); why != c.want {
					t.Errorf("the body is not stored because of %q, want %q", why, c.want)
				}
				for i, v := range slow {
					if why := v.endBody(mebibyte); (why == busy) != (i == 0 && c.want == "") {
						t.Errorf("slow body %d is not stored because of %q", i, why)
					}
				}
			})
		})
	}
}

// However captures begin, grow and end, the pool stays within its bound and counts all that they
// hold, and a body that is not evicted comes back whole.
func TestCapturesStayWithinTheirBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, pool, zeros := rand.New(rand.NewPCG(5, 3)), new(capturePool), make([]byte, 4096)
		open, sent, evictions := make([]*capture, 100), map[*capture]int{}, 0
		for range 1500 {
			i := random.IntN(len(open))
			if open[i] == nil {
				open[i] = &capture{route: fmt.Sprint(random.IntN(3)), expected: random.Int64N(4*mebibyte) - mebibyte, limit: 3 * mebibyte}
			}
			c, n := open[i], random.IntN(len(zeros))
			sent[c] += n
			if why := pool.add(c, zeros[:n]); why != "" || random.IntN(8) == 0 {
				body, whole := pool.release(c)
				if why == "" && (!whole || len(body) != sent[c]) {
					t.Fatalf("%d of %d bytes came back", len(body), sent[c])
				}
				if open[i] = nil; !whole {
					evictions++
				}
			}
			var reserved int64
			for _, c := range open {
				if c != nil && int64(len(c.body)) > c.reserved {
					t.Fatalf("a capture holds %d bytes, and has reserved %d", len(c.body), c.reserved)
				} else if c != nil {
					reserved += c.reserved
				}
			}
			if reserved != pool.bytes || reserved > maxCapturing {
				t.Fatalf("the captures have reserved %d bytes, and the pool counts %d", reserved, pool.bytes)
			}
			time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
		}
		if evictions == 0 {
			t.Error("the pool was never full")
		}
	})
}

func TestTheCacheLendsUpToThreeQuartersOfItsMemory(t *testing.T) {
	play(t, Policy{TTL: time.Hour}, func(s *scene) {
		for round, c := range []struct{ lent, want int64 }{{0, mebibyte}, {mebibyte / 4, mebibyte * 3 / 4}, {8 * mebibyte, mebibyte / 4}, {0, mebibyte}} {
			s.cache.Lend(c.lent)
			synctest.Wait()
			if got := s.cache.Stats().Bytes; got > c.want {
				t.Errorf("having lent %d bytes, the cache keeps %d", c.lent, got)
			}
			for i := range 600 {
				s.visit(request("GET", fmt.Sprint("/", round, "/", i))).answer(200, strings.Repeat("x", 1000))
			}
			if got := s.cache.Stats().Bytes; got > c.want || got < c.want-4096 {
				t.Errorf("having lent %d bytes, the cache fills up to %d, want %d", c.lent, got, c.want)
			}
		}
	})
}
