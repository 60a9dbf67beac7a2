package drain

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/internal/loop"
)

// fetch fills the queue until ctx ends. A partition cannot be revoked between a
// poll and the moment at which its records are in the queue.
func (s *session) fetch(ctx context.Context) {
	consumer := s.consumer.Load()
	for ctx.Err() == nil {
		fetches := consumer.PollFetches(ctx)
		s.queue.add(fetches.Records(), s.recent.noteRecord)
		s.pauseFullPartitions()
		consumer.AllowRebalance()
		fetches.EachError(func(_ string, _ int32, err error) {
			switch _, truncated := errors.AsType[*kgo.ErrDataLoss](err); {
			case truncated, errors.Is(err, kerr.OffsetOutOfRange):
				s.restart(err)
			case ctx.Err() == nil:
				s.warnOfKafka("cannot read from Kafka", err)
			}
		})
	}
}

// keepReadingAhead resumes each partition when the queue has room for more of it.
func (s *session) keepReadingAhead(ctx context.Context) {
	for loop.Sleep(ctx, 10*time.Millisecond) {
		select {
		case <-ctx.Done():
		case <-s.queue.mayRead:
			s.pauseFullPartitions()
		}
	}
}

func (s *session) pauseFullPartitions() {
	s.pausing.Lock()
	defer s.pausing.Unlock()
	for number, wants := range s.queue.wantsRecords() {
		if s.paused[number] != wants {
			continue
		}
		s.paused[number] = !wants
		if which := map[string][]int32{s.opts.Topic: {number}}; wants {
			s.consumer.Load().ResumeFetchPartitions(which)
		} else {
			s.consumer.Load().PauseFetchPartitions(which)
		}
	}
}

// keepLoading reads again the records whose turn has come, and that there was no room for when they were fetched.
func (s *session) keepLoading(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.queue.mustLoad:
		}
		wanted := map[*partition]int64{}
		s.queue.each(func(p *partition) {
			if p.wanted >= 0 {
				wanted[p] = p.wanted
			}
		})
		for p, offset := range wanted {
			if err := s.load(ctx, p, offset); err != nil && ctx.Err() == nil {
				s.warnOfKafka("cannot read from Kafka", err)
				loop.Sleep(ctx, 500*time.Millisecond)
			}
		}
	}
}

var errCompacted = errors.New("a record has gone from the middle of the topic; set its cleanup.policy to delete")

func (s *session) load(ctx context.Context, p *partition, offset int64) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	records, _, err := s.topic.Load().Fetch(ctx, s.client, p.number, offset)
	if err == nil && len(records) > 0 && records[0].Offset > offset {
		err = errCompacted
		s.restart(err)
	}
	s.queue.change(func() {
		for _, r := range records {
			p.offer(r, s.queue.roomLocked())
		}
		if p.wanted == offset {
			p.wanted = -1
		}
	})
	return err
}
