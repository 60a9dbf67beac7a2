package main

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"seawall/buffer"
	"seawall/internal/config"
	"seawall/internal/kafkaconn"
	"seawall/internal/redisconn"
)

// openBuffer gives the buffer a client of Redis to itself, so that a rush of
// writes leaves the limits their connections.
func openBuffer(file *config.File, log *slog.Logger) (b *buffer.Buffer, disconnect func(), err error) {
	k := file.Kafka
	opts := buffer.Options{Kafka: kafkaconn.Options(k, log), Timeout: k.Timeout, Memory: int64(k.Memory), Remember: k.Remember, Log: log}
	if r := file.Redis; r != nil {
		opts.Redis, opts.RedisPrefix, opts.RedisTimeout = redisconn.Dial(r), r.Prefix, r.Timeout
	}
	b, err = buffer.New(opts)
	return b, func() {
		b.Close()
		if opts.Redis != nil {
			_ = opts.Redis.Close() // the process is ending
		}
	}, err
}

// watchTopics warns whenever what is wrong with the topics changes, so that a
// fault is heard of before the first write meets it.
func watchTopics(ctx context.Context, c *config.Kafka, topics func() []string, log *slog.Logger) {
	var warned []string
	for {
		if names := topics(); len(names) > 0 {
			asking, cancel := context.WithTimeout(ctx, 10*time.Second)
			faults, err := kafkaconn.Inspect(asking, kafkaconn.Options(c, log), names)
			if cancel(); err != nil && ctx.Err() == nil {
				faults = []string{"the brokers cannot be asked: " + err.Error()}
			}
			for _, fault := range faults {
				if !slices.Contains(warned, fault) {
					log.Warn("Kafka is not fit for writes", "fault", fault)
				}
			}
			warned = faults
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Minute):
		}
	}
}
