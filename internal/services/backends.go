package services

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/buffer"
	"seawall/cache"
	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/internal/loop"
	"seawall/internal/services/kafkaconn"
	"seawall/internal/services/redisconn"
)

// backends are the clients of Redis and Kafka. Each is nil if the file names no server for it.
//
// The cache and the buffer each have their own Redis client, so that a burst of their traffic
// cannot take the connections of the limiter and the lines.
type backends struct {
	redis, cacheRedis, bufferRedis redis.UniversalClient
	buffer                         *buffer.Buffer

	prefixClaim, cachePrefixClaim *redisconn.Claim      // for redis, and for cache.redis
	setupFault, cacheSetupFault   atomic.Pointer[error] // what to change in each, or nil
	stopClaims                    context.CancelFunc
	evictionPolicy                atomic.Value // a string, which is empty if Redis evicts nothing
}

func connect(file *config.File, log *slog.Logger) (*backends, error) {
	b := new(backends)
	if err := b.connect(file, log); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *backends) connect(file *config.File, log *slog.Logger) (err error) {
	redisconn.LogTo(log)
	ctx, stop := context.WithCancel(context.Background())
	b.stopClaims = stop
	if b.prefixClaim, err = startClaim(ctx, file.Redis, file.Keys, log); err != nil {
		return err
	}
	if b.cachePrefixClaim, err = startClaim(ctx, file.Cache.Redis, file.Keys, log); err != nil {
		return err
	}
	if prefixClaim := cmp.Or(b.cachePrefixClaim, b.prefixClaim); prefixClaim != nil {
		b.cacheRedis = prefixClaim.Dial()
	}
	if b.prefixClaim != nil {
		b.redis = b.prefixClaim.Dial()
		go loop.Run(ctx, log, func(ctx context.Context) { watchSetup(ctx, "redis", file.Redis, &b.setupFault, log) })
	}
	if b.cachePrefixClaim != nil {
		go loop.Run(ctx, log, func(ctx context.Context) { watchSetup(ctx, "cache.redis", file.Cache.Redis, &b.cacheSetupFault, log) })
	}

	k := file.Kafka
	if k == nil {
		return nil
	}
	opts := buffer.Options{Kafka: kafkaconn.Options(k, log), Timeout: k.Timeout, Memory: int64(k.Memory), Remember: k.Remember, Log: log}
	if r := file.Redis; r != nil {
		b.bufferRedis = b.prefixClaim.Dial()
		opts.Redis, opts.RedisPrefix, opts.RedisTimeout = b.bufferRedis, r.Prefix, r.Timeout
	}
	if b.buffer, err = buffer.New(opts); err != nil {
		return fmt.Errorf("kafka: %w", err)
	}
	return nil
}

// startClaim claims the file's key prefix in a Redis, and keeps renewing the claim until ctx
// ends. It returns nil if there is no server.
func startClaim(ctx context.Context, server *config.Redis, keys keyring.Set, log *slog.Logger) (*redisconn.Claim, error) {
	if server == nil {
		return nil, nil
	}
	prefixClaim, err := redisconn.NewClaim(ctx, server, keys, log)
	if err == nil {
		go loop.Guard(log, func() { prefixClaim.Keep(ctx) })()
	}
	return prefixClaim, err
}

// cacheFleet returns the cache's Redis settings, or nil. Its timeout is longer than the
// limiter's, since a body may be large, and giving up costs the origin a fetch from each
// replica.
func (b *backends) cacheFleet(file *config.File) *cache.Fleet {
	if b.cacheRedis == nil {
		return nil
	}
	c := file.CacheRedis()
	return &cache.Fleet{Redis: b.cacheRedis, Prefix: c.Prefix, Timeout: max(c.Timeout, 500*time.Millisecond)}
}

// redisPrefix returns "" without Redis.
func redisPrefix(file *config.File) string {
	if file.Redis == nil {
		return ""
	}
	return file.Redis.Prefix
}

// reload passes on rotated keys.
func (b *backends) reload(file *config.File) {
	if b.prefixClaim != nil {
		b.prefixClaim.Reload(file.Redis, file.Keys)
	}
	if b.cachePrefixClaim != nil {
		b.cachePrefixClaim.Reload(file.Cache.Redis, file.Keys)
	}
}

func (b *backends) close() {
	b.stopClaims()
	if b.buffer != nil {
		b.buffer.Close()
	}
	for _, client := range []redis.UniversalClient{b.redis, b.cacheRedis, b.bufferRedis} {
		if client != nil {
			_ = client.Close() // nothing more will be sent
		}
	}
}

// watchSetup says what to change whenever a section of the file does not suit its Redis. The
// process serves on, since a refusal to start would take the site down with Redis.
func watchSetup(ctx context.Context, key string, server *config.Redis, found *atomic.Pointer[error], log *slog.Logger) {
	for {
		client := redisconn.Dial(server) // a new connection, since an old one has logged in already
		fault, err := redisconn.CheckSetup(ctx, key, server, client)
		_ = client.Close() // nothing more will be sent
		pause := 2 * time.Second
		switch {
		case err != nil: // its users report an outage
		case fault == nil:
			found.Store(nil)
			pause = time.Minute
		case found.Swap(&fault) == nil:
			log.Error("the configuration does not suit Redis", "error", fault)
		}
		if !loop.Sleep(ctx, pause) {
			return
		}
	}
}

// watchEviction warns whenever Redis comes to have a policy that evicts keys. A
// failover can bring another policy with it.
func (b *backends) watchEviction(ctx context.Context, log *slog.Logger) {
	for {
		pause := time.Minute
		policy, err := redisconn.EvictionPolicy(ctx, b.redis, log)
		if err != nil {
			pause = 5 * time.Second // the lines report an outage
		} else if earlier := b.evictionPolicy.Swap(policy); policy != "" && policy != earlier {
			log.Warn("Redis may evict keys, which would lose places and sessions; set maxmemory-policy to noeviction", "policy", policy)
		}
		if !loop.Sleep(ctx, pause) {
			return
		}
	}
}

// EvictionPolicy returns Redis's maxmemory-policy if that can lose keys, and otherwise "".
func (s *Services) EvictionPolicy() string {
	policy, _ := s.backends.evictionPolicy.Load().(string)
	return policy
}
