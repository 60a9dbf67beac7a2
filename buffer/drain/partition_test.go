package drain

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/checkpoint"
	"seawall/buffer/internal/record"
)

// A drain works through a partition in any order that it may, and is killed again and again. Each
// successor knows only the last commit.
func TestNoWriteIsSentTwiceOrSkipped(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 19))
		senders := 1 + random.IntN([]int{3, 40, 100_000}[seed%3])
		log := make([]*kgo.Record, 300)
		if seed%7 == 2 {
			log = make([]*kgo.Record, 3*checkpoint.MaxHeads)
		}
		for i := range log {
			log[i] = &kgo.Record{Offset: int64(i), Key: fmt.Append(nil, random.IntN(senders))}
			if pools := int(seed % 4); pools > 0 && random.IntN(10) > 0 {
				log[i].Key = []byte(record.UnorderedKey(fmt.Sprint(random.IntN(pools)), fmt.Sprint(i)))
			}
		}

		sent, doubted, lastSent := map[int64]int{}, map[int64]bool{}, map[string]int64{}
		var committed checkpoint.Checkpoint
		var p *partition
		var running []*lane
		commit := func() {
			c := p.checkpoint()
			if len(c.Metadata()) > 4096 {
				t.Fatalf("seed %d: a checkpoint has %d bytes", seed, len(c.Metadata()))
			}
			committed = checkpoint.Parse(c.Offset(), c.Metadata())
			if want := int64(p.unfinished) + int64(len(log)) - p.next; committed.Backlog(int64(len(log))) != want {
				t.Fatalf("seed %d: the backlog is %d, want %d", seed, committed.Backlog(int64(len(log))), want)
			}
		}
		for p == nil || p.unfinished > 0 || p.next < int64(len(log)) {
			switch step := random.IntN(len(log)); {
			case p == nil || step == 0:
				p, running = newPartition(0, committed, max(committed.Offset()-random.Int64N(5), 0)), nil
			case step%5 == 0:
				for _, r := range log[p.next:min(int(p.next)+random.IntN(len(log)/4), len(log))] {
					p.add(r, 1<<14)
				}
			case step%5 < 3 && len(p.startable()) > 0:
				l := p.startable()[random.IntN(len(p.startable()))]
				if l.first.running || l.isPool() {
					continue
				}
				p.start(l)
				if offset := l.offsets[0]; l.first.sent {
					doubted[offset] = true
					p.running--
					p.finish(l)
					continue
				}
				l.first.sent = true
				commit()
				running = append(running, l)
			case len(running) > 0:
				i := random.IntN(len(running))
				l := running[i]
				running = append(running[:i], running[i+1:]...)
				p.running--
				if l.first.running = false; random.IntN(4) == 0 {
					l.first.sent = false // the origin is busy
					continue
				}
				offset := l.offsets[0]
				if last, ok := lastSent[l.key]; ok && last >= offset {
					t.Fatalf("seed %d: %d was sent after %d", seed, offset, last)
				}
				sent[offset], lastSent[l.key] = sent[offset]+1, offset
				if p.finish(l); random.IntN(2) == 0 {
					commit()
				}
			}
		}
		for offset := range int64(len(log)) {
			if sent[offset] > 1 || sent[offset] == 0 && !doubted[offset] {
				t.Fatalf("seed %d: %d was sent %d times", seed, offset, sent[offset])
			}
		}
	}
}

func TestLongLaneIsKeptAsOffsets(t *testing.T) {
	const room = 1 << 20
	p := newPartition(0, checkpoint.Checkpoint{}, 0)
	for offset := range int64(100_000) {
		p.add(&kgo.Record{Offset: offset, Key: fmt.Append(nil, offset%50), Value: make([]byte, 100)}, room)
	}
	if p.unfinished != 100_000 || p.bytes > room+2*recordOverhead || len(p.records) == 0 {
		t.Errorf("%d records take %d bytes", p.unfinished, p.bytes)
	}
}

// Kafka removes the start of a partition in which some senders are stuck, while a drain runs or while none does.
func TestLaterWritesOutliveARemovedHead(t *testing.T) {
	var log []*kgo.Record
	for offset := range poolLanes + 100 {
		key := record.UnorderedKey("address", fmt.Sprint(offset))
		if offset%10 == 0 {
			key = "ada"
		}
		log = append(log, &kgo.Record{Offset: int64(offset), Key: []byte(key)})
	}
	log = append(log, &kgo.Record{Offset: int64(len(log)), Key: []byte("bo")})
	for _, start := range []int64{1, 25, poolLanes + 70} {
		for _, running := range []bool{true, false} {
			p := newPartition(0, checkpoint.Checkpoint{TopicID: 1}, 0)
			for _, r := range log {
				p.add(r, 0)
			}
			p.start(p.lanes["bo"])
			p.finish(p.lanes["bo"])
			if !running {
				c := p.checkpoint()
				c, _ = checkpoint.Parse(c.Offset(), c.Metadata()).Within(1, start, int64(len(log)))
				p = newPartition(0, c, start)
				for _, r := range log[start:] {
					p.add(r, 0)
				}
			}
			p.trim(start)
			left := len(log) - 1 - int(start)
			if c := p.checkpoint(); c.Lost != start || p.unfinished != left || len(p.heads) < min(poolLanes, left*8/10) {
				t.Errorf("from %d, running %t: %d are lost, and %d are left in %d lanes", start, running, c.Lost, p.unfinished, len(p.heads))
			}
		}
	}
}
