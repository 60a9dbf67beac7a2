package cache

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/loop"
	"seawall/internal/test/rig"
	"seawall/internal/web"
)

// crowd is many slices' worth of entries or waiters.
const crowd = 30 * loop.SliceSteps

var (
	spacious = Options{Memory: 64 << 20, MaxEntry: 32 << 20, MaxWaiters: 2 * crowd}
	lasting  = Policy{TTL: time.Hour, MaxWait: time.Hour, FillTimeout: time.Hour, MaxFills: 2}
)

func spaciousCache(t *testing.T) *Cache {
	c := New(spacious, nil, failOnError(t))
	t.Cleanup(c.Close)
	return c
}

func storeCrowd(t *testing.T, c *Cache, req func(i int) *web.Request) {
	for i := range crowd {
		read(t, c, lasting, req(i), func(v *visit) { v.answer(200, "body", "Cache-Tag: all") })
	}
}

func manyURLs(i int) *web.Request     { return request("GET", fmt.Sprint("/p/", i)) }
func manyVisitors(i int) *web.Request { return request("GET", "/p/", fmt.Sprint("Cookie: id=", i)) }

// inSlices runs work, and calls left whenever the work lets others run, until that is 0. It fails the
// test if left falls by more than a few slices at once. With one processor, the turns are not a matter of timing.
func inSlices(t *testing.T, work func(), left func() int) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var working sync.WaitGroup
	defer working.Wait()
	before := left()
	working.Go(work)
	for deadline := time.Now().Add(time.Minute); before > 0; {
		runtime.Gosched()
		now := left()
		if before-now > 6*loop.SliceSteps || time.Now().After(deadline) {
			t.Fatalf("between two turns at the lock, what is left went from %d to %d", before, now)
		}
		before = now
	}
}

func TestHitsGoOnWhileMuchIsRemoved(t *testing.T) {
	large := strings.Repeat("x", 16<<20)
	for name, c := range map[string]struct {
		stored func(int) *web.Request
		remove func(*Cache)
	}{
		"a purge by prefix":       {manyURLs, func(c *Cache) { c.PurgePrefix("", "/p/") }},
		"a purge by tag":          {manyURLs, func(c *Cache) { c.PurgeTag("all") }},
		"a purge of a shared URL": {manyVisitors, func(c *Cache) { c.PurgeURL("shop", "/p/", &lasting) }},
		"a reload":                {manyURLs, func(c *Cache) { c.Resize(Options{Memory: 2 * itemOverhead}) }},
		"a large response": {manyURLs, func(c *Cache) {
			c.Resize(Options{Memory: int64(len(large)) + 3*itemOverhead, MaxEntry: int64(len(large)), MaxWaiters: 1})
			read(t, c, lasting, request("GET", "/large"), func(v *visit) { v.answer(200, large) })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cache := spaciousCache(t)
			storeCrowd(t, cache, c.stored)
			read(t, cache, lasting, get(), healthy)
			inSlices(t, func() { c.remove(cache) }, func() (left int) {
				if outcome := read(t, cache, lasting, get(), healthy); outcome != Hit {
					t.Fatalf("a page that stays is a %s", outcome)
				}
				cache.locked(func() { left = len(cache.store.tagged["all"]) })
				return left
			})
		})
	}
}

func TestALoanIsEvictedInTheBackground(t *testing.T) {
	c := spaciousCache(t)
	storeCrowd(t, c, manyURLs)
	full := c.Stats().Bytes
	c.Resize(Options{Memory: full})
	inSlices(t, func() { c.Lend(full / 2) }, func() int { return int(max(c.Stats().Bytes-full/2+itemOverhead-1, 0) / itemOverhead) })
}

// The memory of a URL with many responses is freed after the purge has returned.
func TestAPurgedURLServesNothingWhileItsMemoryIsFreed(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c := spaciousCache(t)
	storeCrowd(t, c, manyVisitors)
	c.PurgeURL("shop", "/p/", &lasting)
	for _, want := range []Outcome{Miss, Hit} {
		for i := range 50 {
			if got := read(t, c, lasting, manyVisitors(i), healthy); got != want {
				t.Fatalf("visitor %d has a %s, want a %s", i, got, want)
			}
		}
		rig.Eventually(t, "only the new responses are left", func() bool { return c.Stats().Entries == 50 })
	}
}

