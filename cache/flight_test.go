package cache

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"seawall/internal/web"
)

var minute = Policy{TTL: time.Minute}

func TestReplacedLeaderMayStillWin(t *testing.T) {
	play(t, minute, func(s *scene) {
		slow, second, third := s.visit(get()).is(Miss), s.visit(get()), s.visit(get())
		time.Sleep(s.policy.FillTimeout)
		second.is(Miss)
		third.is(waiting)
		slow.answer(200, "first")
		third.has("first")
		second.answer(200, "second")
		s.visit(get()).has("second")
	})
}

func TestOlderFetchNeverOverwritesNewer(t *testing.T) {
	play(t, minute, func(s *scene) {
		slow := s.visit(get()).is(Miss)
		time.Sleep(s.policy.FillTimeout)
		s.visit(get()).is(Miss).answer(200, "new")
		slow.answer(200, "old")
		s.visit(get()).has("new")
	})
}

func TestInvalidationOutrunsAFill(t *testing.T) {
	play(t, minute, func(s *scene) {
		leader, early := s.visit(get()), s.visit(get())
		s.cache.PurgeURL("shop", "/", &s.policy)
		late := s.visit(get()).is(Miss)
		if why := leader.answer(200, "old"); why != invalidated {
			t.Errorf("the reason is %q", why)
		}
		early.has("old")
		next := s.visit(get()).is(waiting)
		late.answer(200, "new")
		next.has("new")
	})
}

func TestHeadNeverFetchesForGet(t *testing.T) {
	play(t, minute, func(s *scene) {
		leader, head, reader := s.visit(get()), s.visit(request("HEAD", "/")).is(waiting), s.visit(get())
		leader.Fill.Close()
		reader.is(Miss)
		head.is(waiting)
		reader.answer(200, "body")
		head.has("body")
	})
}

func TestRetriesArePaced(t *testing.T) {
	play(t, minute, func(s *scene) {
		s.visit(get()).answer(503, "")
		leader, first, second := s.visit(get()).is(Miss), s.visit(get()), s.visit(get())
		leader.answer(503, "")
		time.Sleep(failurePause - time.Millisecond)
		first.is(waiting)
		time.Sleep(time.Millisecond)
		first.is(Miss)
		second.is(waiting)
	})
}

func TestStaleHidesAnError(t *testing.T) {
	play(t, Policy{TTL: time.Second, StaleIfError: time.Minute}, func(s *scene) {
		s.visit(get()).answer(200, "stale")
		time.Sleep(30 * time.Second)
		leader, waiter := s.visit(get()).is(Refresh), s.visit(get()).is(waiting)
		if step := leader.Fill.Head(502, nil, true); step.Replace == nil || string(step.Replace.Body) != "stale" {
			t.Errorf("the leader got %+v", step)
		}
		waiter.has("stale")
		s.visit(get()).is(Stale)
	})
}

func TestRefreshThatCannotBeStored(t *testing.T) {
	for status, kept := range map[int]bool{200: false, 400: true, 403: false} {
		play(t, Policy{TTL: time.Second, StaleWhileRevalidate: time.Minute}, func(s *scene) {
			s.visit(get()).answer(200, "stale")
			time.Sleep(2 * time.Second)
			s.visit(get("User-Agent: odd")).is(Refresh).answer(status, "", "Cache-Control: no-store")
			if got := s.visit(get()).outcome(); (got == Refresh) != kept {
				t.Errorf("after a %d, the next request is a %s", status, got)
			}
		})
	}
}

func TestHitForPass(t *testing.T) {
	from := func(host byte, lines ...string) *web.Request {
		req := get(lines...)
		req.Client = netip.AddrFrom4([4]byte{192, 0, 2, host})
		return req
	}
	play(t, minute, func(s *scene) {
		unshared := func(v *visit) { v.answer(200, "", "Cache-Control: no-store") }
		unshared(s.visit(from(1, "X-Odd: 1")).is(Miss))
		unshared(s.visit(from(1, "X-Odd: 1")).is(Pass))
		unshared(s.visit(from(1)).is(Miss))
		unshared(s.visit(from(2)).is(Miss))
		unshared(s.visit(from(3)).is(Miss))
		s.visit(from(4, "Any: thing")).is(Pass).Fill.Close()

		time.Sleep(hitForPassLifetime + time.Second)
		unshared(s.visit(from(4)).is(Miss))
		s.visit(from(4)).is(Pass).answer(200, "shared")
		s.visit(from(5)).has("shared")
	})
}

func TestPersonalResponsesDoNotLetAnonymousRequestsPass(t *testing.T) {
	play(t, Policy{StaleIfError: time.Minute}, func(s *scene) {
		s.visit(get()).answer(200, "public", "Cache-Control: public, max-age=1")
		time.Sleep(2 * time.Second)
		for host := range byte(quorum) {
			req := get("Cookie: member=1")
			req.Client = netip.AddrFrom4([4]byte{198, 51, 100, host})
			member, stranger, second := s.visit(req).is(Refresh), s.visit(get()), s.visit(get())
			member.answer(200, "mine", "Cache-Control: private")
			second.is(waiting)
			stranger.is(Refresh).Fill.Close()
			second.is(Refresh).Fill.Close()
		}
		s.visit(get("Cookie: member=2")).is(Pass)
		s.visit(get()).is(Refresh)
	})
}

