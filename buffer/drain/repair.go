package drain

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"seawall/buffer/internal/checkpoint"
	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
	"seawall/buffer/internal/topiclog"
)

// A gap is the outcomes of one partition that Redis has not taken.
type gap struct {
	checkpoint.Unrecorded
	in          *partition
	count       int
	needsRepair bool
}

// catchUp gives Redis the outcomes that it has missed, and then takes them out of the checkpoints.
// Those in memory are flushed. With repair, the others are worked out from what Kafka has.
func (s *session) catchUp(ctx context.Context, repair bool) {
	var gaps []gap
	s.queue.each(func(p *partition) {
		if u := p.saved.Unrecorded; u != nil && !p.restoring() && (repair || !p.needsRepair) {
			gaps = append(gaps, gap{*u, p, p.unrecordedCount, p.needsRepair})
		}
	})
	if !s.outcomes.flush(ctx) {
		return
	}
	for _, g := range gaps {
		if g.needsRepair && s.outcomes.hasRedis {
			if s.outcomes.store.Ping() != nil {
				return
			}
			if err := s.repair(ctx, g); err != nil {
				s.warnOfKafka("cannot bring old receipts up to date yet", err)
				return
			}
		}
		s.queue.change(func() {
			if p := g.in; p.unrecordedCount == g.count {
				p.saved.Unrecorded, p.needsRepair, p.changed = nil, false, true
			}
		})
	}
}

// repair records the outcomes of a gap's finished writes. One that has no dead letter is done.
// The origin's responses are lost.
func (s *session) repair(ctx context.Context, g gap) error {
	// Which writes are finished is settled first, so that each of them has its letter by now if it has one.
	var unfinished []int64
	var frontier int64
	s.queue.change(func() {
		frontier = g.in.saved.Frontier
		for _, l := range g.in.heads {
			unfinished = append(unfinished, l.offsets...)
		}
	})
	slices.Sort(unfinished)
	failures, err := s.failuresIn(ctx, g)
	if err != nil {
		return err
	}
	const batchSize = 256
	topic, batch := s.topic.Load(), map[string]receiptstore.Outcome{}
	for r, err := range topic.Scan(ctx, s.client, g.in.number, max(g.From, topic.Partitions[g.in.number].Start), frontier) {
		if err != nil {
			return err
		}
		w, _ := record.Decode(r) // a write that cannot be sent has a dead letter
		if _, waits := slices.BinarySearch(unfinished, r.Offset); waits || w.Receipt == "" {
			continue
		}
		outcome, failed := failures[idOf(w)]
		// A write that was sent again after its letter, and has no later one, is done too.
		if !failed || w.Again != "" && outcome.Time.Before(r.Timestamp) {
			outcome = receiptstore.Outcome{State: receiptstore.Done, Status: g.Status, Time: time.Now()}
		}
		batch[w.Receipt] = outcome
		if len(batch) == batchSize {
			if err := s.outcomes.store.Repair(batch); err != nil {
				return err
			}
			clear(batch)
		}
	}
	return s.outcomes.store.Repair(batch)
}

// failuresIn returns the outcomes of a gap's dead letters, by the IDs that their writes share with any copies.
func (s *session) failuresIn(ctx context.Context, g gap) (map[[16]byte]receiptstore.Outcome, error) {
	failures := map[[16]byte]receiptstore.Outcome{}
	letters, err := topiclog.Describe(ctx, s.client, s.opts.DeadLetter)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return failures, nil
	}
	if err != nil {
		return nil, err
	}
	prefix := s.opts.Topic + "/" + strconv.Itoa(int(g.in.number)) + "/"
	for r, err := range letters.All(ctx, s.client) {
		if err != nil {
			return nil, err
		}
		if l, _ := record.ReadLetter(r); strings.HasPrefix(l.Source, prefix) { // any other record has no source
			w, _ := record.Decode(r)
			failures[idOf(w)] = receiptstore.Outcome{State: l.State, Status: l.Status, Time: l.Time}
		}
	}
	return failures, nil
}
