package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"seawall/buffer/internal/checkpoint"
	"seawall/buffer/internal/topiclog"
	"seawall/internal/loop"
)

// A session is one membership of the group, for one incarnation of the topic.
type session struct {
	*Drain
	topic    atomic.Pointer[topiclog.Topic] // as last described
	consumer atomic.Pointer[kgo.Client]
	// restart ends the session for a cause.
	restart context.CancelCauseFunc

	committing sync.Mutex // keeps commits in order
	pausing    sync.Mutex // guards paused
	paused     map[int32]bool
}

var (
	errUncommitted  = errors.New("the last checkpoint was not committed, so the writes that were under way may end in doubt")
	errTopicGone    = errors.New("the topic has been deleted")
	errTopicChanged = errors.New("the topic has lost records or gained partitions")
)

// runSession returns why it has ended, or nil if ctx has and all is committed.
func (d *Drain) runSession(ctx context.Context, topic *topiclog.Topic) error {
	// The last commit must be able to outlast ctx, but not to wait for a dead broker.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	s := &session{Drain: d, paused: map[int32]bool{}}
	s.topic.Store(topic)
	reading, restart := context.WithCancelCause(ctx)
	defer restart(nil)
	s.restart = restart

	consumer, err := kgo.NewClient(slices.Concat(d.opts.Kafka, s.consumerOptions(life))...)
	if err != nil {
		return err
	}
	s.consumer.Store(consumer)
	var background sync.WaitGroup
	background.Go(func() { s.keepCommitting(life) })
	background.Go(func() { s.keepReadingAhead(reading) })
	background.Go(func() { s.keepLoading(reading) })
	background.Go(func() { s.watchTopic(reading) })
	background.Go(func() {
		for loop.Sleep(reading, time.Second) {
			s.catchUp(reading, true)
		}
	})
	s.fetch(reading)

	cause := context.Cause(reading)
	inFlight, _, _ := d.queue.levels()
	d.opts.Log.Info("finishing the writes under way", "writes", inFlight)
	if errors.Is(cause, errTopicGone) {
		s.abandonTopic()
	} else {
		err = s.handOver(life, d.queue.numbers())
	}
	defer time.AfterFunc(2*time.Second, end).Stop()
	consumer.CloseAllowingRebalance()
	end()
	background.Wait()
	s.drop(d.queue.numbers()) // Any that were assigned meanwhile have committed nothing.
	if ctx.Err() == nil {
		return cause
	}
	return err
}

func (s *session) consumerOptions(life context.Context) []kgo.Opt {
	topic := s.opts.Topic
	return []kgo.Opt{
		kgo.WithContext(life),
		kgo.ConsumerGroup(s.opts.Group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// A partition that is resumed waits for the fetch under way.
		kgo.FetchMaxBytes(4 << 20), kgo.FetchMaxPartitionBytes(topiclog.FetchBytes), kgo.FetchMaxWait(250 * time.Millisecond),
		// A killed member's partitions stand still for as long as its session lasts.
		kgo.SessionTimeout(10 * time.Second), kgo.HeartbeatInterval(time.Second), kgo.RebalanceTimeout(s.opts.Grace + 30*time.Second),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnOffsetsFetched(s.takeOver), kgo.AdjustFetchOffsetsFn(s.startOffsets),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			if err := s.handOver(life, revoked[topic]); err != nil {
				s.opts.Log.Warn("a partition was not handed over cleanly", "error", err)
			}
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { s.drop(lost[topic]) }),
	}
}

