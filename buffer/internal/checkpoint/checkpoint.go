// Package checkpoint is what a drain commits for a partition, beside its offset.
//
// An offset alone cannot say that later writes are finished while an earlier one waits, nor
// which writes were on their way to the origin. So each commit carries a Checkpoint as its
// metadata. That needs no other store, and Kafka refuses it from a member that has lost its place.
package checkpoint

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"time"
)

// prefix gives the format's version. Unsigned varints in base64 follow it.
const prefix = "seawall1:"

// MaxHeads keeps a checkpoint within Kafka's default offset.metadata.max.bytes, which is 4,096.
const MaxHeads = 700

// A head is stored as its distance from the last, above these flags. With laneFlag, its lane's ID follows.
const (
	sentFlag = 1 << iota
	pooledFlag
	laneFlag
	flagBits = iota
)

// reservedLanes is how many lanes' IDs fit beside MaxHeads.
const reservedLanes = 16

// A Checkpoint says which records of a partition are finished.
//
// None at or after Frontier is. One before it is finished unless it is one of Heads, or
// follows one of them in its lane, as package drain defines that.
type Checkpoint struct {
	// TopicID tells a topic from an earlier one of its name. It is 0 if the brokers give none.
	TopicID  uint32
	Frontier int64
	// Heads holds the first unfinished record of each sender that has one before Frontier, in their order.
	Heads []Head
	// Unfinished counts the unfinished records before Frontier.
	Unfinished int64

	// Unrecorded is set if Redis lacks the outcomes of some finished records.
	Unrecorded *Unrecorded
	// Lost counts the records that Kafka has removed before they were finished.
	Lost int64

	// Orphans holds the heads that Within has found to be removed. It is not committed.
	Orphans []Head

	// Time is that of the commit. A running drain commits at least every Heartbeat, except
	// while it takes a partition over.
	Time time.Time
	// Halt says why the drain has stopped by itself, if it has.
	Halt Halt
}

// Heartbeat is how often a drain commits when nothing has changed.
const Heartbeat = 5 * time.Second

// A Head is a sender's first unfinished record.
type Head struct {
	Offset int64
	// Sent says that the origin may have it.
	Sent bool
	// Pooled says that it is the first of a pool, and that the later records of that pool follow it.
	Pooled bool
	// Lane is a LaneID if records before Frontier follow this one, and otherwise 0. It finds them
	// again if Kafka removes the head. The later heads go without it if the checkpoint has no room.
	Lane int64
}

// LaneID returns a hash of a lane's key.
func LaneID(key string) int64 {
	sum := sha256.Sum256([]byte(key))
	return int64(binary.BigEndian.Uint64(sum[:])>>9) + 1
}

// Unrecorded describes the outcomes that have not reached Redis.
type Unrecorded struct {
	// From is the lowest of their offsets.
	From int64
	// Status is that of all the accepted writes among them, or 0 if they differ.
	Status int
}

// Offset returns the offset to commit, which is that of the first unfinished record.
func (c *Checkpoint) Offset() int64 {
	if len(c.Heads) > 0 {
		return c.Heads[0].Offset
	}
	return c.Frontier
}

// Metadata returns the text to commit.
func (c *Checkpoint) Metadata() string {
	var from, status int64
	if u := c.Unrecorded; u != nil {
		from, status = u.From+1, int64(u.Status)
	}
	previous := c.Offset()
	numbers := []int64{
		int64(c.TopicID), previous, c.Frontier, c.Unfinished, from, status, c.Lost, c.Time.Unix(), int64(c.Halt.Cause), int64(c.Halt.Status),
	}
	spare := (MaxHeads - len(c.Heads)) / 2 // A lane's ID takes the room of two heads.
	for _, h := range c.Heads {
		n := (h.Offset - previous) << flagBits
		if h.Sent {
			n |= sentFlag
		}
		if h.Pooled {
			n |= pooledFlag
		}
		if previous = h.Offset; h.Lane != 0 && spare > -reservedLanes {
			spare--
			numbers = append(numbers, n|laneFlag, h.Lane)
		} else {
			numbers = append(numbers, n)
		}
	}
	var data []byte
	for _, n := range numbers {
		data = binary.AppendUvarint(data, uint64(n))
	}
	return prefix + base64.RawURLEncoding.EncodeToString(data)
}

// Parse reads a commit. One that no drain of ours has made, as after an operator has
// reset the offsets, says only that all before its offset is finished.
func Parse(offset int64, metadata string) Checkpoint {
	const fixed = 10
	n := readNumbers(metadata)
	if len(n) < fixed || n[1] != offset {
		return Checkpoint{Frontier: offset}
	}
	c := Checkpoint{
		TopicID: uint32(n[0]), Frontier: n[2], Unfinished: n[3], Lost: n[6], Time: time.Unix(n[7], 0), Halt: Halt{Cause(n[8]), int(n[9])},
	}
	if n[4] > 0 {
		c.Unrecorded = &Unrecorded{From: n[4] - 1, Status: int(n[5])}
	}
	for n = n[fixed:]; len(n) > 0; n = n[1:] {
		offset += n[0] >> flagBits
		h := Head{Offset: offset, Sent: n[0]&sentFlag != 0, Pooled: n[0]&pooledFlag != 0}
		if n[0]&laneFlag != 0 && len(n) > 1 {
			h.Lane, n = n[1], n[1:]
		}
		c.Heads = append(c.Heads, h)
	}
	return c
}

func readNumbers(metadata string) (numbers []int64) {
	text, ours := strings.CutPrefix(metadata, prefix)
	data, err := base64.RawURLEncoding.DecodeString(text)
	if !ours || err != nil {
		return nil
	}
	for len(data) > 0 {
		n, size := binary.Uvarint(data)
		if size <= 0 {
			return nil
		}
		numbers, data = append(numbers, int64(n)), data[size:]
	}
	return numbers
}

// Within returns the checkpoint as it applies to a partition that now holds the offsets from
// start up to end, in the topic with this ID. removed is how many unfinished records
// Kafka is known no longer to have. If there are Orphans, some that followed them may be gone too.
func (c Checkpoint) Within(topicID uint32, start, end int64) (_ Checkpoint, removed int64) {
	if c.TopicID != topicID && c.TopicID != 0 || c.Frontier < 0 || c.TopicID == 0 && c.Frontier > end {
		c = Checkpoint{} // nothing has been committed for this topic
	}
	var kept []Head
	for _, h := range c.Heads {
		if h.Offset >= start && h.Offset < end {
			kept = append(kept, h)
		} else {
			c.Orphans = append(c.Orphans, h)
		}
	}
	if removed = int64(len(c.Orphans)); start >= c.Frontier {
		removed, c.Orphans = c.Unfinished, nil
	}
	c.Unfinished -= removed
	removed += max(start-c.Frontier, 0)
	c.TopicID, c.Heads, c.Frontier, c.Lost = topicID, kept, min(max(c.Frontier, start), end), c.Lost+removed
	return c, removed
}

// Backlog returns how many records are unfinished in a partition that ends at end.
func (c *Checkpoint) Backlog(end int64) int64 { return c.Unfinished + max(end-c.Frontier, 0) }
