package drain

import (
	"crypto/sha256"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
)

const (
	maxRecent = 50_000
	// lookBack is how many finished records of a partition are read again when it is taken over.
	lookBack = 5_000
)

// recent remembers the writes that have lately been finished. A write is stored twice if its sender
// retries after an unknown outcome, and Redis may be absent or down when the second copy's turn comes.
type recent struct {
	remember time.Duration
	writes   *lru.Cache[[16]byte, finished]
}

type finished struct {
	receipt, state  string
	status          int
	accepted, ended int64 // in Unix milliseconds
}

// An earlier is a delivery of another copy of a write. Its State is Unknown if another drain made it.
type earlier struct {
	receipt string
	receiptstore.Outcome
}

func newRecent(remember time.Duration) *recent {
	writes, _ := lru.New[[16]byte, finished](maxRecent) // only a size of zero fails
	return &recent{remember, writes}
}

func idOf(w *record.Write) [16]byte {
	sum := sha256.Sum256([]byte(w.ID()))
	return [16]byte(sum[:])
}

func (r *recent) note(w *record.Write, o receiptstore.Outcome) {
	if w.ID() != "" {
		r.writes.Add(idOf(w), finished{w.Receipt, o.State, o.Status, w.Time.UnixMilli(), o.Time.UnixMilli()})
	}
}

// noteRecord remembers a record that was finished before its partition was taken over.
func (r *recent) noteRecord(rec *kgo.Record) {
	if w, err := record.Decode(rec); err == nil && !r.writes.Contains(idOf(w)) {
		r.note(w, receiptstore.Outcome{State: receiptstore.Unknown})
	}
}

func (r *recent) find(w *record.Write) (earlier, bool) {
	f, ok := r.writes.Get(idOf(w))
	if !ok || w.Time.Sub(time.UnixMilli(f.accepted)) > r.remember {
		return earlier{}, false // A key may be used again once it is forgotten.
	}
	return earlier{f.receipt, receiptstore.Outcome{State: f.state, Status: f.status, Time: time.UnixMilli(f.ended)}}, true
}