// While a purge is under way, Redis may have copies from before it, and a fetch from before it may
// still publish one. So it rules out copies at once, and is logged only when it is complete.
func TestAPurgeUnderWayAdmitsNoOldCopy(t *testing.T) {
	all := purge{Kind: byPrefix, Text: []byte("/p/"), By: "another"}
	for name, apply := range map[string]func(*Cache){
		"made here": func(c *Cache) { c.purge(all) },
		"from the log": func(c *Cache) {
			c.locked(func() { c.catchUp([]loggedPurge{{logID: "1-0"}, {"2-0", all}}) })
		},
		"after a gap in the log": func(c *Cache) { c.locked(func() { c.catchUp([]loggedPurge{{logID: "2-0"}}) }) },
	} {
		t.Run(name, func(t *testing.T) {
			c := New(spacious, nil, failOnError(t))
			storeCrowd(t, c, manyURLs)
			c.fleet = &fleet{purgeLog: purgeLog{logged: []loggedPurge{{logID: "1-0"}}}}
			inSlices(t, func() { apply(c) }, func() (left int) {
				c.locked(func() {
					left = c.store.entries
					if left < crowd && c.survivedPurges(&resource{location: location{"shop", "/p/0"}}, new(entry), "1-0") {
						t.Errorf("with %d entries left, an old copy would be adopted", left)
					}
					if left > 0 && (c.fleet.lastID() != "1-0" || len(c.fleet.outbox) > 0) {
						t.Errorf("with %d entries left, the purge counts as applied", left)
					}
				})
				return left
			})
		})
	}
}

// queueCrowd returns the leader of a fetch, and the waits of those behind it.
func queueCrowd(t *testing.T, c *Cache) (leader *visit, waits []Wait) {
	result, _, _ := c.TryLookup(get(), &lasting)
	for range crowd {
		_, wait, err := c.TryLookup(get(), &lasting)
		rig.Must(t, err)
		waits = append(waits, wait)
	}
	return &visit{Result: result}, waits
}

func TestACrowdIsSignalledOutsideTheLock(t *testing.T) {
	c := spaciousCache(t)
	leader, waits := queueCrowd(t, c)
	c.locked(func() {
		c.finish(leader.Fill.flight, func(*waiter) decision { return decision{err: ErrOriginBusy} })
		if signalled := crowd - len(c.unsignalled); signalled != loop.SliceSteps {
			t.Errorf("%d waiters were signalled under the lock", signalled)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, wait := range waits {
		if _, err := wait(ctx); err != ErrOriginBusy || ctx.Err() != nil { //nolint:errorlint // It is the very error.
			t.Fatalf("a waiter got %v, and its context %v", err, ctx.Err())
		}
	}
}

// A response that cannot be shared sends a crowd into the route's queue, and the next one answers them all.
func TestACrowdPassesAndLeavesTheQueueInSlices(t *testing.T) {
	c := spaciousCache(t)
	leader, waits := queueCrowd(t, c)
	queued := func() (n int) {
		c.locked(func() { n = c.limiters[""].queue.Len() })
		return n
	}
	inSlices(t, func() { leader.answer(200, "mine", "Cache-Control: no-store") }, func() int { return crowd - lasting.MaxFills - queued() })

	first, _ := waits[0](t.Context())
	second, _ := waits[1](t.Context())
	defer second.Fill.Close()
	f := first.Fill
	c.locked(func() { // as if it had been a leader's response
		e, _, _ := newEntry(time.Now(), time.Now(), f.lookup, 200, nil, 1)
		e.id = f.id
		c.store.put(f.resource, f.id, &item{entry: e})
	})
	inSlices(t, func() { f.Close() }, queued)
	for _, wait := range waits[2:] {
		if result, err := wait(t.Context()); result.Outcome != Hit {
			t.Fatalf("a waiter got %q and %v", result.Outcome, err)
		}
	}
}

// panickingRedis panics at each claim while it is armed.
type panickingRedis struct{ armed *atomic.Bool }

func (panickingRedis) DialHook(next redis.DialHook) redis.DialHook { return next }
func (panickingRedis) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (p panickingRedis) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if p.armed.Load() && strings.Contains(cmd.String(), ":copy:") {
			panic("broken")
		}
		return next(ctx, cmd)
	}
}

func TestAClaimThatPanicsAnswersItsWaitersAndFreesItsURL(t *testing.T) {
	t.Parallel()
	var armed atomic.Bool
	client := rig.StartRedis(t).Dial()
	client.AddHook(panickingRedis{&armed})
	c := New(roomy, &Fleet{Redis: client, Prefix: "test", Timeout: 10 * time.Second}, slog.New(slog.DiscardHandler))
	defer c.Close()
	armed.Store(true)
	if _, err := c.Lookup(t.Context(), get(), &patient); err == nil || err.Error() != "panic: broken" {
		t.Errorf("the waiter got %v", err)
	}
	armed.Store(false)
	wantOutcome(t, c, "/", Miss)
	wantOutcome(t, c, "/", Hit)
}

func TestACopyThatAPurgeHasYetToReachIsNotRevalidated(t *testing.T) {
	for tag, wantConditional := range map[string]bool{"other": true, "sale": false} {
		play(t, Policy{TTL: time.Second, StaleIfError: time.Hour}, func(s *scene) {
			s.visit(get()).answer(200, "old", `ETag: "a"`, "Cache-Tag: sale")
			time.Sleep(2 * time.Second)
			s.cache.locked(func() { s.cache.sweeps[&purge{Kind: byTag, Text: []byte(tag)}] = struct{}{} })
			v := s.visit(get())
			if v.outcome(); v.Edits.Set.Has("if-none-match") != wantConditional {
				t.Errorf("amid a purge of %q, the fetch has the edits %v", tag, v.Edits)
			}
			v.answer(200, "new")
		})
	}
}
