// Package record is the form that a write takes in Kafka.
package record

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/net/http/httpguts"

	"seawall/buffer/internal/seal"
	"seawall/internal/web"
)

// version is the format's. Headers may be added within a version.
const version = "1"

// The names of the headers that a reader needs.
const (
	formatHeader   = "seawall-format"
	methodHeader   = "seawall-method"
	hostHeader     = "seawall-host"
	pathHeader     = "seawall-path"
	receiptHeader  = "seawall-receipt"
	timeHeader     = "seawall-time"
	envelopeHeader = "seawall-sealed"
	againHeader    = "seawall-again"
	printHeader    = "seawall-fingerprint"
)

// The fields of Write.Header that say who sent a write, and which write it is.
const (
	KeyHeader     = "idempotency-key"
	VisitorHeader = "seawall-visitor"
	RoomHeader    = "seawall-room"
)

// Via marks a request that a drain sends.
const Via = "1.1 seawall-drain"

// MaxSize bounds a record's Size. It leaves room, within Kafka's default limit, for
// what a dead letter adds.
const MaxSize = 990_000

// A Write is a request that is delivered later.
type Write struct {
	Method, Host, Target string
	Receipt              string
	Time                 time.Time
	// Fingerprint is a hash of the request, if a repeat of it could be stored too.
	Fingerprint string
	// Again is set if the write has been delivered before, and may be delivered once more.
	// It is the state in which that delivery ended: failed or in_doubt.
	Again string
	// Header holds the fields that any consumer can read.
	Header web.Header
	// Envelope is empty in a decoded write until that is opened.
	Envelope Envelope
	Body     []byte

	sealed []byte // the envelope, as a decoded record had it
}

// ID returns what all copies of a write have in common.
func (w *Write) ID() string { return cmp.Or(w.Header.Get(KeyHeader), w.Receipt) + w.Fingerprint }

// UnorderedKey returns the key of a write that keeps no order with any other. Those that come
// from one address have a pool in common, so that a drain can keep them from crowding out the rest.
func UnorderedKey(pool, id string) string { return pool + "." + id }

// PoolOf returns the pool of a key from UnorderedKey, and "" for any other.
func PoolOf(key []byte) string {
	if pool, _, unordered := bytes.Cut(key, []byte(".")); unordered {
		return string(key[:len(pool)+1])
	}
	return ""
}

// Encode returns the record of w, which shares only its body with it, and is good until scratch is used again.
// Records of one key keep their order.
func Encode(w *Write, topic, key string, keys *seal.Keys, scratch *Scratch) *kgo.Record {
	r := &kgo.Record{Topic: topic, Key: []byte(key), Value: w.Body, Timestamp: w.Time, Headers: make([]kgo.RecordHeader, 0, 8+len(w.Header))}
	if r.Value == nil {
		r.Value = []byte{} // nil would be a tombstone
	}
	own := append(make(web.Header, 0, 16), web.Header{
		{Name: formatHeader, Value: version},
		{Name: methodHeader, Value: w.Method},
		{Name: hostHeader, Value: w.Host},
		{Name: pathHeader, Value: w.Target},
		{Name: receiptHeader, Value: w.Receipt},
		{Name: timeHeader, Value: formatTime(w.Time)},
	}...)
	if w.Fingerprint != "" {
		own.Add(printHeader, w.Fingerprint)
	}
	if w.Again != "" {
		own.Add(againHeader, w.Again)
	}
	values := make([]byte, 0, 256)
	add := func(name, value string) {
		values = append(values, value...)
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: slices.Clip(values[len(values)-len(value):])})
	}
	for _, f := range own {
		add(f.Name, f.Value)
	}
	for _, f := range w.Header {
		add(strings.Clone(f.Name), f.Value)
	}
	r.Headers = append(r.Headers, kgo.RecordHeader{Key: envelopeHeader, Value: w.seal(keys, scratch)})
	return r
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z07:00") }

// Size returns about how many bytes a record holds.
func Size(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// Clone returns a copy of a fetched record. The original keeps all that was fetched with it in memory.
func Clone(r *kgo.Record) *kgo.Record {
	c := &kgo.Record{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp,
		Key: slices.Clone(r.Key), Value: slices.Clone(r.Value), Headers: make([]kgo.RecordHeader, len(r.Headers)),
	}
	for i, h := range r.Headers {
		c.Headers[i] = kgo.RecordHeader{Key: strings.Clone(h.Key), Value: slices.Clone(h.Value)}
	}
	return c
}

// Decode returns the write that a record holds. If it holds none that can be
// sent, the write may still have its Receipt.
func Decode(r *kgo.Record) (*Write, error) {
	w := &Write{Body: r.Value}
	var format string
	var err error
	for _, h := range r.Headers {
		switch h.Key {
		case formatHeader:
			format = string(h.Value)
		case methodHeader:
			w.Method = string(h.Value)
		case hostHeader:
			w.Host = string(h.Value)
		case pathHeader:
			w.Target = string(h.Value)
		case receiptHeader:
			w.Receipt = string(h.Value)
		case timeHeader:
			w.Time, _ = time.Parse(time.RFC3339, string(h.Value)) // the record's own time stands in
		case printHeader:
			w.Fingerprint = string(h.Value)
		case againHeader:
			w.Again = string(h.Value)
		case envelopeHeader:
			w.sealed = h.Value
			continue
		default:
			if isLetterHeader(h) {
				continue
			}
			w.Header.Add(h.Key, string(h.Value))
		}
		if !httpguts.ValidHeaderFieldName(h.Key) || !httpguts.ValidHeaderFieldValue(string(h.Value)) {
			err = errors.New("a header cannot be sent in HTTP")
		}
	}
	w.Time = cmp.Or(w.Time, r.Timestamp)
	switch {
	case format != version:
		err = errors.New("the record is not in format " + version)
	case !httpguts.ValidHeaderFieldName(w.Method), !httpguts.ValidHostHeader(w.Host), !strings.HasPrefix(w.Target, "/"), strings.ContainsAny(w.Target, " \t"):
		err = errors.New("the method, host or path cannot be sent in HTTP")
	}
	return w, err
}

// Sent returns the header that the origin receives, once the write has been opened.
func (w *Write) Sent() web.Header {
	own := web.Header{{Name: receiptHeader, Value: w.Receipt}, {Name: timeHeader, Value: formatTime(w.Time)}, {Name: "via", Value: Via}}
	return slices.Concat(w.Header, w.Envelope.Header, own)
}
