package room

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"seawall/internal/loop"
	"seawall/internal/test/rig"
)

// letLinesRest has each replica take itself for one with many rooms, and passes on news as the board would.
func (f *fleet) letLinesRest() (stop func()) {
	ctx, stop := context.WithCancel(f.Context())
	for _, l := range f.lines {
		l.syncer.count.Add(2 * alwaysAwake)
	}
	go func() {
		for loop.Sleep(ctx, syncEvery) {
			for _, from := range f.lines {
				news := from.syncer.news.take()
				for _, to := range f.lines {
					to.syncer.hear(news)
				}
			}
		}
	}()
	f.after(time.Second)
	return stop
}

func (f *fleet) rests(want bool) {
	f.Helper()
	for i, l := range f.lines {
		if l.Status().Resting != want {
			f.Fatalf("replica %d rests: %v; the line is %+v", i, !want, l.view.Load().State)
		}
	}
}

func TestARestingLineWakesForVisitorsAndOperators(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Rate: 1.0 / 30, Session: time.Minute}, func(f *fleet) {
		defer f.letLinesRest()()
		f.rests(true)
		first := f.arrive().is(Admitted)
		f.after(1500 * time.Millisecond)
		f.rests(false)
		leave(first)
		f.after(restAfter + time.Second)
		f.rests(true)

		f.after(20 * time.Second) // the rate's bucket fills during a rest
		leave(f.arrive().is(Admitted))

		f.steer(func(s *Settings) { s.Mode = Paused })
		waiter := f.arrive().is(Waiting)
		f.after(time.Hour)
		f.rests(true)
		f.steer(func(s *Settings) { s.Mode = Running })
		f.after(2 * time.Minute) // the rest has used up none of its call
		waiter.is(Admitted)
	})
}

func TestARestingLineOpensOnTime(t *testing.T) {
	onBothStores(t, Rules{Capacity: 5, OpensAt: opening.Add(1234 * time.Millisecond)}, func(f *fleet) {
		defer f.letLinesRest()()
		early := f.join(3, Early)
		f.after(time.Until(f.rules.OpensAt) - time.Second)
		f.rests(true)
		f.after(time.Second + syncEvery)
		if n := admitted(early); n != 3 {
			f.Errorf("%d of 3 are admitted at the opening", n)
		}
	})
}

func TestAnEmptyRestingLineOpensToo(t *testing.T) {
	onBothStores(t, Rules{Capacity: 5, OpensAt: opening}, func(f *fleet) {
		defer f.letLinesRest()()
		f.after(time.Until(opening) + syncEvery)
		(&visitor{f: f, intent: WalkIn}).is(New).is(Admitted)
	})
}

func TestARestingLineStillFreesItsPlaces(t *testing.T) {
	onRedis(t, Rules{Capacity: 5}, func(f *fleet) {
		defer f.letLinesRest()()
		leave(f.join(5, Admitted)...)
		f.after(10 * time.Minute)
		f.rests(true)
		var left int64
		f.outside(func() {
			left = f.redis.Exists(context.Background(), "test:v1:room:{sale}:places", "test:v1:room:{sale}:answered").Val()
		})
		if left != 0 {
			f.Errorf("%d sets are left", left)
		}
	})
}

// A replica has many rooms and a running board, on a real Redis and a real clock.
type replica struct {
	board *Board
	lines []*Line
}

func startReplica(t *testing.T, d *rig.Deployment, rules Rules, rooms int, starting bool) *replica {
	log, syncer := slog.New(slog.DiscardHandler), NewSyncer(d.Dial(), "test")
	r := &replica{board: NewBoard(syncer, "", log), lines: make([]*Line, rooms)}
	r.board.Use(true)
	go r.board.Run(t.Context())
	go func() {
		for loop.Sleep(t.Context(), 10*time.Millisecond) {
			r.board.Enforced(r.board.List())
		}
	}()
	var started sync.WaitGroup
	for i := range rooms {
		started.Go(func() {
			line, err := NewLine(LineOptions{Name: fmt.Sprint("room", i), Rules: rules, Log: log, Syncer: syncer, Starting: starting})
			rig.Must(t, err)
			r.lines[i] = line
			t.Cleanup(line.Close)
		})
	}
	started.Wait()
	return r
}

func (r *replica) awaitRest(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "every line rests", func() bool {
		return !slices.ContainsFunc(r.lines, func(l *Line) bool {
			v := l.view.Load()
			return !l.isVouchedFor(v) || l.isAsked(v)
		})
	})
}

