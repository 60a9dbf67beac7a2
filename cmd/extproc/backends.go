package main

import (
	"fmt"
	"log/slog"

	"github.com/redis/go-redis/v9"

	"seawall/buffer"
	"seawall/internal/config"
	"seawall/internal/kafkaconn"
	"seawall/internal/redisconn"
)

// backends are the sidecar's clients. Each is nil if the file names no server for it.
//
// The cache and the buffer have clients of Redis to themselves, so that a rush of
// either leaves the limits and the line their connections.
type backends struct {
	redis, cacheRedis, bufferRedis redis.UniversalClient
	buffer                         *buffer.Buffer
}

// connect returns backends that must be closed, even with an error.
func connect(file *config.File, log *slog.Logger) (b backends, err error) {
	redisconn.LogTo(log)
	if c := file.CacheRedis(); c != nil {
		b.cacheRedis = redisconn.Dial(c)
	}
	if file.Redis != nil {
		b.redis = redisconn.Dial(file.Redis)
	}
	k := file.Kafka
	if k == nil {
		return b, nil
	}
	opts := buffer.Options{Kafka: kafkaconn.Options(k, log), Timeout: k.Timeout, Memory: int64(k.Memory), Remember: k.Remember, Log: log}
	if r := file.Redis; r != nil {
		b.bufferRedis = redisconn.Dial(r)
		opts.Redis, opts.RedisPrefix, opts.RedisTimeout = b.bufferRedis, r.Prefix, r.Timeout
	}
	if b.buffer, err = buffer.New(opts); err != nil {
		return b, fmt.Errorf("kafka: %w", err)
	}
	return b, nil
}

func (b backends) close() {
	if b.buffer != nil {
		b.buffer.Close()
	}
	for _, client := range []redis.UniversalClient{b.redis, b.cacheRedis, b.bufferRedis} {
		if client != nil {
			_ = client.Close() // the process is ending
		}
	}
}
