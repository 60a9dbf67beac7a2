// Package services owns what outlives a request: the clients of Redis and Kafka, the
// cache, the limiter, and the lines, workloads, backlogs and key sets that the file names.
//
// One Services builds them, swaps them on a reload, and closes them. The request path
// reads them through a Policy. The admin API and KEDA call Services directly.
package services

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"seawall/buffer"
	"seawall/buffer/backlog"
	"seawall/cache"
	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/internal/metrics"
	"seawall/internal/page"
	"seawall/internal/services/kafkaconn"
	"seawall/limiter"
	"seawall/room"
	"seawall/scaling"
)

// Services is one replica's running state. What it has learned, such as the level of
// each bucket, outlives a reload. Its exported fields never change.
type Services struct {
	Metrics  *metrics.Metrics
	Log      *slog.Logger // counts the panics that package loop reports to it
	Verifier *room.Verifier
	Limiter  *limiter.Limiter
	Cache    *cache.Cache
	Buffer   *buffer.Buffer // nil without Kafka
	// Writes counts the buffered writes whose answer is still to come.
	Writes atomic.Int64
	// Endings counts the forwarded requests whose response may end a session.
	Endings atomic.Int64
	// Origin counts the responses that the request path sees.
	Origin OriginWatch
	Pulse  Pulse

	backends    *backends
	meters      *backlog.Client // nil without Kafka
	syncer      *room.Syncer    // shared by every line
	board       *room.Board
	policy      atomic.Pointer[Policy]
	defining    sync.Mutex // held while a room is made or deleted
	reloading   sync.Mutex // held while the policy changes, and by Close; it guards the next two
	standby     bool       // see StartStandby
	linesClosed bool

	podChecks sync.Map // the URL of each pod check under way, by its marker
	warmedUp  atomic.Bool

	deadReadings sync.Map // a *deadReading for each topic that has been asked about

	stopped        context.Context
	stop           context.CancelFunc
	endingsAwaited chan struct{}
	background     sync.WaitGroup
}

// Start returns Services that must be closed. Like Reload, it may take a few seconds
// to reach Redis, key sets and pods.
func Start(file *config.File, m *metrics.Metrics, log *slog.Logger) (*Services, error) {
	return start(file, m, log, false)
}

func start(file *config.File, m *metrics.Metrics, log *slog.Logger, standby bool) (*Services, error) {
	log = loop.CountPanics(log, m.Panics.Inc)
	m.Log = log
	b, err := connect(file, log)
	if err != nil {
		return nil, err
	}
	s := &Services{
		Metrics: m, Log: log, backends: b, standby: standby,
		syncer:         room.NewSyncer(b.redis, redisPrefix(file)),
		Verifier:       room.NewVerifier(),
		Limiter:        newLimiter(file, b, log),
		Cache:          cache.New(CacheOptions(file), b.cacheFleet(file), log),
		Buffer:         b.buffer,
		endingsAwaited: make(chan struct{}),
	}
	s.policy.Store(&Policy{running: running{list: new(room.List)}})
	s.stopped, s.stop = context.WithCancel(context.Background())
	s.board = room.NewBoard(s.syncer, listFile(file), log)
	s.keepRunning(s.board.Run)
	if file.Kafka != nil {
		s.meters, err = backlog.NewClient(kafkaconn.Options(file.Kafka, log))
	}
	if err == nil {
		err = s.Reload(file)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if usesList(file) {
		s.board.AwaitList()
	}
	s.enforceList(nil)
	s.exportMetrics()
	page.Default().Report(page.Report{Topic: page.Unavailable}) // The first page parses the texts, for which no request should wait.

	s.keepRunning(s.keepWarm)
	s.keepRunning(s.takePulse)
	s.keepRunning(s.followList)
	s.keepRunning(s.syncer.KeepArchives)
	if file.StateDir != "" {
		s.keepRunning(func(ctx context.Context) { s.sweepArchives(ctx, inStateDir(file, "archives")) })
	}
	if b.redis != nil {
		s.keepRunning(func(ctx context.Context) { b.watchEviction(ctx, log) })
		s.keepRunning(func(ctx context.Context) { s.sweepRooms(ctx, file.Redis.Prefix) })
	}
	if b.buffer != nil {
		topics := func() []string { return s.Policy().File.Topics() }
		s.keepRunning(func(ctx context.Context) { kafkaconn.WatchTopics(ctx, file.Kafka, topics, log) })
	}
	return s, nil
}

// keepRunning starts a loop that ends at Stop, and that Close waits for.
func (s *Services) keepRunning(run func(context.Context)) {
	s.background.Go(func() { loop.Run(s.stopped, s.Log, run) })
}

// Policy returns the configuration in force.
func (s *Services) Policy() *Policy { return s.policy.Load() }

// Reload puts a file in force, or changes nothing. Its redis, kafka and state_dir must
// be those of the first file. Requests under way finish under the policy that they began with.
func (s *Services) Reload(file *config.File) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	return s.reloadLocked(file, s.Policy().lines)
}