func plainRules(t *testing.T) Rules {
	return Rules{Keys: newKeys(t, "HS256"), Capacity: 1, Session: time.Minute, CallWindow: time.Minute, MaxWaiting: 10}
}

// A slow machine sends fewer commands in a second, and so cannot fail this.
func TestAThousandIdleRoomsAreNearlyFree(t *testing.T) {
	t.Parallel()
	d := rig.StartRedis(t)
	r := startReplica(t, d, plainRules(t), 1000, false)
	r.awaitRest(t)
	commands := func() int {
		n, err := strconv.Atoi(regexp.MustCompile(`total_commands_processed:(\d+)`).FindStringSubmatch(d.Servers[0].Info(t.Context(), "stats").Val())[1])
		rig.Must(t, err)
		return n
	}
	rig.Eventually(t, "under 200 commands a second, those in scripts included", func() bool {
		before := commands()
		time.Sleep(2 * time.Second)
		return commands()-before < 400
	})

	// A visitor has a line read again, which does not make its figures old meanwhile.
	visited := slices.MinFunc(r.lines, func(a, b *Line) int { return a.view.Load().read.Compare(b.view.Load().read) })
	lastRead := visited.view.Load().read
	visited.ask()
	if !visited.Demand().Read.After(lastRead) {
		t.Error("the demand is as old as the line's last batch")
	}
}

func TestTheBoardSpeaksForRestingLines(t *testing.T) {
	t.Parallel()
	d, rules := rig.StartRedis(t), plainRules(t)
	a, b := startReplica(t, d, rules, 20, false), startReplica(t, d, rules, 20, false)
	a.awaitRest(t)
	b.awaitRest(t)

	rig.Must(t, a.lines[7].Steer(t.Context(), func(s *Settings) { s.Mode = Paused }))
	rig.Must(t, a.board.Define("made", Definition{Template: "event"}))
	rig.Eventually(t, "both replicas confirm the changes", func() bool {
		inForce, err := a.board.AwaitInForce(t.Context())
		return err == nil && inForce == InForce{Replicas: 2}
	})
	if status := b.lines[7].Status(); status.Mode != Paused || b.board.List().Rooms["made"].Template != "event" {
		t.Fatalf("the changes are said to be in force, but the other replica has %+v and %+v", status, b.board.List())
	}
	rig.Eventually(t, "a resting line knows the fleet's size", func() bool { return b.lines[3].Status().Replicas == 2 })

	// A replica that starts just after a loss learns both from those that rest.
	rig.Must(t, d.Servers[0].FlushAll(t.Context()).Err())
	c := startReplica(t, d, rules, 20, true)
	rig.Eventually(t, "the newcomer knows the list", func() bool { return c.board.List().Known })
	if rooms := c.board.List().Rooms; len(rooms) != 1 {
		t.Errorf("the newcomer takes %v for the whole list", rooms)
	}
	rig.Eventually(t, "the pause is back", func() bool { return c.lines[7].Mode() == Paused })

	b.awaitRest(t)
	d.Servers[0].Process.Signal(syscall.SIGSTOP)
	defer d.Servers[0].Process.Signal(syscall.SIGCONT)
	rig.Eventually(t, "every room shows the outage", func() bool {
		return !slices.ContainsFunc(b.lines, func(l *Line) bool { return l.Status().Reachable || !l.Demand().Partial })
	})
}

func TestADeletedRoomStaysDeletedAndIsForgottenInTime(t *testing.T) {
	t.Parallel()
	d, log := rig.StartRedis(t), slog.New(slog.DiscardHandler)
	a, late := NewBoard(NewSyncer(d.Dial(), "test"), "", log), NewBoard(NewSyncer(d.Dial(), "test"), "", log)
	refresh := func(b *Board) *List {
		list, err := b.Refresh()
		rig.Must(t, err)
		return list
	}
	refresh(a)
	for i := range 600 { // more than one page
		rig.Must(t, a.Define(fmt.Sprint("room", i), Definition{Template: "event"}))
	}
	refresh(late)
	rig.Must(t, a.Delete("room0"))
	rig.Must(t, d.Servers[0].FlushAll(t.Context()).Err())
	refresh(late) // it puts back the list that it knows, with room0
	refresh(a)
	if list := refresh(late); len(list.Rooms) != 599 || list.Deleted["room0"].IsZero() {
		t.Errorf("there are %d rooms, and these are deleted: %v", len(list.Rooms), list.Deleted)
	}
	if list := a.List(); len(list.expired(time.Now())) != 0 || len(list.without(list.expired(time.Now().Add(KeepFor+time.Hour))).Deleted) != 0 {
		t.Errorf("a deletion is not remembered for just %v", KeepFor)
	}
}
