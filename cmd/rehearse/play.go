package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"seawall/internal/loop"
)

// play runs the scenario until its last answer, or until ctx ends.
//
// It does not use vegeta's Attacker, which times a request from when a worker took it, and
// drops the requests that are still unsent at the end. Both hide a stall once the attacker has
// fallen behind.
func play(ctx context.Context, o *options, t *target, transport http.RoundTripper, progress io.Writer) *result {
	s := newSender(o, transport)
	plan, start := o.scenario.plan(o), time.Now()
	rec := newRecorder(start, stepFor(o), o.timeout)

	arrive := func(_ uint64, due time.Time) { rec.request(s.sendExpecting(ctx, due, t.request(), t.expected)) }
	seats := new(seatCount)
	if o.scenario.queues {
		arrive = func(n uint64, due time.Time) {
			v := visitor{
				sender: s, recorder: rec, target: t, room: o.room, deadline: start.Add(o.duration),
				habit: o.habits.of(n), code: o.defences.codeOf(n), seats: seats,
			}
			if o.scenario.scripted {
				v.visit(from(ctx, visitorAddress(n)), due)
			} else {
				v.visit(ctx, due)
			}
		}
	}
	var scripted *scriptResult
	var scripting sync.WaitGroup
	visiting, endVisits := context.WithCancel(ctx)
	defer endVisits()
	if o.scenario.scripted {
		scripting.Go(func() {
			scripted = (&script{sender: newSender(o, transport), target: t, room: o.room, seats: seats}).run(visiting, o.scriptAddresses)
		})
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		var arrivals sync.WaitGroup
		var arrived uint64
		for due := range plan.times(start) {
			if !sleepUntil(ctx, due) {
				break
			}
			n := arrived
			arrived++
			arrivals.Go(func() { arrive(n, due) })
		}
		arrivals.Wait()
	}()
	cpu := showProgress(done, func() {
		fmt.Fprintf(progress, "%5.0fs  %s, %d in flight\n", time.Since(start).Seconds(), rec.progress(plan.arrivals()), s.inFlight())
	})

	endVisits()
	scripting.Wait()

	r := rec.result(cpu)
	r.Script = scripted
	r.Scenario, r.Load, r.Planned = o.scenario.name, o.scenario.describe(o), plan.arrivals()
	r.Target = targetResult{Method: t.method, URL: t.String(), Headers: t.headerNames(), Local: o.url == ""}
	r.Interrupted = ctx.Err() != nil
	return r
}

// showProgress calls show each second until done is closed. It returns the share of
// its processors that the harness used in the busiest of those seconds.
func showProgress(done <-chan struct{}, show func()) (cpu float64) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	last := readCPU()
	for {
		select {
		case <-done:
			return cpu
		case <-ticker.C:
			now := readCPU()
			cpu, last = max(cpu, now.shareSince(last)), now
			show()
		}
	}
}

// sleepUntil reports whether the time came before ctx ended.
func sleepUntil(ctx context.Context, t time.Time) bool {
	if wait := time.Until(t); wait > 0 {
		loop.Sleep(ctx, wait)
	}
	return ctx.Err() == nil
}
