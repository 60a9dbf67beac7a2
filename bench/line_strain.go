package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/loop"
)

// joinSilently gives each silent visitor a place, as fast as the machine can.
func (s *sale) joinSilently(callers []caller) {
	var (
		taken atomic.Int64
		wg    sync.WaitGroup
	)
	for _, call := range callers {
		wg.Go(func() {
			for n := taken.Add(1); n <= int64(s.silent); n = taken.Add(1) {
				v := visitor{number: int64(len(s.visitors)) + n} // which gives it an address of its own
				for body := []byte(nil); !strings.Contains(string(body), `"early"`); {
					var err error
					if body, err = v.send(call, "POST", pollPath, v.ticket, http.StatusOK); err != nil {
						s.fail(err)
						return
					}
				}
			}
		})
	}
	wg.Wait()
}

// strain measures what may go wrong only in a very long line: the CPU for its polls, and the time for which a script holds Redis.
func (s *sale) strain(call caller) {
	client := s.store.client()
	defer client.Close()
	s.row("longest script to join, shuffle and sell, ms", "%s", s.longestScript(client))

	s.steer("pause")
	i := slices.IndexFunc(s.visitors, func(v visitor) bool { return v.rank > int64(s.silent/2) })
	if i < 0 {
		s.fail(fmt.Errorf("nobody is in the back half of %d", s.silent))
		return
	}
	waiter := &s.visitors[i]
	s.pollModule(waiter)

	// The places are only set aside, so that the reset has them to remove.
	const places, aside = "seawall:v1:room:{sale}:places", "aside"
	before := s.ahead(call, waiter)
	_, err := client.TxPipelined(s.ctx, func(p redis.Pipeliner) error {
		p.Rename(s.ctx, places, aside)
		p.Unlink(s.ctx, client.Keys(s.ctx, "seawall:*").Val()...)
		return nil
	})
	s.must(0, err)
	loop.Sleep(s.ctx, 20*time.Second)
	s.row("rebuild: ahead of a waiter, before and after", "%d, %d", before, s.ahead(call, waiter))
	s.row("rebuild: longest script, ms", "%s", s.longestScript(client))

	s.must(0, client.Rename(s.ctx, aside, places).Err())
	s.steer("reset", "--yes")
	s.await(func() bool { return s.must(s.store.info(s.ctx, "Memory", "used_memory")) < 64*mib })
	s.row("reset: longest script, ms", "%s", s.longestScript(client))
}

func (s *sale) ahead(call caller, v *visitor) int64 {
	var answer struct{ Ahead int64 }
	body, err := v.send(call, "POST", pollPath, v.ticket, http.StatusOK)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	s.must(0, err)
	return answer.Ahead
}

// pollModule adds a module to the fleet, and measures its whole CPU for a poll.
func (s *sale) pollModule(waiter *visitor) {
	module, err := s.module(s.ctx, s.store.config()+fmt.Sprintf(lineConfig, lineCapacity, lineSession, ""), 1)
	if err != nil {
		s.fail(err)
		return
	}
	loop.Sleep(s.ctx, 2*time.Second)
	used := meter(module.envoy)
	polls, err := load{
		address: module.address, connections: s.connections, duration: 10 * time.Second, status: http.StatusOK,
		request: always(request("POST", pollPath, "Content-Length: 0", "Cookie: "+waiter.ticket)),
	}.run(s.ctx)
	s.must(0, err)
	cpu, err := used()
	each := s.must(cpu.Seconds(), err) / float64(len(polls))
	s.row("module: µs a poll, cores for all polls", "%.0f, %.1f", each*1e6, each*s.pollsAsked())
}

// longestScript reads and empties the slow log. Its times include those in which Redis had no core.
func (s *sale) longestScript(client *redis.Client) string {
	entries, err := client.SlowLogGet(s.ctx, -1).Result()
	s.must(0, err)
	s.must(0, client.SlowLogReset(s.ctx).Err())
	longest := time.Duration(0)
	for _, e := range entries {
		longest = max(longest, e.Duration)
	}
	if longest == 0 {
		return "under 2"
	}
	return fmt.Sprintf("%.0f", longest.Seconds()*1000)
}