// reloadLocked starts the file's lines anew, apart from those that are kept.
func (s *Services) reloadLocked(file *config.File, kept lines) error {
	old := s.Policy()

	// First comes what can fail. Nothing that is running has been changed yet.
	if err := s.prepareList(file); err != nil {
		return err
	}
	started := running{list: s.listFor(file)}
	started.settings = roomSettings(file, started.list)
	lines, err := s.startLines(file, started.settings, kept)
	started.lines = lines
	var rules map[string]scaling.Rules
	if err == nil {
		rules, err = workloadRules(file, started)
	}
	if err != nil {
		closeAllBut(lines, kept, s.Log)
		return err
	}

	// Then the rest is started or kept, and requests switch to it in one step.
	started.backlogs = s.startBacklogs(file, old.backlogs)
	started.backlogs.addDemand(file, rules)
	started.keySets, started.replayer = s.startKeySets(file, old.keySets), newReplayer(file.Cache.Replay)
	if started.workloads, err = s.startWorkloads(file, rules, old.workloads); err != nil {
		started.closeAllBut(old.running, s.Log)
		return err
	}
	next := newPolicy(file, started)
	cacheOptions := CacheOptions(file)
	if next.replayer != nil {
		cacheOptions.Replay = next.replayer.refresh
	}
	s.Cache.Resize(cacheOptions)
	if s.Buffer != nil {
		s.Buffer.Configure(file.Keys, file.Topics())
	}
	s.policy.Store(next)

	// The lines get their new rules after the switch, so that a new key is accepted before any
	// token is signed with it.
	for name, line := range lines {
		if kept[name] != nil {
			line.Configure(lineRules(file, started.settings[name]))
		}
	}
	s.backends.reload(file)
	old.closeAllBut(next.running, s.Log)
	return nil
}

// running holds what is started for a file, and kept if the next file names it too.
type running struct {
	list      *room.List
	settings  map[string]*config.Room // of the file's rooms, and of the list's
	lines     lines
	keySets   keySets
	workloads workloads
	backlogs  backlogs
	replayer  *replayer // nil without cache.replay
}

func (r running) closeAllBut(kept running, log *slog.Logger) {
	closeAllBut(r.workloads, kept.workloads, log)
	closeAllBut(r.backlogs, kept.backlogs, log)
	closeAllBut(r.keySets, kept.keySets, log)
	closeAllBut(r.lines, kept.lines, log)
	r.replayer.closeIdleConnections()
}

// closeAllBut closes them side by side, since each may wait for Redis.
func closeAllBut[K comparable, V interface{ Close() }](all, kept map[K]V, log *slog.Logger) {
	var closing sync.WaitGroup
	for key, v := range all {
		if _, ok := kept[key]; !ok {
			closing.Go(loop.Guard(log, v.Close))
		}
	}
	closing.Wait()
}

// Held returns the number of requests that are waiting for a fetch, a pod or Kafka.
func (s *Services) Held() int {
	held := s.Cache.Stats().Waiters + int(s.Writes.Load())
	for _, w := range s.Policy().workloads {
		held += w.Held()
	}
	return held
}

// Stop refuses the requests that are waiting, and those that would have to wait.
func (s *Services) Stop() {
	s.Cache.Stop()
	if s.Buffer != nil {
		s.Buffer.Stop()
	}
	for _, w := range s.Policy().workloads {
		w.Stop()
	}
	s.stop()
}

// Stopped is closed once Stop has been called.
func (s *Services) Stopped() <-chan struct{} { return s.stopped.Done() }

// AfterStop is context.AfterFunc for the call of Stop.
func (s *Services) AfterStop(do func()) (cancel func() bool) {
	return context.AfterFunc(s.stopped, loop.Guard(s.Log, do))
}

// AwaitEndings returns once no response is awaited that may end a session, or at the deadline. It may be called once.
func (s *Services) AwaitEndings(deadline time.Time) {
	for s.Endings.Load() > 0 && time.Now().Before(deadline) {
		time.Sleep(20 * time.Millisecond)
	}
	close(s.endingsAwaited)
}

// EndingsAwaited is closed once AwaitEndings has returned.
func (s *Services) EndingsAwaited() <-chan struct{} { return s.endingsAwaited }

// Close ends all background work. No request may be under way.
func (s *Services) Close() {
	s.Stop()
	// Each of these may wait for a frozen Redis, so they close side by side.
	var closing sync.WaitGroup
	closing.Go(loop.Guard(s.Log, func() {
		s.reloading.Lock()
		defer s.reloading.Unlock()
		s.linesClosed = true
		s.Policy().closeAllBut(running{}, s.Log)
	}))
	closing.Go(loop.Guard(s.Log, s.Limiter.Close))
	closing.Go(loop.Guard(s.Log, func() {
		s.background.Wait() // The preloads use the cache.
		s.Cache.Close()
	}))
	closing.Wait()
	s.board.Leave()
	if s.meters != nil {
		s.meters.Close()
	}
	s.backends.close()
}
