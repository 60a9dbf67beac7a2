package buffer

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"seawall/buffer/internal/record"
	"seawall/internal/loop"
)

const (
	// waiterBytes is about what a waiting request holds beside its record.
	waiterBytes = 16 << 10
	// stopGrace is how long a write goes on waiting after stop.
	stopGrace = time.Second
)

// A producer gives records to Kafka, and says within a bounded time what is known
// of each.
type producer struct {
	client  atomic.Pointer[kgo.Client]
	options []kgo.Opt
	timeout time.Duration
	memory  int64
	log     *slog.Logger

	bytes       atomic.Int64 // of the records that Kafka has not answered for, and of the writes in Await
	records     atomic.Int64 // ever given to the client
	sent        atomic.Int64 // requests that carried batches
	lostReplies atomic.Int64
	logThrottle rate.Sometimes

	stopping sync.Once
	stopped  atomic.Bool
	givenUp  chan struct{} // closed stopGrace after stop
}

func newProducer(opts Options) (*producer, error) {
	p := &producer{
		timeout: opts.Timeout, memory: opts.Memory, log: opts.Log,
		logThrottle: rate.Sometimes{Interval: 10 * time.Second}, givenUp: make(chan struct{}),
	}
	p.options = slices.Concat(opts.Kafka, []kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()),
		// A request for each record costs both ends more time than this.
		kgo.ProducerLinger(3 * time.Millisecond),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		// This fails a record that is not in flight, early enough to tell its client.
		kgo.RecordDeliveryTimeout(max(opts.Timeout/2, time.Second)),
		kgo.MaxBufferedRecords(math.MaxInt32), // memory is the bound
		kgo.WithHooks(p),
	})
	client, err := kgo.NewClient(p.options...)
	p.client.Store(client)
	return p, err
}

// renew replaces the client after a topic has been made again, since franz-go holds on to the old one.
// Purging the topic would reuse sequence numbers, and a broker may then drop new records as repeats.
func (p *producer) renew(topic string) {
	p.log.Warn("the topic has been deleted and made again", "topic", topic)
	client, _ := kgo.NewClient(p.options...) // they have made a client before
	time.AfterFunc(p.timeout, loop.Guard(p.log, p.client.Swap(client).Close))
}

// produce returns nil once all in-sync replicas have the record. A record that it
// gives up on stays with the client, and counts against memory, until Kafka answers.
func (p *producer) produce(r *kgo.Record) error {
	if p.stopped.Load() {
		return ErrNotStored
	}
	size := int64(record.Size(r)) + waiterBytes
	number, bytes := p.records.Add(1), p.bytes.Add(size)
	if bytes > p.memory {
		p.bytes.Add(-size)
		return ErrFull
	}
	topic, sentBefore, lostBefore, answer := r.Topic, p.sent.Load(), p.lostReplies.Load(), make(chan error, 1)
	r.Partition = -1 // until the client has found it one
	p.client.Load().TryProduce(context.Background(), r, func(_ *kgo.Record, err error) {
		p.bytes.Add(-size)
		answer <- err
	})

	timer := time.NewTimer(p.timeout)
	defer timer.Stop()
	var err error
	var unsent bool
	select {
	case err = <-answer:
		unsent = r.Partition < 0 || p.sent.Load() == sentBefore
	case <-timer.C:
		err = errors.New("no answer in " + p.timeout.String())
	case <-p.givenUp:
		err = errors.New("no answer before shutdown")
	}
	if err == nil {
		return nil
	}
	p.logThrottle.Do(func() { p.log.Error("Kafka has not acknowledged a write", "topic", topic, "error", err) })
	if p.lostReplies.Load() != lostBefore {
		return ErrUnknown
	}
	return classify(err, unsent, bytes == size && p.records.Load() == number)
}

// classify turns Kafka's error for a record into one of Accept's, given that no reply was lost.
//
// A record that has timed out or lost its partition is not stored only if it was
// never sent. A leader that is deposed while it waits for its replicas refuses a
// batch that they may have, and franz-go takes that for any other refusal.
//
// A batch that is too large fails every record of its partition, so a record is
// known to be too large only if it was alone.
func classify(err error, unsent, alone bool) error {
	is := func(target error) bool { return errors.Is(err, target) }
	switch tooLarge := is(kerr.MessageTooLarge) || is(kerr.RecordListTooLarge); {
	case tooLarge && alone:
		return ErrTooLarge
	case tooLarge, slices.ContainsFunc(refusals, is), unsent && (is(kgo.ErrRecordTimeout) || is(kerr.UnknownTopicOrPartition)):
		return ErrNotStored
	}
	return ErrUnknown
}

// refusals are the errors that a broker gives before it appends anything.
var refusals = []error{
	kerr.InvalidTopicException, kerr.InvalidRecord, kerr.InvalidTimestamp,
	kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism,
}

// OnBrokerE2E counts the batches that were sent, and those that were not answered.
// franz-go forgets such a loss as soon as a broker refuses the next try, and may
// then fail a record that has been stored.
func (p *producer) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e kgo.BrokerE2E) {
	if kmsg.Key(key) != kmsg.Produce || e.BytesWritten == 0 {
		return
	}
	p.sent.Add(1)
	if e.Err() != nil {
		p.lostReplies.Add(1)
	}
}

func (p *producer) stop() {
	p.stopping.Do(func() {
		p.stopped.Store(true)
		time.AfterFunc(stopGrace, loop.Guard(p.log, func() { close(p.givenUp) }))
	})
}

// close flushes nothing: the client of any record that is left has been told to retry.
func (p *producer) close() {
	p.stop()
	p.client.Load().Close()
}
