// Package topiclog reads a topic at any offset, without a consumer's state.
package topiclog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FetchBytes is about how much one fetch returns of a partition. It always returns one batch.
const FetchBytes = 256 << 10

// A Topic is a topic as it was when it was described.
type Topic struct {
	Name       string
	UUID       [16]byte
	Partitions []Partition // by their numbers
}

// A Partition holds the offsets from Start up to End.
type Partition struct {
	Start, End int64
	leader     int32
}

// ID returns a short form of the UUID, which changes when the topic is made again.
// It is 0 if the brokers are too old to give one.
func (t *Topic) ID() uint32 { return binary.BigEndian.Uint32(t.UUID[:]) }

// Describe asks the brokers about a topic. If there is none of that name, the error is
// kerr.UnknownTopicOrPartition.
func Describe(ctx context.Context, client *kgo.Client, name string) (*Topic, error) {
	// A request of our own passes the client's cache of metadata.
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	if len(resp.Topics) != 1 {
		return nil, fmt.Errorf("the brokers say nothing of the topic %s", name)
	}
	found := resp.Topics[0]
	if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
		return nil, fmt.Errorf("the topic %s: %w", name, err)
	}
	admin := kadm.NewClient(client)
	starts, startsErr := admin.ListStartOffsets(ctx, name)
	ends, endsErr := admin.ListEndOffsets(ctx, name)
	if err := errors.Join(startsErr, endsErr, starts.Error(), ends.Error()); err != nil {
		return nil, fmt.Errorf("the topic %s: %w", name, err)
	}

	t := &Topic{Name: name, UUID: found.TopicID, Partitions: make([]Partition, len(found.Partitions))}
	for _, p := range found.Partitions {
		start, hasStart := starts.Lookup(name, p.Partition)
		end, hasEnd := ends.Lookup(name, p.Partition)
		if !hasStart || !hasEnd || int(p.Partition) >= len(t.Partitions) {
			return nil, fmt.Errorf("the topic %s is being changed", name)
		}
		t.Partitions[p.Partition] = Partition{Start: start.Offset, End: end.Offset, leader: p.Leader}
	}
	return t, nil
}

// Fetch returns the next few records from an offset on, and the offset that follows them. It does not
// wait for new ones. After an error, describe the topic again, since the partition may have moved.
func (t *Topic) Fetch(ctx context.Context, client *kgo.Client, partition int32, offset int64) (_ []*kgo.Record, next int64, _ error) {
	part := kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = partition, offset, FetchBytes
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch, req.MaxBytes = -1, -1, FetchBytes
	req.Topics = []kmsg.FetchRequestTopic{{Topic: t.Name, TopicID: t.UUID, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	resp, err := req.RequestWith(ctx, client.Broker(int(t.Partitions[partition].leader)))
	if err != nil {
		return nil, offset, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, offset, errors.Join(errors.New("the broker has not answered for the partition"), kerr.ErrorForCode(resp.ErrorCode))
	}
	opts := kgo.ProcessFetchPartitionOpts{Topic: t.Name, Partition: partition, Offset: offset}
	fetched, next := kgo.ProcessFetchPartition(opts, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return fetched.Records, next, fetched.Err
}

// Scan yields the records of a partition from one offset up to another. An error is the last that it yields.
func (t *Topic) Scan(ctx context.Context, client *kgo.Client, partition int32, from, to int64) iter.Seq2[*kgo.Record, error] {
	return func(yield func(*kgo.Record, error) bool) {
		for from < to {
			records, next, err := t.Fetch(ctx, client, partition, from)
			if err == nil && next <= from {
				err = errors.New("the partition has become shorter")
			}
			if err != nil {
				yield(nil, fmt.Errorf("read %s/%d at %d: %w", t.Name, partition, from, err))
				return
			}
			for _, r := range records {
				if r.Offset >= to || !yield(r, nil) {
					return
				}
			}
			from = next
		}
	}
}

// All yields every record that the topic held when it was described, one partition after another.
// An error is the last that it yields.
func (t *Topic) All(ctx context.Context, client *kgo.Client) iter.Seq2[*kgo.Record, error] {
	return func(yield func(*kgo.Record, error) bool) {
		for number, p := range t.Partitions {
			for r, err := range t.Scan(ctx, client, int32(number), p.Start, p.End) {
				if !yield(r, err) || err != nil {
					return
				}
			}
		}
	}
}
