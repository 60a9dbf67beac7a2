package record

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/seal"
)

// The headers that a dead letter adds to its write.
const (
	failureHeader = "seawall-failure"
	sourceHeader  = "seawall-source"
	stateHeader   = "seawall-state"
	statusHeader  = "seawall-status"
	excerptHeader = "seawall-excerpt"
)

func isLetterHeader(h kgo.RecordHeader) bool {
	return h.Key == failureHeader || h.Key == sourceHeader || h.Key == stateHeader || h.Key == statusHeader || h.Key == excerptHeader
}

// MaxExcerpt bounds what a dead letter keeps of the origin's response.
const MaxExcerpt = 1024

// A Failure says why a write is in the dead-letter topic.
type Failure struct {
	// State is receiptstore.Failed or receiptstore.InDoubt.
	State string
	// Status is the origin's last, or 0.
	Status int
	Reason string
	// Excerpt is the start of the origin's response. It is sealed, since an error page may quote a cookie.
	Excerpt []byte
}

// DeadLetter returns a copy of r for a dead-letter topic, which says why it is there
// and where it came from.
func DeadLetter(r *kgo.Record, topic string, f Failure, keys *seal.Keys) *kgo.Record {
	headers := append(writeHeaders(r),
		kgo.RecordHeader{Key: failureHeader, Value: []byte(f.Reason[:min(len(f.Reason), MaxExcerpt)])},
		kgo.RecordHeader{Key: sourceHeader, Value: fmt.Appendf(nil, "%s/%d/%d", r.Topic, r.Partition, r.Offset)},
		kgo.RecordHeader{Key: stateHeader, Value: []byte(f.State)},
		kgo.RecordHeader{Key: statusHeader, Value: []byte(strconv.Itoa(f.Status))},
	)
	if len(f.Excerpt) > 0 {
		excerpt := keys.Seal(nil, f.Excerpt[:min(len(f.Excerpt), MaxExcerpt)], []byte(excerptHeader))
		headers = append(headers, kgo.RecordHeader{Key: excerptHeader, Value: base64.RawURLEncoding.AppendEncode(nil, excerpt)})
	}
	return &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: headers}
}

// writeHeaders returns the headers that a record had when it was first stored.
func writeHeaders(r *kgo.Record) []kgo.RecordHeader {
	return slices.DeleteFunc(slices.Clone(r.Headers), func(h kgo.RecordHeader) bool { return isLetterHeader(h) || h.Key == againHeader })
}

func header(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

// A Letter is what a dead letter says of its write.
type Letter struct {
	// ID is the write's receipt or, if it has none, its Source.
	ID string
	// Source is where the write was, as TOPIC/PARTITION/OFFSET.
	Source string
	// Time is when the drain gave up.
	Time time.Time
	// State is failed or in_doubt.
	State  string
	Status int
	Reason string

	excerpt string
}

// ReadLetter returns false if r is no dead letter.
func ReadLetter(r *kgo.Record) (Letter, bool) {
	l := Letter{
		Source: header(r, sourceHeader), Time: r.Timestamp,
		State: header(r, stateHeader), Reason: header(r, failureHeader), excerpt: header(r, excerptHeader),
	}
	l.ID = cmp.Or(header(r, receiptHeader), l.Source)
	l.Status, _ = strconv.Atoi(cmp.Or(header(r, statusHeader), strings.TrimPrefix(l.Reason, "status "))) // there may be none
	switch {
	case l.State != "": // The first release gave none.
	case receiptstore.MayHaveBeenProcessed(l.Status):
		l.State = receiptstore.InDoubt
	default:
		l.State = receiptstore.Failed
	}
	return l, l.Source != ""
}

// Excerpt returns the start of the origin's response, which may be empty.
func (l Letter) Excerpt(keys *seal.Keys) ([]byte, error) {
	if l.excerpt == "" {
		return nil, nil
	}
	return open(keys, []byte(l.excerpt), []byte(excerptHeader))
}

// Replay returns the record that has a drain deliver the write of a dead letter once more.
func Replay(letter *kgo.Record, topic string) *kgo.Record {
	l, _ := ReadLetter(letter)
	headers := append(writeHeaders(letter), kgo.RecordHeader{Key: againHeader, Value: []byte(l.State)})
	return &kgo.Record{Topic: topic, Key: letter.Key, Value: letter.Value, Headers: headers}
}
