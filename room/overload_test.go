package room

import (
	"testing"
	"time"
)

func TestOnlyThoseFarFromTheirCallPollLessOften(t *testing.T) {
	const minute = time.Minute
	for name, c := range map[string]struct {
		Answer
		window, want time.Duration
	}{
		"far back":            {Answer{State: Waiting, Ahead: new(int64(1e6)), Sleep: minute, Wait: time.Hour}, 3 * minute, 3 * minute},
		"a short call window": {Answer{State: Waiting, Ahead: new(int64(1e6)), Sleep: minute}, 30 * time.Second, 80 * time.Second},
		"a fast line":         {Answer{State: Waiting, Ahead: new(int64(24000)), Sleep: minute, Wait: 3 * minute}, 3 * minute, 90 * time.Second},
		"near the front":      {Answer{State: Waiting, Ahead: new(int64(399)), Sleep: time.Second}, 3 * minute, time.Second},
		"without a place":     {Answer{State: Waiting, NoPlace: true, Sleep: time.Second}, 3 * minute, time.Second},
		"long before opening": {Answer{State: Early, OpensIn: time.Hour, Sleep: 5 * time.Second}, 3 * minute, 20 * time.Second},
		"just before opening": {Answer{State: Early, OpensIn: time.Second, Sleep: minute}, 3 * minute, minute},
	} {
		if got := c.longerSleep(c.window); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestACallCountsUntilItLapses(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		inside, first := f.join(1, Admitted)[0], f.join(1, Waiting)[0]
		want := func(called bool) {
			f.Helper()
			if f.next().HasCalled([]string{first.ticket}) != called || f.next().HasCalled([]string{first.ticket + "A"}) {
				f.Errorf("want only the true ticket's call to be %v", called)
			}
		}
		want(false)
		inside.leave()
		f.after(2 * time.Second)
		want(true)
		f.after(5 * time.Minute)
		want(false)
	})
}
