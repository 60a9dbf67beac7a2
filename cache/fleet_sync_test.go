package cache

import (
	"context"
	"testing"
	"time"

	"seawall/internal/loop"
)

// A sync with a frozen Redis outlasts the interval, so another is always due when it ends.
// A select would choose between that sync and the close by chance, hence the many runs.
func TestClosedCacheBeginsNoSync(t *testing.T) {
	closed, cancel := context.WithCancel(t.Context())
	cancel()
	c := New(Options{}, nil, failOnError(t))
	c.fleet = &fleet{timeout: time.Second, syncNow: make(chan struct{}, 1), syncing: make(chan struct{}, 1)}
	loop.Wake(c.fleet.syncNow)
	for range 100 {
		c.keepInSync(closed)
	}
	if len(c.fleet.syncNow) == 0 {
		t.Error("the sync that was due was begun after the close")
	}
}
