package scaling

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"
)

// A reading is the last good value of something that is watched, and what has
// gone wrong since, if anything.
type reading struct {
	Value   float64   `json:"value"`
	At      time.Time `json:"at,omitzero"` // zero if there has never been a value
	Problem string    `json:"problem,omitzero"`
}

func (r reading) known() bool { return !r.At.IsZero() }
func (r reading) good() bool  { return r.known() && r.Problem == "" }

// better returns the more trustworthy of two readings.
func (r reading) better(other reading) reading {
	if other.good() && !r.good() || other.good() == r.good() && other.At.After(r.At) {
		return other
	}
	return r
}

// A sensor reports values, or failures to get one, until ctx ends.
type sensor func(ctx context.Context, report func(float64, error))

// senses are this replica's own readings of the pods and the guards.
type senses struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
	firsts  []chan struct{} // each is closed by a sensor's first report

	mu       sync.Mutex
	readings map[string]reading // by the guard's name, or podsName
}

// podsName is a name that no guard has.
const podsName = ""

func (s *senses) restart(rules *Rules, log *slog.Logger, changed func()) {
	s.stop()
	sensors := map[string]sensor{}
	if rules.Ready != nil {
		sensors[podsName] = rules.Ready.watch
	}
	for _, g := range rules.Guards {
		sensors[g.Name] = g.watch
	}
	s.mu.Lock()
	kept := map[string]reading{}
	for name := range sensors {
		kept[name] = s.readings[name]
	}
	s.readings = kept
	s.mu.Unlock()

	ctx, cancel := context.WithCancel(context.Background())
	s.cancel, s.firsts = cancel, nil
	for name, watch := range sensors {
		first := make(chan struct{})
		s.firsts = append(s.firsts, first)
		reported := sync.OnceFunc(func() { close(first) })
		s.running.Go(func() {
			watch(ctx, func(value float64, err error) {
				if ctx.Err() == nil && s.note(name, value, err, log) {
					changed()
				}
				reported()
			})
		})
	}
}

// note stores a report, and says whether it differs from the last.
func (s *senses) note(name string, value float64, err error, log *slog.Logger) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	was, now := s.readings[name], reading{Value: value, At: time.Now()}
	if err != nil {
		now = reading{was.Value, was.At, err.Error()}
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
	return now.Value != was.Value || now.good() != was.good()
}

func (s *senses) read() (pods reading, guards map[string]reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	guards = maps.Clone(s.readings)
	delete(guards, podsName)
	return s.readings[podsName], guards
}

func (s *senses) awaitFirst(timeout time.Duration) {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for _, first := range s.firsts {
		select {
		case <-first:
		case <-timer.C:
			return
		}
	}
}

func (s *senses) stop() {
	if s.cancel != nil {
		s.cancel()
	}
	s.running.Wait()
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
