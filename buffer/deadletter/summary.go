package deadletter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"seawall/buffer/internal/record"
)

const (
	// receiptStart is enough to tell receipts apart. A whole one may be all that is needed to read a write's response.
	receiptStart = 8
	maxTextBytes = 200
)

// A Summary counts the open letters, and outlines the latest of them.
type Summary struct {
	Result
	// Latest has the newest first.
	Latest []Outline `json:"latest"`
}

// An Outline tells of a letter without its query, its headers, its body or the origin's answer.
type Outline struct {
	ReceiptStart string    `json:"receipt_start"`
	State        string    `json:"state"`
	Status       int       `json:"status,omitzero"`
	Time         time.Time `json:"time"`
	Method       string    `json:"method"`
	Path         string    `json:"path"`
}

// Summarize outlines up to latest letters. Counting takes a reading of the whole topic, so it
// fetches nothing from one that holds more than maxRecords, and returns an error.
func (b *Box) Summarize(ctx context.Context, latest int, maxRecords int64) (Summary, error) {
	s := Summary{Latest: []Outline{}}
	topic, err := describeTopic(ctx, b.client, b.opts.DeadLetter)
	if err != nil {
		return s, err
	}
	var records int64
	for _, p := range topic.Partitions {
		records += p.End - p.Start
	}
	if records > maxRecords {
		return s, fmt.Errorf("the topic %s holds %d records, which are too many to read here; use extproc buffer list", topic.Name, records)
	}
	err = b.eachBatch(ctx, Selection{}, &s.Result, func(batch []*letter) error {
		for _, l := range batch {
			s.count(l)
			s.Latest = append(s.Latest, outline(l))
		}
		s.Latest = slices.Delete(s.Latest, 0, max(len(s.Latest)-latest, 0))
		return nil
	})
	slices.Reverse(s.Latest)
	return s, err
}

func outline(l *letter) Outline {
	w, _ := record.Decode(l.record) // a write that cannot be sent is still outlined
	path := w.Target
	// A path's parameters may hold a session, as a query may.
	if i := strings.IndexAny(path, "?;"); i >= 0 {
		path = path[:i]
	}
	o := Outline{State: l.State, Status: l.Status, Time: l.Time.UTC(), Method: clip(w.Method, maxTextBytes), Path: clip(path, maxTextBytes)}
	if l.hasReceipt() {
		o.ReceiptStart = clip(l.ID, receiptStart)
	}
	return o
}

// clip returns a copy, so that a Summary keeps no longer text alive.
func clip(text string, bytes int) string { return strings.Clone(text[:min(len(text), bytes)]) }
