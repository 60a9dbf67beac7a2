package deadletter

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/record"
	"seawall/buffer/internal/topiclog"
)

// An index has an item for each write, by a hash of its ID. It holds no part of a record.
type index map[[16]byte]item

type item struct {
	// The newest letter's place, its time in milliseconds, and whether it is selected.
	offset, time int64
	partition    int32
	selected     bool
	// marked is the latest time that a mark covers.
	marked int64
}

func (i item) wanted() bool { return i.selected && i.time > i.marked }

func hashID(id string) [16]byte {
	sum := sha256.Sum256([]byte(id))
	return [16]byte(sum[:])
}

func describeTopic(ctx context.Context, client *kgo.Client, name string) (*topiclog.Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	return topiclog.Describe(ctx, client, name)
}

// unmarked yields the selected letters that are their writes' newest, and that no mark covers. It
// reads the topic twice, since a mark may lie in any partition. An error is the last that it yields.
func (b *Box) unmarked(ctx context.Context, s Selection) iter.Seq2[*letter, error] {
	return func(yield func(*letter, error) bool) {
		topic, err := describeTopic(ctx, b.client, b.opts.DeadLetter)
		var all index
		if err == nil {
			all, err = b.index(ctx, topic, s)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for r, err := range byTime(b.scans(ctx, topic, all)) {
			if err != nil {
				yield(nil, err)
				return
			}
			l, ok := record.ReadLetter(r)
			i := all[hashID(l.ID)]
			if ok && i.wanted() && i.partition == r.Partition && i.offset == r.Offset && !yield(&letter{Letter: l, record: record.Clone(r)}, nil) {
				return
			}
		}
	}
}

func (b *Box) index(ctx context.Context, topic *topiclog.Topic, s Selection) (index, error) {
	drained, err := b.drained(ctx)
	if err != nil {
		return nil, err
	}
	all, receipts := index{}, map[string]bool{}
	for _, receipt := range s.Receipts {
		receipts[receipt] = true
	}
	chosen := func(id string) bool { return len(receipts) == 0 || receipts[id] }
	for r, err := range topic.All(ctx, b.client) {
		if err != nil {
			return nil, err
		}
		if m, ok := record.ReadMark(r); ok && chosen(m.ID) {
			i := all[hashID(m.ID)]
			i.marked = max(i.marked, m.Until.UnixMilli())
			all[hashID(m.ID)] = i
		}
		// Several topics may share one for their dead letters.
		if l, ok := record.ReadLetter(r); ok && chosen(l.ID) && strings.HasPrefix(l.Source, b.opts.Topic+"/") {
			if id := hashID(l.ID); l.Time.UnixMilli() >= all[id].time {
				selected := r.Offset >= drained[r.Partition].At && s.matches(l)
				all[id] = item{offset: r.Offset, time: l.Time.UnixMilli(), partition: r.Partition, selected: selected, marked: all[id].marked}
			}
		}
	}
	return all, nil
}

// drained returns how far a drain of the dead-letter topic itself has come, by partition.
func (b *Box) drained(ctx context.Context) (map[int32]kadm.OffsetResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	commits, err := kadm.NewClient(b.client).FetchOffsets(ctx, b.opts.DeadLetterGroup)
	// The drains have this login too, so none has been in a group that is forbidden to it.
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) && !errors.Is(err, kerr.GroupAuthorizationFailed) {
		return nil, fmt.Errorf("the group %s: %w", b.opts.DeadLetterGroup, err)
	}
	return commits[b.opts.DeadLetter], nil
}

// scans returns a scan of each partition that has wanted letters, from the first of them to the last.
func (b *Box) scans(ctx context.Context, topic *topiclog.Topic, all index) (scans []iter.Seq2[*kgo.Record, error]) {
	type span struct{ from, to int64 }
	spans := map[int32]span{}
	for _, i := range all {
		if s, seen := spans[i.partition]; i.wanted() && seen {
			spans[i.partition] = span{min(s.from, i.offset), max(s.to, i.offset+1)}
		} else if i.wanted() {
			spans[i.partition] = span{i.offset, i.offset + 1}
		}
	}
	for partition, s := range spans {
		scans = append(scans, topic.Scan(ctx, b.client, partition, s.from, s.to))
	}
	return scans
}

// byTime merges scans by their records' times, and keeps the order of each.
func byTime(scans []iter.Seq2[*kgo.Record, error]) iter.Seq2[*kgo.Record, error] {
	type cursor struct {
		next func() (*kgo.Record, error, bool)
		at   *kgo.Record
	}
	return func(yield func(*kgo.Record, error) bool) {
		var cursors []cursor
		advance := func(c cursor) bool {
			r, err, ok := c.next()
			if err != nil {
				yield(nil, err)
				return false
			}
			if ok {
				i, _ := slices.BinarySearchFunc(cursors, r, func(c cursor, r *kgo.Record) int { return c.at.Timestamp.Compare(r.Timestamp) })
				cursors = slices.Insert(cursors, i, cursor{c.next, r})
			}
			return true
		}
		for _, scan := range scans {
			next, stop := iter.Pull2(scan)
			defer stop()
			if !advance(cursor{next: next}) {
				return
			}
		}
		for len(cursors) > 0 {
			first := cursors[0]
			cursors = slices.Delete(cursors, 0, 1)
			if !yield(first.at, nil) || !advance(first) {
				return
			}
		}
	}
}
