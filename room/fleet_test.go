package room

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"seawall/internal/test/rig"
	"seawall/room/internal/linestate"
)

// A store is a store with the faults that a test can stage.
type store struct {
	mu      sync.Mutex
	backend linestate.Store
	redis   *rig.Redis // nil for a store in memory
	flush   func()
	down    atomic.Bool
	mute    atomic.Bool // batches are applied, and their replies lost
	batches atomic.Int64
	ops     atomic.Int64
	// outside runs a function outside the test's bubble, whose clock stands
	// still meanwhile. Real Redis then keeps the simulated time.
	outside func(func())
}

func (s *store) Apply(_ context.Context, b *linestate.Batch) (result *linestate.Result, err error) {
	if s.down.Load() {
		return nil, errors.New("down")
	}
	s.batches.Add(1)
	s.ops.Add(int64(len(b.Ops)))
	s.mu.Lock()
	defer s.mu.Unlock()
	b.Now = time.Now().UnixMilli()
	s.outside(func() { result, err = s.backend.Apply(context.Background(), b) })
	if s.mute.Load() {
		return nil, errors.New("no reply")
	}
	return result, err
}

func (s *store) lose() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outside(s.flush)
}

// A fleet is two replicas of one line, on the fake clock of synctest.
type fleet struct {
	*testing.T
	*store
	rules     Rules
	lines     []*Line
	replacing sync.Mutex // guards lines while a crowd is polling
	verifier  *Verifier
	turn      atomic.Int64
	// tolerated is part of a logged error that the test has caused.
	tolerated string
}

// onBothStores runs a script against memory, and against real Redis.
func onBothStores(t *testing.T, rules Rules, script func(*fleet)) {
	t.Helper()
	t.Run("memory", func(t *testing.T) {
		s := &store{backend: new(linestate.Memory), outside: func(f func()) { f() }}
		s.flush = func() { s.backend = new(linestate.Memory) }
		play(t, s, rules, script)
	})
	t.Run("redis", func(t *testing.T) { onRedis(t, rules, script) })
}

func onRedis(t *testing.T, rules Rules, script func(*fleet)) {
	server := rig.StartRedis(t).Servers[0]
	work, done := make(chan func()), make(chan struct{})
	defer close(work)
	go func() {
		for f := range work {
			f()
			done <- struct{}{}
		}
	}()
	play(t, &store{
		backend: linestate.NewRedis(server, "test", "sale"),
		redis:   server,
		flush:   func() { server.FlushAll(context.Background()); server.ScriptFlush(context.Background()) },
		outside: func(f func()) { work <- f; <-done },
	}, rules, script)
}

// opening is where synctest's clock starts, and an hour on.
var opening = time.Date(2000, 1, 1, 1, 0, 0, 0, time.UTC)

func play(t *testing.T, s *store, rules Rules, script func(*fleet)) {
	rules.Keys = newKeys(t, "HS256")
	if rules.Session == 0 {
		rules.Session = 10 * time.Minute
	}
	if rules.MaxWaiting == 0 {
		rules.MaxWaiting = 1e6
	}
	rules.CallWindow = 3 * time.Minute
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{T: t, store: s, rules: rules, verifier: NewVerifier()}
		f.lines = []*Line{f.newReplica(), f.newReplica()}
		f.after(time.Second)
		script(f)
	})
}

// logErrors fails a test on a script's error, which a line takes for an outage.
type logErrors struct {
	slog.Handler
	f *fleet
}

func (h logErrors) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }
func (h logErrors) WithAttrs([]slog.Attr) slog.Handler               { return h }

func (h logErrors) Handle(_ context.Context, r slog.Record) error {
	var text string
	r.Attrs(func(a slog.Attr) bool {
		text += a.Value.String()
		return true
	})
	if text != "down" && text != "no reply" && (h.f.tolerated == "" || !strings.Contains(text, h.f.tolerated)) {
		h.f.Error(r.Message, text)
	}
	return nil
}

func (f *fleet) newReplica() *Line {
	return f.replicaOn(f.store)
}

