// Package scaling closes the loop with an autoscaler. It works out how many pods
// a workload needs before any pod has seen the load, and lets rooms and held
// requests go only as fast as those pods become ready.
package scaling

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/loop"
)

const (
	// roundEvery is how often a replica reports, and reads the others' reports.
	roundEvery = 500 * time.Millisecond
	// silentAfter is the age at which a report shows that its replica has gone.
	silentAfter = 2 * time.Second
	// activityWindow is how long a request counts as activity, and a report is kept.
	activityWindow = time.Minute
	// startTimeout bounds the wait for the first readings.
	startTimeout = 1500 * time.Millisecond
)

// Options configure a Workload. Name and Log are required.
type Options struct {
	Name  string
	Rules Rules
	Log   *slog.Logger

	// Redis is where replicas meet, under keys that begin with Prefix. Without
	// it, this replica is the whole fleet.
	Redis  redis.Scripter
	Prefix string
	// StateFile is where a replica without Redis keeps what its guards have decided, so that
	// a restart does not lift a stop. It is written only while there are guards.
	StateFile string
}

// Rules are a workload's settings from the configuration file.
type Rules struct {
	// Ready counts the pods. Without it, rooms are not bounded and nothing is held.
	Ready Source
	// What one pod can take. Zero leaves that kind of demand out.
	VisitorsPerPod int64
	RatePerPod     float64
	// Activation is the number of visitors and recent requests that must be
	// exceeded for the workload to need any pod, while nobody waits for one.
	Activation int64
	// Edge says that the pods are the proxy's own. They carry every visitor in
	// line, and bound no room.
	Edge  bool
	Rooms []Room
	// Backlogs each return how many buffered writes wait for the pods. They must not block.
	Backlogs []func() int64

	Hold    time.Duration
	MaxHeld int
	// Settle is how long the proxy is given to learn of a first pod, if it cannot
	// be asked.
	Settle time.Duration

	// SpareWrites says that the proxy would cut a followed request if this process died. A small
	// write is then not followed, since its sender could not tell whether it had taken effect.
	SpareWrites bool

	Guards []Guard
	// Recovery is how long admission takes to climb from none to all.
	Recovery time.Duration

	Schedule []Event
	// Opening applies around the opening of each room. Its At is not read, and
	// without Pods it asks for enough to fill the room.
	Opening Event
}

// An Event asks for Pods from Lead before At until For after it.
type Event struct {
	At        time.Time
	Lead, For time.Duration
	Pods      int64
}

func (e Event) covers(at, now time.Time) bool {
	return !at.IsZero() && !now.Before(at.Add(-e.Lead)) && now.Before(at.Add(e.For))
}

// A Room is a line whose visitors the workload serves.
type Room interface {
	Name() string
	Demand() Demand
	// Supply bounds the room to this many seats, and then to a share of its
	// seats and its rate.
	Supply(seats int64, share float64)
}

// A Demand is a room's state, for the whole fleet.
type Demand struct {
	Inside, Waiting int64
	Capacity        int64 // the room's own; 0 for no bound
	OpensAt         time.Time
	// Shut says that the room would admit nobody now, however many seats it had.
	Shut bool
	// Read is when the state was read, or zero if it never was. Partial says that
	// some of it may be missing.
	Read    time.Time
	Partial bool
}

