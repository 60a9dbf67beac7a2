// Package redisconn connects to Redis: one server, Sentinel or Cluster.
package redisconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"seawall/internal/config"
	"seawall/internal/loop"
)

// timeout bounds every step. Callers' contexts may be shorter.
const timeout = time.Second

// Dial returns a client, which connects when it is first used. Each new connection has the
// passwords and the certificates that are in their files then.
func Dial(c *config.Redis) redis.UniversalClient {
	var settings atomic.Pointer[config.Redis]
	settings.Store(c)
	return dial(&settings, slog.Default())
}

// dial returns a client that keeps the last usable secrets in settings.
//
// Every timeout and retry is set here, because go-redis's defaults would block
// for five seconds, ignore a context's deadline, and run a script up to four
// times if its reply were lost.
//
// It sends no CLIENT command, not even to name itself, since managed services block that.
func dial(settings *atomic.Pointer[config.Redis], log *slog.Logger) redis.UniversalClient {
	c := settings.Load()
	opts := &redis.UniversalOptions{
		Addrs: c.Endpoints(), DB: c.URL.DB, MasterName: c.SentinelMaster, IsClusterMode: c.Cluster,
		CredentialsProvider:      func() (string, string) { return c.URL.Username, settings.Load().Password },
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},

		// TLSConfig tells a Cluster client to take each node's TLS port.
		Dialer: dialer(settings, log), TLSConfig: c.TLS,
		DialTimeout: timeout, DialerRetries: 1, DialerRetryTimeout: 50 * time.Millisecond,
		ReadTimeout: timeout, WriteTimeout: timeout, PoolTimeout: timeout, ContextTimeoutEnabled: true,
		MaxRetries: -1, MinRetryBackoff: 10 * time.Millisecond, MaxRetryBackoff: 50 * time.Millisecond,
		// A Cluster client needs these to follow a slot that has moved. It also
		// spends them on lost replies, so what is sent must bear repeating.
		MaxRedirects: 2,
		PoolSize:     16, ConnMaxIdleTime: 5 * time.Minute,
	}
	if c.SentinelMaster != "" && c.SentinelPassword != "" {
		opts.OnConnect = func(ctx context.Context, conn *redis.Conn) (err error) {
			defer loop.Catch(log, &err)
			return logInAtSentinel(ctx, conn, settings.Load())
		}
	}
	client := redis.NewUniversalClient(opts)
	if cluster, ok := client.(*redis.ClusterClient); ok {
		cluster.AddHook(reloadOnError{cluster})
	}
	return client
}

// logInAtSentinel is called for every new connection, and leaves those to the master alone.
// go-redis's own login there has one fixed password, and cannot try a second user.
func logInAtSentinel(ctx context.Context, conn *redis.Conn, c *config.Redis) error {
	if strings.Contains(conn.String(), "FailoverClient") { // what go-redis calls the master
		return nil
	}
	if user := cmp.Or(c.SentinelUsername, c.URL.Username); user != "" {
		err := conn.AuthACL(ctx, user, c.SentinelPassword).Err()
		if _, refused := errors.AsType[redis.Error](err); !refused || c.SentinelUsername != "" {
			return err
		}
		// The URL's user may be the master's alone, while the Sentinels have only a password.
	}
	return conn.Auth(ctx, c.SentinelPassword).Err()
}

// dialer renews the secrets, and connects. It checks each server's certificate against the name
// that it was reached by, since Sentinel and Cluster hand out addresses of their own.
func dialer(settings *atomic.Pointer[config.Redis], log *slog.Logger) func(ctx context.Context, network, addr string) (net.Conn, error) {
	plain := &net.Dialer{KeepAlive: 15 * time.Second}
	return func(ctx context.Context, network, addr string) (_ net.Conn, err error) {
		defer loop.Catch(log, &err)
		c := settings.Load().Renewed()
		settings.Store(c)
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		conn, err := plain.DialContext(ctx, network, addr)
		if tcp, ok := conn.(*net.TCPConn); ok {
			conn = &pausableConn{TCPConn: tcp}
		}
		if err != nil || c.TLS == nil {
			return conn, err
		}
		trust := c.TLS.Clone()
		host, _, _ := net.SplitHostPort(addr) // it has just been dialled
		trust.ServerName = cmp.Or(trust.ServerName, host)
		secure := tls.Client(conn, trust)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = conn.Close() // the handshake's error says more
			return nil, &net.OpError{Op: "dial", Net: network, Addr: conn.RemoteAddr(), Err: err}
		}
		return secure, nil
	}
}

// reloadOnError makes a Cluster client look for a promoted replica as soon as a
// master stops answering. A dead master sends no MOVED to prompt that.
type reloadOnError struct{ cluster *redis.ClusterClient }

func (reloadOnError) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h reloadOnError) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		for _, cmd := range cmds {
			h.inspect(ctx, cmd.Err())
		}
		return err
	}
}

func (h reloadOnError) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		h.inspect(ctx, err)
		return err
	}
}

func (h reloadOnError) inspect(ctx context.Context, err error) {
	if _, answered := errors.AsType[redis.Error](err); err != nil && !answered {
		h.cluster.ReloadState(ctx)
	}
}

// LogTo sends go-redis's own messages, one for each failed dial, to a log's
// debug level. It affects the whole process.
func LogTo(log *slog.Logger) { redis.SetLogger(logger{log}) }

type logger struct{ log *slog.Logger }

func (l logger) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, "go-redis", "message", fmt.Sprintf(format, args...))
}

// EvictionPolicy returns the policy of a master that may evict keys, or "".
func EvictionPolicy(ctx context.Context, client redis.UniversalClient, log *slog.Logger) (string, error) {
	found := make(chan string, 1)
	inspect := func(ctx context.Context, server redis.Cmdable) error {
		info, err := server.Info(ctx, "memory").Result()
		_, policy, _ := strings.Cut(info, "\nmaxmemory_policy:")
		if policy != "" && !strings.HasPrefix(policy, "noeviction") {
			select {
			case found <- strings.Fields(policy)[0]:
			default:
			}
		}
		return err
	}
	var err error
	if cluster, ok := client.(*redis.ClusterClient); ok {
		err = cluster.ForEachMaster(ctx, func(ctx context.Context, c *redis.Client) (err error) {
			defer loop.Catch(log, &err)
			return inspect(ctx, c)
		})
	} else {
		err = inspect(ctx, client)
	}
	close(found)
	return <-found, err
}
