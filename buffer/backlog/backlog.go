// Package backlog reads from Kafka how far a topic's drains have come, and keeps there what an
// operator has told them. It asks no drain, so it also works while none runs.
package backlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/checkpoint"
	"seawall/buffer/internal/topiclog"
)

// recent is the age up to which a checkpoint is taken to speak for a running drain.
const recent = 4 * checkpoint.Heartbeat

// ErrOtherConsumer is the error for a Queue whose group is only a guess, and has never committed.
var ErrOtherConsumer = errors.New("the file has no drain for the topic and none has committed, so another consumer may be reading it")

// A Queue is a topic, and the consumer group that drains it.
type Queue struct {
	Topic, Group string
	// Guessed says that no drain is configured, and that Group is the default.
	Guessed bool
}

// A Backlog is what a group has not finished. It covers the partitions of every member, and
// those that no member has.
type Backlog struct {
	Records int64
	// Oldest is when the oldest of them was stored. It is zero if there is none, or if it
	// could not be read.
	Oldest time.Time
	// Members counts the drains in the group.
	Members int
	// Halt says why some drain has stopped by itself, or is empty.
	Halt string
	// Lost is about how many records Kafka has ever removed before they were finished.
	Lost int64

	// stored counts the records that the topic has ever had.
	stored  int64
	topicID uint32
}

// Age returns how long the oldest record has waited, which is 0 if there is none.
func (b *Backlog) Age() (_ time.Duration, known bool) {
	if b.Oldest.IsZero() {
		return 0, b.Records == 0
	}
	return max(time.Since(b.Oldest), 0), true
}

// A meter measures one backlog, again and again.
type meter struct {
	client *kgo.Client
	queue  Queue
	// stamps holds the last fetch of each partition of the topic with this ID, so that no
	// record is fetched twice.
	stamps  map[int32][]stamp
	topicID uint32
}

type stamp struct {
	offset int64
	time   time.Time
}

func (m *meter) measure(ctx context.Context) (*Backlog, error) {
	// The commits come first. One that was newer than the description would lie past the topic's end.
	commits, err := fetchCommits(ctx, m.client, m.queue.Group, m.queue.Topic)
	if err != nil {
		return nil, err
	}
	topic, err := topiclog.Describe(ctx, m.client, m.queue.Topic)
	if err != nil {
		return nil, err
	}
	if m.queue.Guessed && len(commits) == 0 {
		return nil, ErrOtherConsumer
	}
	b := &Backlog{topicID: topic.ID()}
	if b.Members, err = m.countMembers(ctx); err != nil {
		return nil, fmt.Errorf("the group %s: %w", m.queue.Group, err)
	}
	heads := map[int32]int64{}
	for number, p := range topic.Partitions {
		commit := commits[int32(number)]
		c, _ := checkpoint.Parse(commit.At, commit.Metadata).Within(topic.ID(), p.Start, p.End)
		b.Lost, b.stored = b.Lost+c.Lost, b.stored+p.End
		if records := c.Backlog(p.End); records > 0 {
			b.Records, heads[int32(number)] = b.Records+records, c.Offset()
		}
		if b.Halt == "" && b.Members > 0 && time.Since(c.Time) < recent {
			b.Halt = c.Halt.String()
		}
	}
	b.Oldest = m.oldest(ctx, topic, heads)
	return b, nil
}

// fetchCommits returns what a group has committed for a topic, by partition.
func fetchCommits(ctx context.Context, client *kgo.Client, group, topic string) (map[int32]kadm.Offset, error) {
	all, err := kadm.NewClient(client).FetchOffsets(ctx, group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("the group %s: %w", group, err)
	}
	commits := map[int32]kadm.Offset{}
	for partition, commit := range all[topic] {
		if commit.Err != nil {
			return nil, fmt.Errorf("the group %s: %w", group, commit.Err)
		}
		if commit.At >= 0 {
			commits[partition] = commit.Offset
		}
	}
	return commits, nil
}

// countMembers leaves out the members that read only other topics.
func (m *meter) countMembers(ctx context.Context) (members int, _ error) {
	groups, err := kadm.NewClient(m.client).DescribeGroups(ctx, m.queue.Group)
	group := groups[m.queue.Group]
	if err := errors.Join(err, group.Err); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return 0, err
	}
	for _, member := range group.Members {
		// During a rebalance the brokers do not say what a member reads.
		if joined, ok := member.Join.AsConsumer(); !ok || len(joined.Topics) == 0 || slices.Contains(joined.Topics, m.queue.Topic) {
			members++
		}
	}
	return members, nil
}

// oldest returns the earliest time of the records at heads. It is zero if one cannot be read, as
// when the login may only write to the topic.
func (m *meter) oldest(ctx context.Context, topic *topiclog.Topic, heads map[int32]int64) (earliest time.Time) {
	if m.stamps == nil || m.topicID != topic.ID() {
		m.stamps, m.topicID = map[int32][]stamp{}, topic.ID()
	}
	for partition, head := range heads {
		stamps := m.stamps[partition]
		i := slices.IndexFunc(stamps, func(s stamp) bool { return s.offset == head })
		if i < 0 {
			records, _, err := topic.Fetch(ctx, m.client, partition, head)
			if err != nil || len(records) == 0 {
				return time.Time{}
			}
			stamps, i = make([]stamp, len(records)), 0
			for j, r := range records {
				stamps[j] = stamp{r.Offset, r.Timestamp}
			}
			m.stamps[partition] = stamps
		}
		if at := stamps[i].time; earliest.IsZero() || at.Before(earliest) {
			earliest = at
		}
	}
	return earliest
}