func (f *fleet) replicaOn(backend linestate.Store) *Line {
	line, err := newLine(LineOptions{
		Name: "sale", Syncer: NewSyncer(nil, ""), Rules: f.rules, Log: slog.New(logErrors{slog.DiscardHandler, f}), Starting: len(f.lines) > 0,
	}, backend)
	rig.Must(f.T, err)
	f.Cleanup(line.Close)
	return line
}

// next returns each replica in turn.
func (f *fleet) next() *Line {
	f.replacing.Lock()
	defer f.replacing.Unlock()
	return f.lines[f.turn.Add(1)%int64(len(f.lines))]
}

func (f *fleet) after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fleet) steer(change func(*Settings)) {
	f.Helper()
	rig.Must(f.T, f.next().Steer(f.Context(), change))
	f.after(time.Second)
}

// A visitor keeps its newest ticket and token.
type visitor struct {
	f             *fleet
	account       string
	ticket, token string
	intent        Intent
	address       netip.Addr
	code, proof   string
	Answer
	err error
}

func (v *visitor) poll() *visitor {
	v.Answer, v.err = v.f.next().Poll(v.f.Context(), Visit{
		Tickets: []string{v.ticket}, Intent: v.intent, Account: v.account, Network: v.address, Code: v.code, Proof: v.proof,
		Allow: func(string, bool) bool { return true }, MayGuess: func() bool { return true },
	})
	if v.Ticket != "" {
		v.ticket = v.Ticket
	}
	if v.Token != "" {
		v.token = v.Token
	}
	return v
}

// is polls, and ends the test unless the answer has this state.
func (v *visitor) is(want State) *visitor {
	v.f.Helper()
	if v.poll(); v.State != want {
		v.f.Fatalf("the state is %q (error: %v), want %q; the line is %+v", v.State, v.err, want, v.f.lines[0].view.Load().State)
	}
	return v
}

// enters polls as told until the visitor is admitted, and returns how long that took.
func (v *visitor) enters() time.Duration {
	v.f.Helper()
	began := time.Now()
	for v.poll().State != Admitted {
		if v.State == Lapsed || v.err != nil || time.Since(began) > time.Hour {
			v.f.Fatalf("never admitted: %+v, %v", v.Answer, v.err)
		}
		time.Sleep(v.Sleep)
	}
	return time.Since(began)
}

func (v *visitor) admission(line *Line) (Admission, error) {
	return v.f.verifier.Verify(line.Now(), v.token, []Signer{{Keys: v.f.rules.Keys, Audience: "sale", Own: true}})
}

// use makes a request with the token, and keeps a renewed one.
func (v *visitor) use() error {
	line := v.f.next()
	a, err := v.admission(line)
	if err != nil {
		return err
	}
	renewed, err := line.Use(a)
	if renewed != "" {
		v.token = renewed
	}
	return err
}

// uses ends the test unless every replica answers the token in this way.
func (v *visitor) uses(want error) {
	v.f.Helper()
	for range v.f.lines {
		if err := v.use(); !errors.Is(err, want) {
			v.f.Fatalf("using the token gives %v, want %v", err, want)
		}
	}
}

func (v *visitor) leave() {
	line := v.f.next()
	if a, err := v.admission(line); err == nil {
		line.Leave(a)
	}
}

func (f *fleet) arrive() *visitor {
	f.Helper()
	v := &visitor{f: f}
	if f.rules.RequireLogin {
		v.account = rand.Text()
	}
	return v.is(New)
}

// join brings n visitors, one after another, who must each get this state.
func (f *fleet) join(n int, want State) []*visitor {
	f.Helper()
	visitors := make([]*visitor, n)
	for i := range visitors {
		visitors[i] = f.arrive().is(want)
	}
	return visitors
}

func leave(visitors ...*visitor) {
	for _, v := range visitors {
		v.leave()
	}
	visitors[0].f.after(time.Second)
}

// admitted has each visitor poll once, the last first, and counts those let in.
func admitted(visitors []*visitor) (n int) {
	for i := range visitors {
		if visitors[len(visitors)-1-i].poll().State == Admitted {
			n++
		}
	}
	return n
}

// at makes the requests of a function go to one replica.
func (f *fleet) at(line *Line, requests func()) {
	all := f.lines
	f.lines = []*Line{line}
	requests()
	f.lines = all
}
