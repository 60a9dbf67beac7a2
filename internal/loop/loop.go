// Package loop holds the two steps that background loops have in common: to
// sleep between rounds, and to be woken for one.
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

// Wake signals the goroutine that reads a channel with room for one. It never
// waits, since a signal that is already there serves for this one too.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
