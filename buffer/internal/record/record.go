// Package record is the form that a write takes in Kafka.
package record

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/net/http/httpguts"

	"seawall/internal/web"
)

// version is the format's. Headers may be added within a version.
const version = "1"

// The names of the headers that a reader needs.
const (
	formatHeader  = "seawall-format"
	methodHeader  = "seawall-method"
	hostHeader    = "seawall-host"
	pathHeader    = "seawall-path"
	receiptHeader = "seawall-receipt"
	timeHeader    = "seawall-time"
)

// Via marks a request that a drain sends.
const Via = "1.1 seawall-drain"

// A Write is a request that is delivered later.
type Write struct {
	Method, Host, Target string
	Receipt              string
	Time                 time.Time
	// Header is all else that the origin is told.
	Header web.Header
	Body   []byte
}

// Encode returns the record of w, which shares only its body with it. Records of
// one key keep their order.
func Encode(w *Write, topic, key string) *kgo.Record {
	r := &kgo.Record{Topic: topic, Key: []byte(key), Value: w.Body, Timestamp: w.Time, Headers: make([]kgo.RecordHeader, 0, 6+len(w.Header))}
	if r.Value == nil {
		r.Value = []byte{} // nil would be a tombstone
	}
	own := web.Header{
		{Name: formatHeader, Value: version},
		{Name: methodHeader, Value: w.Method},
		{Name: hostHeader, Value: w.Host},
		{Name: pathHeader, Value: w.Target},
		{Name: receiptHeader, Value: w.Receipt},
		{Name: timeHeader, Value: formatTime(w.Time)},
	}
	for _, f := range append(own, w.Header...) {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: strings.Clone(f.Name), Value: []byte(f.Value)})
	}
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

// Decode returns the write that a record holds. If it holds none that can be
// sent, the write may still have its Receipt.
func Decode(r *kgo.Record) (*Write, error) {
	w := &Write{Body: r.Value}
	var format string
	var err error
	for _, h := range r.Headers {
		switch value := string(h.Value); h.Key {
		case formatHeader:
			format = value
		case methodHeader:
			w.Method = value
		case hostHeader:
			w.Host = value
		case pathHeader:
			w.Target = value
		case receiptHeader:
			w.Receipt = value
		case timeHeader:
			w.Time, _ = time.Parse(time.RFC3339, value) // the record's own time stands in
		case failureHeader, sourceHeader:
		default:
			w.Header.Add(h.Key, value)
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

// Sent returns the header that the origin receives.
func (w *Write) Sent() web.Header {
	return append(web.Header{{Name: receiptHeader, Value: w.Receipt}, {Name: timeHeader, Value: formatTime(w.Time)}, {Name: "via", Value: Via}}, w.Header...)
}