func TestOneClientsErrorDoesNotReachOthers(t *testing.T) {
	for _, status := range []int{400, 403, 429, 500} {
		play(t, minute, func(s *scene) {
			leader, again := s.visit(get("User-Agent: bot")), s.visit(get("User-Agent: bot"))
			reader, other := s.visit(get(`If-None-Match: "1"`)), s.visit(get())
			leader.answer(status, "")
			time.Sleep(failurePause)
			other.is(waiting)
			reader.is(Miss).answer(200, "body")
			other.has("body")
			again.has("body")
		})
	}
}

func TestSecondClientErrorLetsAllPass(t *testing.T) {
	play(t, minute, func(s *scene) {
		first, second, third := s.visit(get("X: 1")), s.visit(get("X: 2")), s.visit(get("X: 3", `If-None-Match: "1"`))
		first.answer(403, "")
		second.is(Miss).answer(403, "")
		if removed := third.is(Pass).Edits.Remove; len(removed) > 0 {
			t.Errorf("a freed waiter loses %q", removed)
		}
	})
}

func TestReplacedLeaderStillWakesWaiters(t *testing.T) {
	play(t, minute, func(s *scene) {
		slow, second, third, head := s.visit(get()), s.visit(get()), s.visit(get()), s.visit(request("HEAD", "/"))
		time.Sleep(s.policy.FillTimeout)
		second.is(Miss)
		slow.answer(200, "", "Cache-Control: private")
		third.is(Pass)
		head.is(Pass)
	})
}

func TestHeadFallsBackOnGet(t *testing.T) {
	play(t, Policy{TTL: time.Second, StaleIfError: time.Minute}, func(s *scene) {
		s.visit(get()).answer(200, "stale", "Vary: Accept")
		time.Sleep(2 * time.Second)
		if s.visit(request("HEAD", "/")).Fill.Head(503, nil, true).Replace == nil {
			t.Error("a HEAD got the origin's error")
		}
	})
}

func TestStopPromotesNobody(t *testing.T) {
	play(t, minute, func(s *scene) {
		leader := s.visit(get())
		var waiters []*visit
		for range 50 {
			waiters = append(waiters, s.visit(get()))
		}
		s.cache.Stop()
		leader.Fill.Close()
		for _, w := range waiters {
			if w.is(""); !errors.Is(w.err, ErrStopped) {
				t.Fatalf("a waiter got %v", w.err)
			}
		}
	})
}

// Whatever clients and the origin do, nobody is given a response that was meant
// for another, the bounds hold, and nothing is left behind.
func TestRandomTraffic(t *testing.T) {
	type client struct {
		*visit
		identity string
	}
	for seed := range uint64(60) {
		play(t, Policy{TTL: 2 * time.Second, StaleWhileRevalidate: time.Second, StaleIfError: 5 * time.Second}, func(s *scene) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(from ...string) string { return from[random.IntN(len(from))] }
			s.cache.Resize(Options{Memory: 12 << 10, MaxEntry: 1 << 10, MaxWaiters: 8})
			s.policy.MaxFills = 1 + int(seed%4)
			var open []client
			advance := func(c client) (finished bool) {
				switch {
				case c.outcome() == waiting:
					if random.IntN(4) == 0 {
						c.hangUp()
					}
					return false
				case c.Response != nil:
					if body := string(c.Response.Body); body != c.identity && !strings.HasPrefix(c.identity, "HEAD") {
						t.Fatalf("seed %d: %q was given %q", seed, c.identity, body)
					}
				case c.Fill != nil:
					switch random.IntN(8) {
					case 0:
						c.Fill.Close()
					case 1:
						c.answer(500, "error")
					case 2:
						c.answer(200, "personal", pick("Cache-Control: private", "Set-Cookie: a=b"))
					case 3:
						c.answer(200, "cut", "Content-Length: 999")
					default:
						c.answer(200, c.identity, "Vary: X-Lang", pick("Cache-Tag: x", "Cache-Tag: y"), fmt.Sprint("Content-Length: ", len(c.identity)))
					}
				}
				return true
			}
			for range 400 {
				switch n := random.IntN(20); {
				case n < 9:
					req := request(pick("GET", "GET", "GET", "HEAD"), pick("/a", "/b"), pick("Cookie: a", "Cookie: b"), pick("X-Lang: en", "X-Lang: ko"))
					open = append(open, client{s.visit(req), fmt.Sprint(req.Method, req.Target, req.Header)})
				case n < 17 && len(open) > 0:
					if i := random.IntN(len(open)); advance(open[i]) {
						open = slices.Delete(open, i, i+1)
					}
				case n == 17:
					s.cache.PurgeURL("shop", pick("/a", "/b"), &s.policy)
				case n == 18:
					s.cache.PurgeTag(pick("x", "y"))
				default:
					time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
				}
				if stats := s.cache.Stats(); stats.Bytes > 12<<10 || stats.Waiters > 8 || stats.Fills > s.policy.MaxFills {
					t.Fatalf("seed %d: over a bound: %+v", seed, stats)
				}
			}
			for len(open) > 0 {
				open = slices.DeleteFunc(open, advance)
			}
			time.Sleep(time.Minute)
			s.cache.Resize(Options{})
			if c := s.cache; len(c.store.resources) != 0 || c.captures.bytes != 0 || c.waiters != 0 || c.Stats().Fills != 0 || len(c.store.tagged) != 0 || c.store.entries != 0 || c.store.bytes != 0 {
				t.Fatalf("seed %d: left behind: %d resources, %d bytes being captured, %+v", seed, len(c.store.resources), c.captures.bytes, c.Stats())
			}
		})
	}
}
