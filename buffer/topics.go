package buffer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/topiclog"
	"seawall/internal/loop"
)

const describeEvery = 2 * time.Second

// topics follows what operators and Kafka's retention do to the topics.
type topics struct {
	client   *kgo.Client
	producer *producer
	changed  chan struct{}

	mu    sync.RWMutex // guards names and known
	names []string
	known map[string]sighting
}

// A sighting is a topic as it was last seen.
type sighting struct {
	*topiclog.Topic
	deleted bool
	at      time.Time // when the brokers were last asked with success
}

func newTopics(opts []kgo.Opt, p *producer) (*topics, error) {
	client, err := kgo.NewClient(opts...)
	return &topics{client: client, producer: p, changed: make(chan struct{}, 1), known: map[string]sighting{}}, err
}

func (t *topics) follow(names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.names = names
	loop.Wake(t.changed)
}

func (t *topics) watch(ctx context.Context) {
	for ctx.Err() == nil {
		t.mu.RLock()
		names := t.names
		t.mu.RUnlock()
		for _, name := range names {
			t.describe(ctx, name)
		}
		select {
		case <-ctx.Done():
		case <-t.changed:
		case <-time.After(describeEvery):
		}
	}
}

func (t *topics) describe(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	was, at := t.sighting(name), time.Now()
	topic, err := topiclog.Describe(ctx, t.client, name)
	now := sighting{Topic: topic, at: at}
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		now = sighting{Topic: was.Topic, deleted: true, at: at}
	case err != nil:
		return // The producer reports an outage.
	}
	t.mu.Lock()
	t.known[name] = now
	t.mu.Unlock()

	switch {
	case was.Topic == nil:
	case was.UUID != now.UUID:
		t.producer.renew(name)
	case len(was.Partitions) != len(now.Partitions):
		t.producer.client.Load().ForceMetadataRefresh()
	}
}

func (t *topics) sighting(name string) sighting {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.known[name]
}

// id returns a topic's ID, or 0 if that is not known.
func (t *topics) id(name string) uint32 {
	if s := t.sighting(name); s.Topic != nil {
		return s.ID()
	}
	return 0
}

// lacks reports whether Kafka is known no longer to have a record that it acknowledged at a time.
func (t *topics) lacks(p receiptstore.Place, stored time.Time) bool {
	const clockSkew = time.Second
	switch s := t.sighting(p.Topic); {
	case s.at.Before(stored.Add(clockSkew)):
		return false
	case s.deleted, p.TopicID != 0 && p.TopicID != s.ID(), int(p.Partition) >= len(s.Partitions):
		return true
	default:
		return p.Offset < s.Partitions[p.Partition].Start
	}
}
