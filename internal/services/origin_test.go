package services

import (
	"testing"
	"time"
)

func TestOriginWatch(t *testing.T) {
	var w OriginWatch
	now := time.Now()
	for _, step := range []struct {
		what          string
		after         time.Duration
		status, times int
		want          OriginHealth
	}{
		{"two errors are too few", 0, 503, 2, OriginHealth{30, 2, 2, false}},
		{"a third is enough", time.Second, 500, 1, OriginHealth{30, 3, 3, true}},
		{"a client's mistake is no error", time.Second, 404, 12, OriginHealth{30, 15, 3, true}},
		{"fewer than a fifth are errors", time.Second, 200, 1, OriginHealth{30, 16, 3, false}},
		{"the first second is counted anew", 27 * time.Second, 200, 1, OriginHealth{30, 15, 1, false}},
		{"all is forgotten", time.Minute, 0, 0, OriginHealth{Seconds: 30}},
	} {
		now = now.Add(step.after)
		for range step.times {
			w.Saw(now, step.status)
		}
		if got := w.Health(now); got != step.want {
			t.Errorf("%s: got %+v, want %+v", step.what, got, step.want)
		}
	}
}
