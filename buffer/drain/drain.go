// Package drain delivers buffered writes from Kafka to an HTTP origin.
//
// A session reads its partitions into a queue, in which each sender has a lane. The first write of a
// lane goes out when the rate allows, and a lane that must wait holds up no other. Before a write is sent,
// a checkpoint that says so is committed to Kafka. So whoever takes the partition over knows which writes
// the origin may have, and sends none of them again. A breaker decides whether a failure is the
// write's fault or the origin's, and halts the drain if it is the origin's.
package drain

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
	"seawall/buffer/internal/seal"
	"seawall/buffer/internal/topiclog"
	"seawall/internal/loop"
)

// A Drain is one member of a topic's consumer group.
type Drain struct {
	opts     Options
	settings atomic.Pointer[settings]
	queue    *queue
	recent   *recent

	// Run sets these. client reads at any offset, and writes to the dead-letter topic.
	client   *kgo.Client
	outcomes *outcomes

	// lostWithTopic counts lost writes until the new topic has a checkpoint to hold them.
	lostWithTopic atomic.Int64

	connected                                    atomic.Bool
	done, dead, inDoubt, repeats, lost, retries  atomic.Int64
	kafkaWarnings, retryWarnings, letterWarnings rate.Sometimes
}

// settings are Settings that are ready for use.
type settings struct {
	Settings
	origin *origin
	keys   *seal.Keys
}

// New returns a Drain, which does nothing until it is run and steered.
func New(opts Options) *Drain {
	d := &Drain{opts: opts, recent: newRecent(opts.Remember)}
	for _, throttle := range []*rate.Sometimes{&d.kafkaWarnings, &d.retryWarnings, &d.letterWarnings} {
		throttle.Interval = 10 * time.Second
	}
	d.queue = newQueue(d.clientOf, opts.Log)
	d.Reload(opts.Settings)
	return d
}

// Reload puts new settings in force. The writes under way finish under the old ones.
func (d *Drain) Reload(s Settings) {
	if old := d.settings.Swap(&settings{s, newOrigin(s), seal.New(s.Keys)}); old != nil {
		old.origin.close()
	}
	d.queue.configure(s)
}

// Steer passes on what the operator has said. A Drain sends nothing before the first call,
// so that one which starts during a pause keeps it.
func (d *Drain) Steer(c Control) { d.queue.steer(c) }

// clientOf returns the address that a record came from, or "".
func (d *Drain) clientOf(r *kgo.Record) string {
	w, err := record.Decode(r)
	if err != nil || w.Open(d.settings.Load().keys) != nil {
		return ""
	}
	return w.Envelope.Client
}

// Run delivers writes until ctx ends. It then finishes those that it has begun, and commits.
func (d *Drain) Run(ctx context.Context) (err error) {
	d.client, err = kgo.NewClient(slices.Concat(d.opts.Kafka, []kgo.Opt{
		// A second copy of a dead letter does no harm, and the client can then forget a topic at any time.
		kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(10 * time.Second),
	})...)
	if err != nil {
		return err
	}
	defer d.client.Close()
	d.outcomes = newOutcomes(receiptstore.Options{
		Redis: d.opts.Redis, Prefix: d.opts.RedisPrefix, Timeout: d.opts.RedisTimeout, Remember: d.opts.Remember, Log: d.opts.Log,
	})
	defer d.outcomes.close()
	defer func() { d.settings.Load().origin.close() }()

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { d.dispatch(life) })
	defer background.Wait()
	defer end()

	// Whatever happens to the topic, a new session starts from what Kafka has.
	for ctx.Err() == nil {
		err = nil
		if topic, _ := d.describe(ctx); topic != nil { // describe reports a failure
			err = d.runSession(ctx, topic)
		}
		if ctx.Err() == nil && err != nil {
			d.opts.Log.Warn("starting again from the last commit", "cause", err)
		}
		loop.Sleep(ctx, 500*time.Millisecond)
	}
	if errors.Is(err, errUncommitted) {
		return err
	}
	return nil
}

// describe asks for the topic, and notes whether Kafka answers.
func (d *Drain) describe(ctx context.Context) (*topiclog.Topic, error) {
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	topic, err := topiclog.Describe(asking, d.client, d.opts.Topic)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	d.connected.Store(err == nil)
	if err != nil {
		d.warnOfKafka("cannot read from Kafka", err)
	}
	return topic, err
}

func (d *Drain) warnOfKafka(message string, err error) {
	d.kafkaWarnings.Do(func() { d.opts.Log.Warn(message, "error", err) })
}

// dispatch starts each write once it is due, a worker is free and the rate allows it.
func (d *Drain) dispatch(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		j, wait := d.queue.take(time.Now())
		if j != nil {
			running.Go(func() { d.queue.end(j, d.deliver(j)) })
			continue
		}
		timer.Reset(wait)
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-d.queue.mayDispatch:
		}
	}
}

// Stats returns the counts and levels.
func (d *Drain) Stats() Stats {
	s := Stats{
		Done: d.done.Load(), Dead: d.dead.Load(), InDoubt: d.inDoubt.Load(), Repeats: d.repeats.Load(), Lost: d.lost.Load(),
		Retries: d.retries.Load(), Connected: d.connected.Load(),
	}
	s.InFlight, s.Waiting, s.Halt = d.queue.levels()
	return s
}
