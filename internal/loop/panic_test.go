package loop

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func breaks() { panic("broken") }

func TestAPanicIsLoggedWithItsStackAndCounted(t *testing.T) {
	var logged strings.Builder
	panics := 0
	log := CountPanics(slog.New(slog.NewTextHandler(&logged, nil)), func() { panics++ }).With("room", "shop").WithGroup("work")
	log.Error("another error")
	if err := Try(log, func() {}); err != nil {
		t.Errorf("work that returned gave %v", err)
	}
	if err := Try(log, breaks); err == nil || err.Error() != "panic: broken" {
		t.Errorf("work that panicked gave %v", err)
	}
	if panics != 1 || !strings.Contains(logged.String(), "loop.breaks") {
		t.Errorf("counted %d panics, and logged %s", panics, &logged)
	}
}

func TestALoopRunsAgainAfterAPanicUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		panics := 0
		log := CountPanics(slog.New(slog.DiscardHandler), func() { panics++ })
		ctx, cancel := context.WithTimeout(t.Context(), 2*restartPause+time.Millisecond)
		defer cancel()
		Run(ctx, log, func(context.Context) { breaks() })
		if panics != 3 {
			t.Errorf("the loop ran %d times, want 3", panics)
		}
		Run(t.Context(), log, func(context.Context) {}) // One that returns has ended.
	})
}
