package scaling

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"seawall/internal/loop"
)

// A Source counts a workload's ready pods.
type Source interface {
	// subject names what is watched. Readings of one subject can stand in for each other.
	subject() string
	// watch reports values, or failures to get one, until ctx ends. With a failure, the value
	// is the least that the true one can be, or 0.
	watch(ctx context.Context, log *slog.Logger, report func(float64, error))
}

// A reading is the last good value of something that is watched, and what has
// gone wrong since, if anything.
type reading struct {
	Value   float64   `json:"value"`
	At      time.Time `json:"at,omitzero"` // zero if there has never been a value
	Problem string    `json:"problem,omitzero"`
	// AtLeast is what an incomplete answer shows of the value, while there is a Problem.
	AtLeast float64 `json:"at_least,omitzero"`
	// Of names what is watched. A reload may change that, and not on every replica at once.
	Of string `json:"of,omitzero"`
}

func (r reading) known() bool { return !r.At.IsZero() }
func (r reading) good() bool  { return r.known() && r.Problem == "" }

// whyNotGood explains a reading that is not good.
func (r reading) whyNotGood() string { return cmp.Or(r.Problem, "no answer yet") }

// withProblem returns the reading, marked as out of date because of a problem.
func (r reading) withProblem(problem string) reading {
	r.Problem = problem
	return r
}

// better returns other if it is of the same thing and more trustworthy, or else r.
func (r reading) better(other reading) reading {
	if other.Of != r.Of {
		return r
	}
	if other.good() && !r.good() || other.good() == r.good() && other.At.After(r.At) {
		return other
	}
	return r
}

// sensors are this replica's own readings of the pods and the guards, under one
// set of rules.
type sensors struct {
	cancel       context.CancelFunc
	running      sync.WaitGroup
	firstReports []chan struct{} // each is closed by a new sensor's first report

	mu       sync.Mutex
	readings map[string]reading // by the guard's name, or podsName
}

// podsName is a name that no guard has.
const podsName = ""

// startSensors starts to watch the pods and each guard. It keeps an earlier reading if the new
// sensor watches the same subject.
func startSensors(rules *Rules, earlier map[string]reading, log *slog.Logger, changed func()) *sensors {
	sources := map[string]Source{}
	if rules.Ready != nil {
		sources[podsName] = rules.Ready
	}
	for _, g := range rules.Guards {
		sources[g.Name] = &g
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &sensors{cancel: cancel, readings: map[string]reading{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, source := range sources {
		first := make(chan struct{})
		s.readings[name] = earlier[name]
		if earlier[name].Of != source.subject() {
			s.readings[name] = reading{Of: source.subject()}
			s.firstReports = append(s.firstReports, first)
		}
		reported := sync.OnceFunc(func() { close(first) })
		report := func(value float64, err error) {
			if ctx.Err() == nil && s.note(name, value, err, log) {
				changed()
			}
			reported()
		}
		watch := func() {
			// After a panic, the last reading must not pass for a current one.
			if err := loop.Try(log, func() { source.watch(ctx, log, report) }); err != nil {
				report(0, err)
			}
		}
		s.running.Go(func() { loop.Run(ctx, log, func(ctx context.Context) { every(ctx, time.Second, watch) }) })
	}
	return s
}

// note stores a report, and says whether it differs from the last.
func (s *sensors) note(name string, value float64, err error, log *slog.Logger) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.readings[name]
	now := reading{Value: value, At: time.Now(), Of: was.Of}
	if err != nil {
		now = was.withProblem(err.Error())
		now.AtLeast = value
	}
	s.readings[name] = now
	switch failing := err != nil; {
	case failing == (was.Problem != ""):
	case failing && name == podsName:
		log.Warn("cannot see the pods; the last count stands", "error", err)
	case failing:
		log.Warn("a guard cannot be read, and is not taken for healthy", "guard", name, "error", err)
	case name == podsName:
		log.Info("the pods can be seen again")
	default:
		log.Info("a guard can be read again", "guard", name)
	}
	return now.Value != was.Value || now.AtLeast != was.AtLeast || now.good() != was.good()
}

func (s *sensors) read() (pods reading, guards map[string]reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	guards = maps.Clone(s.readings)
	delete(guards, podsName)
	return s.readings[podsName], guards
}

func (s *sensors) awaitFirst(timeout time.Duration) {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for _, first := range s.firstReports {
		select {
		case <-first:
		case <-timer.C:
			return
		}
	}
}

// stop returns the last readings.
func (s *sensors) stop() map[string]reading {
	s.cancel()
	s.running.Wait()
	return s.readings
}

// every calls do at once, and then at each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}
