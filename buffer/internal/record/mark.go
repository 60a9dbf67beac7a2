package record

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	markFormat   = "mark-1"
	closesHeader = "seawall-closes"
	untilHeader  = "seawall-until"
)

// Why a Mark was made.
const (
	Replayed  = "replayed"
	Discarded = "discarded"
	Delivered = "delivered" // the sender tried again, and the origin accepted the write
)

// A Mark says that the dead letters of one write need no more attention. Kafka cannot
// remove a record, so the mark is one more record in the dead-letter topic.
type Mark struct {
	// ID is that of the letters. The mark covers those whose Time is not after Until.
	ID    string
	Until time.Time
	Why   string
}

// Record returns the mark's record.
func (m Mark) Record(topic string) *kgo.Record {
	return &kgo.Record{Topic: topic, Key: []byte(m.ID), Value: []byte{}, Headers: []kgo.RecordHeader{
		{Key: formatHeader, Value: []byte(markFormat)},
		{Key: closesHeader, Value: []byte(m.ID)},
		{Key: untilHeader, Value: []byte(formatTime(m.Until))},
		{Key: stateHeader, Value: []byte(m.Why)},
	}}
}

// ReadMark returns false if r is no mark.
func ReadMark(r *kgo.Record) (Mark, bool) {
	if header(r, formatHeader) != markFormat {
		return Mark{}, false
	}
	until, err := time.Parse(time.RFC3339, header(r, untilHeader))
	return Mark{ID: header(r, closesHeader), Until: until, Why: header(r, stateHeader)}, err == nil
}
