package drain

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"seawall/buffer/internal/checkpoint"
	"seawall/internal/loop"
)

// keepCommitting commits whenever there is something to commit. All that has changed during
// one commit goes into the next, so a busy drain makes far fewer commits than it sends writes.
func (s *session) keepCommitting(ctx context.Context) {
	heartbeat := time.NewTicker(checkpoint.Heartbeat)
	defer heartbeat.Stop()
	for {
		all := false
		select {
		case <-ctx.Done():
			return
		case <-s.queue.mustCommit:
		case <-heartbeat.C:
			all = true
		}
		committing, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := s.commit(committing, all)
		cancel()
		if err != nil && loop.Sleep(ctx, 100*time.Millisecond) {
			if !errors.Is(err, kerr.RebalanceInProgress) && !errors.Is(err, kerr.IllegalGeneration) {
				s.warnOfKafka("no write is sent until Kafka takes a commit", err)
			}
			loop.Wake(s.queue.mustCommit)
		}
	}
}

// commit sends the checkpoints of the partitions that have changed, or of all.
func (s *session) commit(ctx context.Context, all bool) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	consumer := s.consumer.Load()
	if consumer == nil {
		return errors.New("the session has not begun")
	}
	// The generation is read first. If a partition has been lost since, Kafka refuses the commit.
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = s.opts.Group
	req.MemberID, req.Generation = consumer.GroupMetadata()
	partitions, awaited := s.queue.checkpoints(all)
	if len(partitions) == 0 {
		return nil
	}
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: s.opts.Topic, TopicID: s.topic.Load().UUID, Partitions: partitions}}

	err := errors.New("this drain is not in the group")
	if req.Generation >= 0 { // Kafka would take a commit without one for an operator's.
		err = commitError(req.RequestWith(ctx, consumer))
	}
	s.queue.change(func() {
		for p, workers := range awaited {
			if err != nil {
				p.changed, p.awaited = true, append(p.awaited, workers...)
				continue
			}
			for _, committed := range workers {
				close(committed)
			}
		}
	})
	return err
}

func commitError(resp *kmsg.OffsetCommitResponse, err error) error {
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkpoints returns what to commit, and the workers that wait for it.
func (q *queue) checkpoints(all bool) (commits []kmsg.OffsetCommitRequestTopicPartition, awaited map[*partition][]chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	awaited = map[*partition][]chan struct{}{}
	for _, p := range q.partitions {
		if p.restoring() || !p.changed && !all {
			continue
		}
		c, commit := p.checkpoint(), kmsg.NewOffsetCommitRequestTopicPartition()
		c.Time, c.Halt = time.Now(), q.haltLocked()
		commit.Partition, commit.Offset, commit.Metadata = p.number, c.Offset(), new(c.Metadata())
		commits, awaited[p] = append(commits, commit), p.awaited
		p.changed, p.awaited = false, nil
	}
	return commits, awaited
}
