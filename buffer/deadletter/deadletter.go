// Package deadletter lets an operator see the writes that failed or are in doubt, and
// replay or discard them.
//
// Kafka cannot remove a record, so a letter is closed by a later mark in the same topic. A letter
// is open if it is its write's newest, no mark covers it, and its receipt does not say that the
// write has since been accepted or queued again.
package deadletter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
	"seawall/buffer/internal/seal"
	"seawall/internal/keyring"
)

const (
	redisTimeout = 5 * time.Second
	kafkaTimeout = 30 * time.Second
	// A batch of letters is held in memory with its bodies.
	batchLetters = 256
	batchBytes   = 4 << 20
)

// Options configure a Box.
type Options struct {
	// Kafka says how the brokers are reached.
	Kafka []kgo.Opt
	// Topic is where the writes were, and DeadLetter where their letters are.
	Topic, DeadLetter string
	// DeadLetterGroup is the group that a drain of DeadLetter has, or would have. The letters
	// that it has finished are closed.
	DeadLetterGroup string

	// Redis, if set, holds receipts for as long as Remember says.
	Redis       redis.UniversalClient
	RedisPrefix string
	Remember    time.Duration
	// Keys open the headers and the origin's answers. Only List needs them.
	Keys keyring.Set
}

// A Box holds the dead letters of one topic.
type Box struct {
	opts     Options
	client   *kgo.Client
	receipts *receiptstore.Store
	keys     *seal.Keys
}

// Open returns a Box, which must be closed.
func Open(opts Options) (*Box, error) {
	client, err := kgo.NewClient(slices.Concat(opts.Kafka, []kgo.Opt{kgo.RetryTimeout(5 * time.Second), kgo.RecordDeliveryTimeout(kafkaTimeout)})...)
	if err != nil {
		return nil, err
	}
	return &Box{opts: opts, client: client, keys: seal.New(opts.Keys), receipts: receiptstore.New(receiptstore.Options{
		Redis: opts.Redis, Prefix: opts.RedisPrefix, Timeout: redisTimeout, Remember: opts.Remember, Log: slog.New(slog.DiscardHandler),
	})}, nil
}

// Close ends the connections to Kafka.
func (b *Box) Close() {
	b.receipts.Close()
	b.client.Close()
}

// A Result says what a call has done. After an error, it says what was done before.
type Result struct {
	// Failed and InDoubt count the writes that were listed, replayed or discarded.
	Failed  int `json:"failed"`
	InDoubt int `json:"in_doubt"`
	// LeftInDoubt counts the writes that a replay has left alone, since they were not asked for as in doubt.
	LeftInDoubt int `json:"left_in_doubt,omitzero"`
	// Missing holds the chosen receipts that have no open letter in the selection.
	Missing []string `json:"missing,omitzero"`
	// Unchecked says that Redis did not answer, so that some of the writes may have been delivered since.
	Unchecked bool `json:"unchecked,omitzero"`
}

func (r *Result) count(l *letter) {
	if l.State == receiptstore.InDoubt {
		r.InDoubt++
	} else {
		r.Failed++
	}
}

// A letter is a dead letter with its record, and its receipt as Redis had it.
type letter struct {
	record.Letter
	record  *kgo.Record
	receipt receiptstore.Outcome
}

func (l *letter) hasReceipt() bool { return l.ID != l.Source }

// settled reports whether the receipt says that the write has been accepted, or queued once more.
// It may also say queued because Redis missed the failure, and then it still has the first place.
func (l *letter) settled() bool {
	o := l.receipt
	if o.State != receiptstore.Queued {
		return o.State == receiptstore.Done
	}
	var offset int64
	rest, samePartition := strings.CutPrefix(l.Source, fmt.Sprintf("%s/%d/", o.Place.Topic, o.Place.Partition))
	if _, err := fmt.Sscan(rest, &offset); samePartition && err == nil && o.Place.Offset >= offset {
		return o.Place.Offset > offset
	}
	return o.Time.After(l.Time)
}

