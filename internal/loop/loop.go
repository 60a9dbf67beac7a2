// Package loop holds what background work has in common: to sleep between rounds, to be
// woken for one, to share a lock with requests, and to survive a panic.
//
// A panic that nothing recovers ends the process, which for the module is Envoy. So every
// goroutine of a serving process starts in one of these ways, and a test checks that:
//
//	go loop.Run(ctx, log, s.watch)                // a loop, which runs again after a panic
//	wg.Go(func() { loop.Run(ctx, log, s.watch) })
//	wg.Go(loop.Guard(log, s.save))                // work that is done once
//	time.AfterFunc(d, loop.Guard(log, s.expire))
//	go loop.Guard(log, s.save)()
//
// Work that others wait for must also answer them:
//
//	if err := loop.Try(log, s.flush); err != nil {
//		s.queue.Fail(err)
//	}
//
// A handler or a library's callback defers [Catch], or its own recover and [Report]. Each logs
// the panic with its stack, and counts it if the logger comes from [CountPanics], as that
// of internal/services does. Whatever may panic under a lock must unlock with defer.
package loop

import (
	"context"
	"time"
)

// Sleep waits for d or until ctx ends, and reports whether it slept to the end.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Wake signals the goroutine that reads c, which must have a buffer of one. It never blocks:
// if a signal is already pending, that one is enough.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
