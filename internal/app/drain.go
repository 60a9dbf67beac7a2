package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"seawall/buffer/backlog"
	"seawall/buffer/drain"
	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/internal/metrics"
	"seawall/internal/services"
	"seawall/internal/services/kafkaconn"
	"seawall/internal/services/redisconn"
)

// DrainOptions configure Drains. Path and Log are required.
type DrainOptions struct {
	// Path is that of the configuration file.
	Path string
	// Topics, if set, chooses among the file's drains.
	Topics []string
	// Grace is how long the writes under way may take when a drain stops.
	Grace time.Duration
	Log   *slog.Logger
}

// Drains are the drains of one process.
type Drains struct {
	opts     DrainOptions
	reloader *reloader
	first    *config.File
	shared   drain.Options // what is the same for every topic
	backlogs *backlog.Client
	admin    *http.Server
	// running is replaced whole by a reload.
	running atomic.Pointer[map[string]*topicDrain]
	failed  chan error

	stopped  context.Context
	stop     context.CancelFunc
	watchers sync.WaitGroup
}

// A topicDrain is one topic's drain, with what steers and measures it.
type topicDrain struct {
	*drain.Drain
	group, deadLetter string
	backlog           *backlog.Watcher
	control           atomic.Pointer[backlog.Control] // nil until it has been read

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// StartDrains returns once the drains run. They must be shut down.
func StartDrains(ctx context.Context, opts DrainOptions) (*Drains, error) {
	process := metrics.NewProcess()
	d := &Drains{opts: opts, reloader: newReloader(opts.Path, metrics.NewReloading(process), opts.Log), failed: make(chan error, 1)}
	file, err := d.reloader.load()
	if err != nil {
		return nil, err
	}
	topics, err := d.choose(file)
	if err != nil {
		return nil, err
	}
	listener, err := listen(ctx, file.Listen.Drain)
	if err != nil {
		return nil, fmt.Errorf("listen.drain: %w", err)
	}
	d.first = file
	d.shared = drain.Options{Kafka: kafkaconn.Options(file.Kafka, opts.Log), Remember: file.Kafka.Remember, Grace: opts.Grace}
	if d.backlogs, err = backlog.NewClient(d.shared.Kafka); err != nil {
		return nil, errors.Join(fmt.Errorf("kafka: %w", err), listener.Close())
	}
	if r := file.Redis; r != nil {
		redisconn.LogTo(opts.Log)
		d.shared.Redis, d.shared.RedisPrefix, d.shared.RedisTimeout = redisconn.Dial(r), r.Prefix, r.Timeout
	}

	d.stopped, d.stop = context.WithCancel(context.WithoutCancel(ctx))
	d.running.Store(new(map[string]*topicDrain))
	d.run(file, topics)
	d.admin = &http.Server{Handler: d.adminHandler(process), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = d.admin.Serve(listener) }() // a probe notices if it fails
	d.watchers.Go(func() { d.reloader.watch(d.stopped, d.reload) })
	d.watchers.Go(func() { tuneDrainGC(d.stopped) })
	d.watchers.Go(func() { kafkaconn.WatchTopics(d.stopped, file.Kafka, d.kafkaTopics, opts.Log) })
	opts.Log.Info("draining topics", "topics", topics, "admin", listener.Addr().String())
	return d, nil
}

// choose returns the topics that this process is to drain.
func (d *Drains) choose(file *config.File) ([]string, error) {
	configured := slices.Sorted(maps.Keys(file.Drains))
	if len(configured) == 0 {
		return nil, errors.New(`the file has no drains; add one, such as drains: {orders: {url: "http://shop:8080"}}`)
	}
	for _, topic := range d.opts.Topics {
		if file.Drains[topic] == nil {
			return nil, fmt.Errorf("--topic: expected a topic from drains (%s), but found %q", strings.Join(configured, ", "), topic)
		}
	}
	return slices.DeleteFunc(configured, func(topic string) bool { return len(d.opts.Topics) > 0 && !slices.Contains(d.opts.Topics, topic) }), nil
}

func (d *Drains) all() map[string]*topicDrain { return *d.running.Load() }

func (d *Drains) kafkaTopics() (topics []string) {
	for topic, t := range d.all() {
		topics = append(topics, topic, t.deadLetter)
	}
	return topics
}

// reload puts a file in force, or changes nothing.
func (d *Drains) reload(file *config.File) error {
	topics, err := d.choose(file)
	if err != nil {
		return err
	}
	fixed := []fixedSetting{
		{"listen.drain", file.Listen.Drain != d.first.Listen.Drain},
		{"redis", file.Redis.Fingerprint() != d.first.Redis.Fingerprint()},
		{"kafka", file.Kafka.Fingerprint() != d.first.Kafka.Fingerprint()},
	}
	for _, topic := range topics {
		if t, c := d.all()[topic], file.Drains[topic]; t != nil {
			fixed = append(fixed,
				fixedSetting{"drains." + topic + ".group", c.Group != t.group},
				fixedSetting{"drains." + topic + ".dead_letter", c.DeadLetter != t.deadLetter})
		}
	}
	if err := refuseChanges(fixed...); err != nil {
		return err
	}
	d.run(file, topics)
	return nil
}

// run starts or reloads the drains of topics, and returns once all others have stopped.
func (d *Drains) run(file *config.File, topics []string) {
	old, next := d.all(), map[string]*topicDrain{}
	for _, topic := range topics {
		if next[topic] = old[topic]; next[topic] == nil {
			next[topic] = d.start(file, topic)
		} else {
			next[topic].Reload(drainSettings(file, topic))
		}
	}
	d.running.Store(&next)
	var stopping sync.WaitGroup
	for topic, t := range old {
		if next[topic] == nil {
			stopping.Go(t.close)
		}
	}
	stopping.Wait()
}

func drainSettings(file *config.File, topic string) drain.Settings {
	c := file.Drains[topic]
	return drain.Settings{
		URL: string(c.URL), Host: c.Host, Token: c.Token, TLS: c.Secure, Timeout: c.Timeout, Keys: file.Keys,
		Rate: c.Rate.PerSecond(), Concurrency: int(c.Concurrency), Idempotent: c.Idempotent, Attempts: int(c.Attempts),
	}
}

func (d *Drains) start(file *config.File, topic string) *topicDrain {
	opts, queue := d.shared, services.QueueOf(file, topic)
	opts.Topic, opts.Group, opts.DeadLetter = topic, queue.Group, file.Drains[topic].DeadLetter
	opts.Settings, opts.Log = drainSettings(file, topic), d.opts.Log.With("topic", topic)
	ctx, stop := context.WithCancel(d.stopped)
	t := &topicDrain{Drain: drain.New(opts), group: opts.Group, deadLetter: opts.DeadLetter, backlog: d.backlogs.Watch(queue, d.opts.Log), stop: stop}
	t.stopped.Go(func() {
		d.backlogs.Follow(ctx, queue, opts.Log, func(c backlog.Control) {
			t.Steer(drain.Control(c))
			t.control.Store(&c)
		})
	})
	t.stopped.Go(func() {
		switch err := t.Run(ctx); {
		case err == nil:
		case ctx.Err() != nil && d.stopped.Err() == nil:
			opts.Log.Warn("a drain that was removed has not stopped cleanly", "error", err)
		default:
			select {
			case d.failed <- err:
			default: // one is enough to end the process
			}
		}
	})
	return t
}

// close lets the writes under way finish.
func (t *topicDrain) close() {
	t.stop()
	t.stopped.Wait()
	t.backlog.Close()
}

// RequestReload has the file read again soon, whether or not it has changed.
func (d *Drains) RequestReload() { loop.Wake(d.reloader.requested) }

// Failed gives the error of a drain that has stopped by itself or, after Shutdown, of one
// that could not make its last commit.
func (d *Drains) Failed() <-chan error { return d.failed }

// Shutdown finishes the writes under way, and returns when all drains have stopped.
func (d *Drains) Shutdown() {
	d.stop()
	d.watchers.Wait()
	for _, t := range d.all() {
		t.close()
	}
	d.backlogs.Close()
	if d.shared.Redis != nil {
		_ = d.shared.Redis.Close() // nothing more will be sent
	}
	_ = d.admin.Close() // nothing is left to do about its listener
	d.opts.Log.Info("stopped")
}
