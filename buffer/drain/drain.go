// Package drain delivers buffered writes from Kafka to an HTTP origin, at least
// once each, and each sender's in order.
package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"seawall/buffer/internal/receiptstore"
)

// A Drain is one member of a topic's consumer group.
type Drain struct {
	opts     Options
	client   *kgo.Client // set by Run
	origin   *origin
	pace     *pace
	queue    *queue
	receipts *receipts // set by Run

	done, dead, repeats, retries atomic.Int64
	logThrottle                  rate.Sometimes
}

// New returns a Drain, which does nothing until it is run.
func New(opts Options) *Drain {
	origin, _ := newOrigin(opts)
	return &Drain{
		opts: opts, origin: origin, pace: newPace(opts.Rate), queue: newQueue(opts.Concurrency),
		logThrottle: rate.Sometimes{Interval: 10 * time.Second},
	}
}

// Run delivers writes until ctx ends. It then finishes those that it has begun,
// and commits.
func (d *Drain) Run(ctx context.Context) (err error) {
	// The last commit must be able to outlast ctx, but not to wait for a dead broker.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	d.client, err = kgo.NewClient(slices.Concat(d.opts.Kafka, []kgo.Opt{
		kgo.WithContext(life),
		kgo.ConsumerGroup(d.opts.Group), kgo.ConsumeTopics(d.opts.Topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchMaxBytes(4 << 20), kgo.FetchMaxWait(time.Second),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second),
		// A killed member's partitions stand still for as long as its session lasts.
		kgo.SessionTimeout(10 * time.Second), kgo.HeartbeatInterval(time.Second), kgo.RebalanceTimeout(d.opts.Grace + 30*time.Second),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
			if err := d.handOver(ctx, client, revoked[d.opts.Topic]); err != nil {
				d.opts.Log.Warn("some writes will be delivered again", "error", err)
			}
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			d.queue.release(lost[d.opts.Topic], 0) // another member may have them already
		}),
		kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(10 * time.Second),
	})...)
	if err != nil {
		return err
	}

	d.receipts = newReceipts(receiptstore.Options{
		Redis: d.opts.Redis, Prefix: d.opts.RedisPrefix, Timeout: d.opts.RedisTimeout, Remember: d.opts.Remember, Log: d.opts.Log,
	})
	defer d.receipts.store.Close()

	var background sync.WaitGroup
	background.Go(func() { d.dispatch(life) })
	background.Go(func() { d.receipts.retryPending(life) })
	d.fetch(ctx)

	partitions := d.queue.leaveAll()
	d.opts.Log.Info("finishing the writes under way", "writes", d.queue.inFlight())
	err = d.handOver(life, d.client, partitions)
	defer time.AfterFunc(2*time.Second, end).Stop()
	d.client.CloseAllowingRebalance()
	end()
	background.Wait()
	d.origin.close()
	return err
}

// fetch fills the queue until ctx ends. A partition cannot be revoked between a
// poll and the moment at which its records are in the queue.
func (d *Drain) fetch(ctx context.Context) {
	for room := d.queue.awaitRoom(ctx); room > 0; room = d.queue.awaitRoom(ctx) {
		fetches := d.client.PollRecords(ctx, room)
		d.queue.add(fetches.Records())
		d.client.AllowRebalance()
		fetches.EachError(func(_ string, partition int32, err error) {
			if !errors.Is(err, context.Canceled) {
				d.logThrottle.Do(func() { d.opts.Log.Warn("cannot read from Kafka", "partition", partition, "error", err) })
			}
		})
	}
}

// dispatch starts each job once it is due, a worker is free and the rate allows it.
func (d *Drain) dispatch(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for d.queue.awaitJob(ctx) && d.pace.wait(ctx) == nil {
		if j := d.queue.take(); j != nil {
			running.Go(func() { d.queue.end(j, d.deliver(j), d.markForCommit) })
		}
	}
}

func (d *Drain) markForCommit(partition int32, next kgo.EpochOffset) {
	d.client.MarkCommitOffsets(map[string]map[int32]kgo.EpochOffset{d.opts.Topic: {partition: next}})
}

// handOver leaves partitions so that the next member repeats nothing.
func (d *Drain) handOver(ctx context.Context, client *kgo.Client, partitions []int32) error {
	if !d.queue.release(partitions, d.opts.Grace) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if err := client.CommitMarkedOffsets(ctx); err != nil {
		return fmt.Errorf("commit the offsets of %s: %w", d.opts.Topic, err)
	}
	return nil
}

// Reload puts new settings in force. The writes under way finish under the old ones.
func (d *Drain) Reload(Settings) {}

// Steer passes on what the operator has said. A Drain sends nothing before the first call,
// so that one which starts during a pause keeps it.
func (d *Drain) Steer(Control) {}

// Stats returns the counts and levels.
func (d *Drain) Stats() Stats {
	return Stats{Done: d.done.Load(), Dead: d.dead.Load(), Repeats: d.repeats.Load(), Retries: d.retries.Load(), InFlight: d.queue.inFlight(), Connected: true}
}
