// Package kafkaconn says how Kafka is reached.
package kafkaconn

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"seawall/internal/config"
	"seawall/internal/loop"
)

const dialTimeout = 2 * time.Second

// Options returns what every client of the brokers needs. Each new connection has the password
// and the certificates that are in their files then.
func Options(c *config.Kafka, log *slog.Logger) []kgo.Opt {
	var seeds []string
	for _, broker := range c.Brokers {
		seeds = append(seeds, string(broker))
	}
	opts := []kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.ClientID("seawall"), kgo.WithLogger(logger{log}), kgo.DisableClientMetrics(),
		kgo.DialTimeout(dialTimeout),
		// With the defaults, a new leader can go unnoticed for longer than a write waits.
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RetryBackoffFn(func(failures int) time.Duration { return time.Duration(min(failures+1, 5)) * 100 * time.Millisecond }),
	}
	var latest atomic.Pointer[config.Kafka]
	latest.Store(c)
	current := func() *config.Kafka {
		renewed := latest.Load().Renewed()
		latest.Store(renewed)
		return renewed
	}
	if c.Secure != nil {
		opts = append(opts, kgo.Dialer(func(ctx context.Context, network, host string) (_ net.Conn, err error) {
			defer loop.Catch(log, &err)
			dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: current().Secure}
			return dialer.DialContext(ctx, network, host)
		}))
	}
	if c.SASL != nil {
		opts = append(opts, kgo.SASL(login(c.SASL, func() (_ string, err error) {
			defer loop.Catch(log, &err)
			return current().SASL.Password, nil
		})))
	}
	return opts
}

func login(s *config.SASL, password func() (string, error)) sasl.Mechanism {
	scramLogin := func(context.Context) (scram.Auth, error) {
		pass, err := password()
		return scram.Auth{User: s.Username, Pass: pass}, err
	}
	switch s.Mechanism {
	case config.ScramSHA256:
		return scram.Sha256(scramLogin)
	case config.ScramSHA512:
		return scram.Sha512(scramLogin)
	default:
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			pass, err := password()
			return plain.Auth{User: s.Username, Pass: pass}, err
		})
	}
}

// A logger sends franz-go's own messages, one for each failed dial, to the debug
// level.
type logger struct{ log *slog.Logger }

func (l logger) Level() kgo.LogLevel {
	if l.log.Enabled(context.Background(), slog.LevelDebug) {
		return kgo.LogLevelInfo
	}
	return kgo.LogLevelNone
}

func (l logger) Log(_ kgo.LogLevel, message string, details ...any) {
	l.log.Debug("franz-go", "message", message, slog.Group("details", details...))
}
