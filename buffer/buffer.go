// Package buffer accepts writes into Kafka, for a drain or any other consumer to deliver later,
// and tells their senders what became of them.
//
// Accept stores a write and gives its receipt. A drain, in package drain, sends the write to the origin
// and leaves the outcome and the response in Redis, where Lookup, Await and Response find them.
package buffer

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
	"seawall/buffer/internal/seal"
	"seawall/internal/keyring"
	"seawall/internal/loop"
	"seawall/internal/web"
)

// Options configure a Buffer.
type Options struct {
	// Kafka says how the brokers are reached.
	Kafka []kgo.Opt
	// Timeout is how long a write waits for its acknowledgement.
	Timeout time.Duration
	// Memory bounds the bytes of the writes that wait for Kafka, or for the origin's response.
	Memory int64
	// Remember is how long receipts and idempotency keys last.
	Remember time.Duration

	// Redis, if set, holds receipts and responses, and shares idempotency keys among replicas.
	Redis        redis.UniversalClient
	RedisPrefix  string
	RedisTimeout time.Duration

	Log *slog.Logger
}

// A Buffer is safe for concurrent use.
type Buffer struct {
	producer  *producer
	topics    *topics
	receipts  *receiptstore.Store
	keys      *keys
	sealer    atomic.Pointer[seal.Keys]
	scratches sync.Pool
	remember  time.Duration
	tracks    bool // there is a Redis
	log       *slog.Logger

	// readers is a semaphore, so that polls of receipts cannot crowd the writes out of a batch.
	readers chan struct{}
	// awaiting counts the bytes of the writes that are in Await.
	awaiting atomic.Int64

	stopped  context.Context
	stop     context.CancelFunc
	watching sync.WaitGroup
}

// New returns a Buffer, which must be configured before it is used, and closed.
func New(opts Options) (*Buffer, error) {
	p, err := newProducer(opts)
	if err != nil {
		return nil, err
	}
	topics, err := newTopics(opts.Kafka, p)
	if err != nil {
		p.close()
		return nil, err
	}
	receipts := receiptstore.New(receiptstore.Options{
		Redis: opts.Redis, Prefix: opts.RedisPrefix, Timeout: opts.RedisTimeout, Remember: opts.Remember, Log: opts.Log,
	})
	b := &Buffer{
		producer: p, topics: topics, receipts: receipts, keys: newKeys(receipts), remember: opts.Remember, tracks: opts.Redis != nil,
		log: opts.Log, readers: make(chan struct{}, 64),
	}
	b.sealer.Store(seal.New(nil))
	b.scratches.New = func() any { return new(record.Scratch) }
	b.stopped, b.stop = context.WithCancel(context.Background())
	b.watching.Go(func() { loop.Run(b.stopped, b.log, topics.watch) })
	return b, nil
}

// Configure sets the keys that seal, and the topics that will be written to.
func (b *Buffer) Configure(keys keyring.Set, topics []string) {
	b.sealer.Store(seal.New(keys))
	b.topics.follow(topics)
}

// Drained reports whether a drain has sent the request. Storing such a request again
// would make it loop for ever.
func Drained(req *web.Request) bool {
	return slices.Contains(slices.Collect(req.Header.Members("via")), record.Via)
}

// Stats are a Buffer's levels.
type Stats struct {
	// Bytes is what counts against Options.Memory.
	Bytes int64
	// Shared says that there is a Redis, which answered when last asked.
	Shared bool
}

// Stats returns the levels.
func (b *Buffer) Stats() Stats { return Stats{b.producer.bytes.Load(), b.receipts.Up()} }

// Stop refuses new writes, gives those under way one more second, and ends every Await.
func (b *Buffer) Stop() {
	b.producer.stop()
	b.stop()
}

// Close disconnects, once no call is under way.
func (b *Buffer) Close() {
	b.Stop()
	b.watching.Wait()
	b.topics.client.Close()
	b.producer.close()
	b.receipts.Close()
}
