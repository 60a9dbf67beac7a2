// Package buffer accepts writes into Kafka, for a drain or any other consumer to
// deliver later, at least once.
package buffer

import (
	"cmp"
	"crypto/rand"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
	"seawall/buffer/internal/seal"
	"seawall/internal/web"
)

// The ways in which Accept fails. Only after ErrUnknown can the write be in Kafka.
var (
	ErrUnknown   = errors.New("the write may or may not have been stored")
	ErrNotStored = errors.New("the write was not stored")
	ErrFull      = errors.New("too many writes are waiting for Kafka")
	ErrTooLarge  = errors.New("the write is larger than Kafka takes")
	ErrKeyTaken  = errors.New("the idempotency key belongs to another request")
)

// Options configure a Buffer.
type Options struct {
	// Kafka says how the brokers are reached.
	Kafka []kgo.Opt
	// Timeout is how long a write waits for its acknowledgement.
	Timeout time.Duration
	// Memory bounds the bytes of the writes that Kafka has not answered for.
	Memory int64
	// Remember is how long receipts and idempotency keys last.
	Remember time.Duration

	// Redis, if set, holds receipts, and shares idempotency keys among replicas.
	Redis        redis.UniversalClient
	RedisPrefix  string
	RedisTimeout time.Duration

	Log *slog.Logger
}

// A Buffer is safe for concurrent use.
type Buffer struct {
	producer *producer
	receipts *receiptstore.Store
	keys     *keys
	// readers is a semaphore, so that polls of receipts cannot crowd the writes out of a batch.
	readers chan struct{}
}

// New returns a Buffer, which connects when it is first used and must be closed.
func New(opts Options) (*Buffer, error) {
	p, err := newProducer(opts)
	if err != nil {
		return nil, err
	}
	receipts := receiptstore.New(receiptstore.Options{
		Redis: opts.Redis, Prefix: opts.RedisPrefix, Timeout: opts.RedisTimeout, Remember: opts.Remember, Log: opts.Log,
	})
	return &Buffer{producer: p, receipts: receipts, keys: newKeys(receipts, opts.Remember), readers: make(chan struct{}, 64)}, nil
}

// A Write is a request to be stored.
type Write struct {
	Topic   string
	Request *web.Request
	// Body is kept, and must not change.
	Body []byte
	// Header holds the fields of the request that the origin will receive.
	Header web.Header
	// Room and Visitor are empty if the request came without a token.
	Room, Visitor string
	// Key is the client's idempotency key, from ParseKey, or empty.
	Key string
}

// Accept stores a write and returns its receipt. repeat says that it had been
// stored before.
//
// It takes no context. Cancelling a record fails every other of its partition,
// and a client that has hung up will retry, and should then find the outcome.
func (b *Buffer) Accept(w *Write) (receipt string, repeat bool, err error) {
	sender := w.sender()
	if w.Key == "" {
		receipt = rand.Text()
		err = b.store(w, sender, receipt, digest(receipt))
		if err == nil {
			b.receipts.Queue(receipt, receiptstore.Place{})
		}
		return receipt, false, err
	}

	attempt := receiptstore.Attempt{ID: rand.Text(), Key: digest(sender, w.Key), Fingerprint: w.fingerprint()}
	var status receiptstore.KeyStatus
	status, attempt.Receipt = b.keys.begin(attempt)
	switch status {
	case receiptstore.Taken:
		return "", false, ErrKeyTaken
	case receiptstore.Stored:
		return attempt.Receipt, true, nil
	}
	err = b.store(w, sender, attempt.Receipt, attempt.Key)
	switch {
	case err == nil:
		b.keys.confirm(attempt)
	case !errors.Is(err, ErrUnknown):
		b.keys.withdraw(attempt)
		if status == receiptstore.Open {
			err = ErrUnknown
		}
	}
	return attempt.Receipt, false, err
}

func (b *Buffer) store(w *Write, sender, receipt, key string) error {
	header := append(make(web.Header, 0, 4+len(w.Header)), web.Field{Name: "idempotency-key", Value: uuid(key)})
	if w.Key != "" {
		header.Add("seawall-client-key", w.Key)
	}
	if w.Visitor != "" {
		header.Add("seawall-visitor", w.Visitor)
		header.Add("seawall-room", w.Room)
	}
	return b.producer.produce(record.Encode(&record.Write{
		Method: w.Request.Method, Host: w.Request.Host, Target: w.Request.Target,
		Receipt: receipt, Time: time.Now(), Header: append(header, w.Header...), Body: w.Body,
	}, w.Topic, cmp.Or(sender, key), seal.New(nil)))
}

// Drained reports whether a drain has sent the request. Storing such a request again
// would make it loop for ever.
func Drained(req *web.Request) bool {
	return slices.Contains(slices.Collect(req.Header.Members("via")), record.Via)
}

// A Receipt says what has become of a write.
type Receipt struct {
	ID string `json:"receipt"`
	// State is queued, done, failed or unknown.
	State string `json:"state"`
	// Status is the origin's, if it has answered.
	Status int `json:"status,omitzero"`
}

// Queued is the State of a write that waits in Kafka.
const Queued = receiptstore.Queued

var receiptPattern = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)

// Lookup reads a receipt. It returns false if id cannot be one.
func (b *Buffer) Lookup(id string) (Receipt, bool) {
	if !receiptPattern.MatchString(id) {
		return Receipt{}, false
	}
	select {
	case b.readers <- struct{}{}:
		defer func() { <-b.readers }()
	case <-time.After(time.Second):
		return Receipt{ID: id, State: receiptstore.Unknown}, true
	}
	o := b.receipts.Lookup(id)
	return Receipt{id, o.State, o.Status}, true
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

// Stop refuses new writes, and gives those under way one more second.
func (b *Buffer) Stop() { b.producer.stop() }

// Close disconnects, once no call is under way.
func (b *Buffer) Close() {
	b.producer.close()
	b.receipts.Close()
}