// eachBatch calls do with the open letters of a selection, the oldest first. It notes in
// result what is missing or unchecked.
func (b *Box) eachBatch(ctx context.Context, s Selection, result *Result, do func([]*letter) error) error {
	missing := map[string]bool{}
	for _, receipt := range s.Receipts {
		missing[receipt] = true
	}
	var batch []*letter
	size := 0
	flush := func() error {
		result.Unchecked = !b.lookUp(batch) || result.Unchecked
		open := slices.DeleteFunc(batch, (*letter).settled)
		for _, l := range open {
			delete(missing, l.ID)
		}
		if batch, size = nil, 0; len(open) == 0 {
			return nil
		}
		return do(open)
	}
	for l, err := range b.unmarked(ctx, s) {
		if err != nil {
			return err
		}
		if batch, size = append(batch, l), size+record.Size(l.record); len(batch) == batchLetters || size >= batchBytes {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if err := flush(); err != nil {
		return err
	}
	result.Missing = slices.DeleteFunc(slices.Clone(s.Receipts), func(receipt string) bool { return !missing[receipt] })
	if len(result.Missing) == 0 {
		result.Missing = nil
	}
	return nil
}

// lookUp reads the receipts side by side, so that they share round trips. It returns false if
// there is a Redis, and that has not answered.
func (b *Box) lookUp(batch []*letter) (answered bool) {
	if b.opts.Redis == nil {
		return true
	}
	var failed atomic.Bool
	var asking sync.WaitGroup
	for _, l := range batch {
		if l.hasReceipt() {
			asking.Go(func() {
				if l.receipt = b.receipts.Lookup(l.ID); !b.receipts.Up() {
					failed.Store(true)
				}
			})
		}
	}
	asking.Wait()
	return !failed.Load()
}

// List calls show with each open letter of a selection, the oldest first.
func (b *Box) List(ctx context.Context, s Selection, show func(*Entry) error) (result Result, _ error) {
	err := b.eachBatch(ctx, s, &result, func(batch []*letter) error {
		for _, l := range batch {
			if err := show(describe(l, b.keys)); err != nil {
				return err
			}
			result.count(l)
		}
		return nil
	})
	return result, err
}

// Discard closes the open letters of a selection. Their receipts stay as they are.
func (b *Box) Discard(ctx context.Context, s Selection) (result Result, _ error) {
	err := b.eachBatch(ctx, s, &result, func(batch []*letter) error {
		if err := b.mark(ctx, batch, record.Discarded); err != nil {
			return err
		}
		for _, l := range batch {
			result.count(l)
		}
		return nil
	})
	return result, err
}

// Replay queues the writes of a selection again. The origin may already have a write that is in
// doubt, so one goes only if the selection names its receipt or that state.
func (b *Box) Replay(ctx context.Context, s Selection) (result Result, _ error) {
	err := b.eachBatch(ctx, s, &result, func(batch []*letter) error {
		if result.Unchecked {
			return errors.New("the receipts cannot be read from Redis, and only they say whether a write has been queued again; try again when it answers")
		}
		if all := len(batch); !s.asksForDoubt() {
			batch = slices.DeleteFunc(batch, func(l *letter) bool { return l.State == receiptstore.InDoubt })
			result.LeftInDoubt += all - len(batch)
		}
		// An interrupt waits for the batch, so that it leaves no write both queued and open.
		if err := ctx.Err(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*kafkaTimeout)
		defer cancel()
		queued, err := b.requeue(ctx, batch)
		for _, l := range queued {
			result.count(l)
		}
		return errors.Join(err, b.mark(ctx, queued, record.Replayed))
	})
	return result, err
}

// requeue returns the letters whose writes Kafka has taken, also after an error.
func (b *Box) requeue(ctx context.Context, batch []*letter) (queued []*letter, err error) {
	topic, err := describeTopic(ctx, b.client, b.opts.Topic)
	if err != nil {
		return nil, err
	}
	records, letters := make([]*kgo.Record, len(batch)), map[*kgo.Record]*letter{}
	for i, l := range batch {
		records[i] = record.Replay(l.record, b.opts.Topic)
		letters[records[i]] = l
	}
	var reopening sync.WaitGroup
	defer reopening.Wait()
	for _, produced := range b.client.ProduceSync(ctx, records...) {
		r, l := produced.Record, letters[produced.Record]
		if produced.Err != nil {
			err = fmt.Errorf("write to the topic %s: %w", b.opts.Topic, produced.Err)
			continue
		}
		queued = append(queued, l)
		if b.opts.Redis != nil && l.hasReceipt() {
			w, _ := record.Decode(r) // the drain judges whether it can be sent
			place := receiptstore.Place{Topic: r.Topic, TopicID: topic.ID(), Partition: r.Partition, Offset: r.Offset, Room: w.Header.Get(record.RoomHeader)}
			// If this fails, the receipt keeps its state until the drain records the new one.
			reopening.Go(func() { _ = b.receipts.Reopen(l.receipt, place) })
		}
	}
	return queued, err
}

func (b *Box) mark(ctx context.Context, batch []*letter, why string) error {
	marks := make([]*kgo.Record, len(batch))
	for i, l := range batch {
		marks[i] = record.Mark{ID: l.ID, Until: l.Time, Why: why}.Record(b.opts.DeadLetter)
	}
	if err := b.client.ProduceSync(ctx, marks...).FirstErr(); err != nil {
		return fmt.Errorf("note in the topic %s that up to %d writes are %s: %w", b.opts.DeadLetter, len(batch), why, err)
	}
	return nil
}
