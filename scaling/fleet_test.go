package scaling

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
)

// A fakeStore does what reports.lua does with the reports, on synctest's clock.
type fakeStore struct{ posts sync.Map }

type post struct {
	text string
	at   time.Time
}

// A link is one replica's way to a fakeStore. While it is down, calls hang.
type link struct {
	redis.Scripter
	store *fakeStore
	down  atomic.Bool
}

func (l *link) EvalSha(ctx context.Context, _ string, _ []string, args ...any) *redis.Cmd {
	if l.down.Load() {
		<-ctx.Done()
		return redis.NewCmdResult(nil, ctx.Err())
	}
	l.store.posts.Store(args[0], post{string(args[1].([]byte)), time.Now()})
	others := []any{}
	for replica, value := range l.store.posts.Range {
		if p := value.(post); replica != args[0] && time.Since(p.at) <= activityWindow {
			others = append(others, replica, fmt.Sprint(time.Since(p.at).Milliseconds()), p.text)
		}
	}
	return redis.NewCmdResult(others, nil)
}

// join starts a replica, which ends with the test.
func (b *fakeStore) join(t *testing.T, rules Rules) (*Workload, *link) {
	l := &link{store: b}
	w := New(Options{Name: "shop", Rules: rules, Log: slog.New(slog.DiscardHandler), Redis: l})
	t.Cleanup(w.Close)
	return w, l
}

func TestSlowRoundDoesNotHideANewPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pods := make(dial, 1)
		pods <- 0
		w, link := new(fakeStore).join(t, Rules{Ready: pods, Hold: 30 * time.Second, MaxHeld: 1})
		link.down.Store(true)
		pods.set(-1)
		time.Sleep(3300 * time.Millisecond)
		pods.set(1)
		link.down.Store(false)
		time.Sleep(5 * time.Second)
		if err := w.Hold(t.Context(), nil); err != nil {
			t.Errorf("with a pod ready: %v", err)
		}
	})
}

func TestFirstReplicaBackFromAnOutageDoesNotAnswerLow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, fleet := new(fakeStore), map[*Workload]*link{}
		for range 4 {
			w, link := store.join(t, Rules{RatePerPod: 3})
			fleet[w] = link
			time.Sleep(120 * time.Millisecond)
		}
		// Each replica has 10 requests a second, so the fleet wants 14 pods.
		run := func(d time.Duration, down bool, least int64) {
			for range d / (100 * time.Millisecond) {
				for w, link := range fleet {
					link.down.Store(down)
					w.Count()
					if s := w.Status(); s.Unknown == "" && s.Pods < least {
						t.Fatalf("got %+v", s)
					}
				}
				time.Sleep(100 * time.Millisecond)
			}
		}
		run(20*time.Second, false, 0)
		run(70*time.Second, true, 14)
		run(5*time.Second, false, 14)
		for w := range fleet {
			if s := w.Status(); s.Unknown != "" || s.Partial {
				t.Errorf("after the outage: %+v", s)
			}
		}
	})
}

// A forbidden Source is another Service, which cannot be seen.
type forbidden struct{}

func (forbidden) subject() string { return "shop/other" }

func (forbidden) watch(_ context.Context, _ *slog.Logger, report func(float64, error)) {
	report(0, errors.New("forbidden"))
}

func TestPodsOfOneServiceDoNotCountForAnother(t *testing.T) {
	for _, count := range []float64{0, 40} {
		synctest.Test(t, func(t *testing.T) {
			var w *Workload
			store, room := new(fakeStore), &fakeRoom{demand: Demand{Waiting: 400}}
			rules := Rules{VisitorsPerPod: 10, Hold: time.Minute, MaxHeld: 1}
			for _, rules.Rooms = range [][]Room{nil, {room}} {
				pods := make(dial, 1)
				pods <- count
				rules.Ready = pods
				w, _ = store.join(t, rules)
			}
			rules.Ready = forbidden{}
			w.Configure(rules)
			time.Sleep(time.Second)
			room.change(func() {
				if ready := w.Status().Ready; room.seats != 0 || ready.Known || w.Cold() {
					t.Errorf("after %g pods: %d seats, cold is %t, and ready is %+v", count, room.seats, w.Cold(), ready)
				}
			})
		})
	}
}