// takeOver puts newly assigned partitions into the queue, as their last checkpoints left them.
func (s *session) takeOver(ctx context.Context, _ *kgo.Client, committed *kmsg.OffsetFetchResponse) error {
	topic, err := s.describe(ctx)
	if err != nil {
		return err
	}
	if err := s.compare(topic); err != nil {
		s.restart(err)
		return err
	}
	for _, t := range committed.Topics {
		for _, c := range t.Partitions {
			if err := kerr.ErrorForCode(c.ErrorCode); err != nil {
				return err
			}
			if int(c.Partition) >= len(topic.Partitions) {
				s.restart(errTopicChanged)
				return errTopicChanged
			}
			var metadata string
			if c.Metadata != nil {
				metadata = *c.Metadata
			}
			held := topic.Partitions[c.Partition]
			saved, removed := checkpoint.Parse(c.Offset, metadata).Within(topic.ID(), held.Start, held.End)
			s.reportRemoved(c.Partition, removed)
			saved.Lost += s.lostWithTopic.Swap(0)
			s.queue.assign(newPartition(c.Partition, saved, max(saved.Offset()-lookBack, held.Start)), len(topic.Partitions))
		}
	}
	return nil
}

// startOffsets has each new partition read from where takeOver has set it to.
func (s *session) startOffsets(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	assigned := offsets[s.opts.Topic]
	s.queue.each(func(p *partition) {
		if _, isNew := assigned[p.number]; isNew {
			assigned[p.number] = kgo.NoResetOffset().At(p.next).WithEpoch(-1)
		}
	})
	return offsets, nil
}

// handOver leaves partitions so that the next member knows the outcome of every write that was sent.
func (s *session) handOver(ctx context.Context, numbers []int32) error {
	if !slices.ContainsFunc(s.queue.numbers(), func(n int32) bool { return slices.Contains(numbers, n) }) {
		return nil
	}
	s.queue.leave(numbers, s.opts.Grace)
	defer s.queue.remove(numbers)
	flushing, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	s.catchUp(flushing, false)

	ctx, cancel = context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err := s.commit(ctx, false)
	for err != nil && loop.Sleep(ctx, 100*time.Millisecond) {
		err = s.commit(ctx, false)
	}
	if err != nil {
		return fmt.Errorf("%s: %w: %w", s.opts.Topic, errUncommitted, err)
	}
	return nil
}

// drop leaves partitions for which nothing can be committed. The writes under way still
// finish, since their outcomes reach the next member through Redis.
func (s *session) drop(numbers []int32) {
	s.queue.leave(numbers, s.opts.Grace)
	s.queue.remove(numbers)
}

// abandonTopic counts the writes that were deleted with the topic.
func (s *session) abandonTopic() {
	numbers := s.queue.numbers()
	s.queue.leave(numbers, s.opts.Grace)
	var lost int64
	s.queue.each(func(p *partition) {
		lost += int64(p.unfinished) + max(s.topic.Load().Partitions[p.number].End-max(p.next, p.saved.Frontier), 0)
	})
	s.queue.remove(numbers)
	if lost > 0 {
		s.lost.Add(lost)
		s.lostWithTopic.Add(lost)
		s.opts.Log.Error("the topic has been deleted with writes that this group had not delivered", "writes", lost)
	}
}

// watchTopic restarts the session when the topic is no longer the one that it knows.
func (s *session) watchTopic(ctx context.Context) {
	for loop.Sleep(ctx, 2*time.Second) {
		topic, err := s.describe(ctx)
		switch {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			s.restart(errTopicGone)
		case err == nil:
			if err := s.compare(topic); err != nil {
				s.restart(err)
			}
		}
	}
}

// compare returns an error if the session cannot go on with a topic, and otherwise takes in its description.
func (s *session) compare(topic *topiclog.Topic) (err error) {
	switch known := s.topic.Load(); {
	case topic.UUID != known.UUID:
		return errTopicGone
	case len(topic.Partitions) != len(known.Partitions):
		return errTopicChanged
	}
	s.topic.Store(topic)
	s.queue.each(func(p *partition) {
		start := topic.Partitions[p.number].Start
		if !p.restoring() {
			s.reportRemoved(p.number, p.trim(start))
		}
		if p.next < start {
			err = errTopicChanged
		}
	})
	return err
}

func (s *session) reportRemoved(partition int32, writes int64) {
	if writes > 0 {
		s.lost.Add(writes)
		s.opts.Log.Error("Kafka has removed writes that this group is not known to have delivered", "partition", partition, "writes", writes)
	}
}