// A Workload is one replica's part in scaling a set of pods.
type Workload struct {
	name    string
	replica string
	log     *slog.Logger
	store   *reportStore // nil without Redis
	file    *stateFile   // nil with Redis

	rules      atomic.Pointer[setup]
	requests   atomic.Int64
	view       atomic.Pointer[view]
	hold       holdQueue
	flights    flights
	updating   sync.Mutex // orders the counts that the hold queue is given, and guards updatedFor
	updatedFor string     // the subject of the last of those
	changed    signal
	wake       chan struct{}

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// A setup is a set of rules with the sensors that were started for it, so that no
// reading is judged by rules that are meant for another.
type setup struct {
	Rules
	sensors *sensors
}

// New starts a workload, which must be closed. It waits a moment for the first
// readings, and starts without them if it must.
func New(opts Options) *Workload {
	w := &Workload{name: opts.Name, replica: rand.Text(), log: opts.Log.With("workload", opts.Name), wake: make(chan struct{}, 1)}
	if opts.Redis != nil {
		w.store = newReportStore(opts.Redis, opts.Prefix, opts.Name)
	} else {
		w.file = newStateFile(opts.StateFile, w.log)
	}
	w.hold.init()
	w.Configure(opts.Rules)

	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	r := newReconciler(w)
	if w.file != nil {
		r.resumeFromFile()
	}
	r.round(false)
	w.stopped.Go(loop.Guard(w.log, func() {
		loop.Run(ctx, w.log, r.run)
		r.leave()
	}))
	w.stopped.Go(func() { loop.Run(ctx, w.log, w.release) })
	return w
}

// Configure puts new rules in force. The old readings stay until new ones replace them. Like
// New, it waits a moment for the first reading of each new Service or query. It must not be
// called concurrently with itself or Close.
func (w *Workload) Configure(rules Rules) {
	var earlier map[string]reading
	if old := w.rules.Load(); old != nil {
		earlier = old.sensors.stop()
	}
	sensors := startSensors(&rules, earlier, w.log, w.onReading)
	sensors.awaitFirst(startTimeout)
	w.rules.Store(&setup{rules, sensors})
	w.onReading()
}

// SetRooms is Configure for rules that differ only in their rooms. It does not wait.
func (w *Workload) SetRooms(rooms []Room) {
	next := *w.rules.Load()
	next.Rooms = rooms
	w.rules.Store(&next)
	loop.Wake(w.wake)
}

// onReading acts on a new reading. It updates the hold queue at once, so that held requests
// need not wait for a round with Redis.
func (w *Workload) onReading() {
	w.updateHoldQueue(reading{})
	loop.Wake(w.wake)
}

// updateHoldQueue gives the hold queue this replica's count of the pods, or else the fallback.
// It reads the count again under a lock. Otherwise a round that had waited for Redis could
// overwrite a newer count, which no sensor would report again.
func (w *Workload) updateHoldQueue(fallback reading) {
	w.updating.Lock()
	defer w.updating.Unlock()
	rules := w.rules.Load()
	if rules == nil {
		return
	}
	pods, _ := rules.sensors.read()
	if !pods.good() && fallback.known() && fallback.Of == pods.Of {
		pods = fallback
	} else if !pods.good() && w.updatedFor == pods.Of {
		return // the last count stands
	}
	w.updatedFor = pods.Of
	if pods.known() {
		w.hold.setPods(int64(pods.Value))
	} else {
		w.hold.setPods(podsUnknown)
	}
}

// Count notes one request that is bound for the pods.
func (w *Workload) Count() { w.requests.Add(1) }

// Changed returns a channel that is closed when the Status may next have changed.
func (w *Workload) Changed() <-chan struct{} { return w.changed.next() }

// Stop refuses the requests that are held, and those that would be.
func (w *Workload) Stop() {
	w.hold.stop()
	w.flights.stop()
}

// Close ends all background work. The replica's last report stays behind, so
// that its going does not look like a drop in load. It waits for Redis or the disk for at most
// two seconds.
func (w *Workload) Close() {
	w.Stop()
	w.rules.Load().sensors.stop()
	w.stop()
	w.stopped.Wait()
	w.changed.send()
}

// A signal wakes any number of listeners.
type signal struct {
	mu sync.Mutex
	c  chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.c == nil {
		s.c = make(chan struct{})
	}
	return s.c
}

func (s *signal) send() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.c != nil {
		close(s.c)
		s.c = nil
	}
}
