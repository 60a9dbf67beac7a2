package app

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"seawall/buffer/drain"
	"seawall/internal/config"
	"seawall/internal/metrics"
	"seawall/internal/services/kafkaconn"
	"seawall/internal/services/redisconn"
)

// RunDrains delivers writes until ctx ends, and then finishes those under way.
func RunDrains(ctx context.Context, file *config.File, grace time.Duration, log *slog.Logger) error {
	listener, err := listen(ctx, file.Listen.Drain)
	if err != nil {
		return fmt.Errorf("listen.drain: %w", err)
	}
	defer listener.Close()

	shared := drain.Options{Kafka: kafkaconn.Options(file.Kafka, log), Remember: file.Kafka.Remember, Grace: grace}
	if r := file.Redis; r != nil {
		redisconn.LogTo(log)
		shared.Redis, shared.RedisPrefix, shared.RedisTimeout = redisconn.Dial(r), r.Prefix, r.Timeout
		defer shared.Redis.Close()
	}
	drains := map[string]*drain.Drain{}
	var topics []string
	for topic, c := range file.Drains {
		opts := shared
		opts.Topic, opts.Group, opts.DeadLetter, opts.Log = topic, c.Group, c.DeadLetter, log.With("topic", topic)
		opts.URL, opts.Host, opts.Token, opts.TLS, opts.Timeout = string(c.URL), c.Host, c.Token, c.Secure, c.Timeout
		opts.Rate, opts.Concurrency, opts.Attempts = c.Rate.PerSecond(), int(c.Concurrency), int(c.Attempts)
		opts.Keys, opts.Idempotent = file.Keys, c.Idempotent
		drains[topic] = drain.New(opts)
		drains[topic].Steer(drain.Control{})
		topics = append(topics, topic, c.DeadLetter)
	}

	server := &http.Server{Handler: drainAdmin(drains), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // a probe notices if it fails

	log.Info("draining topics", "topics", slices.Sorted(maps.Keys(drains)), "admin", listener.Addr().String())
	running, ctx := errgroup.WithContext(ctx)
	for _, d := range drains {
		running.Go(func() error { return d.Run(ctx) })
	}
	kafkaconn.WatchTopics(ctx, file.Kafka, func() []string { return topics }, log)
	defer log.Info("stopped")
	return running.Wait()
}

func drainAdmin(drains map[string]*drain.Drain) http.Handler {
	m := metrics.NewProcess()
	each := func(read func(s drain.Stats, report func(float64, ...string))) metrics.Reader {
		return func(report func(float64, ...string)) {
			for topic, d := range drains {
				read(d.Stats(), func(value float64, labels ...string) { report(value, append([]string{topic}, labels...)...) })
			}
		}
	}
	byTopic := []string{"topic"}
	m.Counters("drain_writes_total", "Writes that are finished with: done, dead (moved to the dead-letter topic), or a repeat of one that was done.",
		[]string{"topic", "result"}, each(func(s drain.Stats, report func(float64, ...string)) {
			report(float64(s.Done), "done")
			report(float64(s.Dead), "dead")
			report(float64(s.Repeats), "repeat")
		}))
	m.Counters("drain_retries_total", "Deliveries that failed and will be tried again.", byTopic,
		each(func(s drain.Stats, report func(float64, ...string)) { report(float64(s.Retries)) }))
	m.Gauges("drain_in_flight", "Writes that are being delivered, or wait to be tried again.", byTopic,
		each(func(s drain.Stats, report func(float64, ...string)) { report(float64(s.InFlight)) }))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", m.Handler())
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		for topic, d := range drains {
			if !d.Stats().Connected {
				http.Error(w, "Kafka does not answer for the topic "+topic, http.StatusServiceUnavailable)
				return
			}
		}
	})
	return mux
}
