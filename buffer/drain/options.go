package drain

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/internal/keyring"
)

// Options configure a Drain.
type Options struct {
	// Kafka says how the brokers are reached.
	Kafka                    []kgo.Opt
	Topic, Group, DeadLetter string
	// Grace is how long the writes under way may take when their partition is given up.
	Grace time.Duration

	// Redis, if set, holds receipts for as long as Remember says, and the origin's responses.
	Redis        redis.UniversalClient
	RedisPrefix  string
	RedisTimeout time.Duration
	Remember     time.Duration

	Settings
	Log *slog.Logger
}

// Settings are the options that Reload can change.
type Settings struct {
	// URL is the origin's scheme and address.
	URL string
	// Host, if set, replaces the one that the client sent.
	Host string
	// Token, if set, is the drain's own bearer token.
	Token   string
	TLS     *tls.Config
	Timeout time.Duration
	// Keys open the writes, and seal the responses.
	Keys keyring.Set

	// Rate bounds the requests in a second, and Concurrency those at one time.
	Rate        float64
	Concurrency int
	// Idempotent says that the origin drops repeats, so that a write which it may have processed
	// can be sent again. Attempts is then how many failures of its own make a write dead.
	Idempotent bool
	Attempts   int
}

// Control is what an operator has told all the drains of a group.
type Control struct {
	Paused bool
	// Rate, if set, replaces Settings.Rate. It is the whole group's, so each member takes
	// the share of it that it has of the partitions.
	Rate float64
	// Despite, if set, is a status that the origin means, and that halts no drain.
	Despite int
}

// Stats are a Drain's counts and levels.
type Stats struct {
	// Done, Dead, InDoubt and Repeats count the writes that are finished. Lost counts
	// those that Kafka removed first.
	Done, Dead, InDoubt, Repeats, Lost int64
	Retries                            int64
	// InFlight is how many writes are being sent, and Waiting how many wait to be tried again.
	InFlight, Waiting int
	// Halt says why the drain has stopped by itself, or is empty.
	Halt string
	// Connected says that Kafka answered for the topic when it was last asked.
	Connected bool
}
