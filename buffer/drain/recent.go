package drain

import (
	"crypto/sha256"
	"sync"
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
	underWay sync.Map // a channel for each ID, which is closed when its delivery ends
}

type finished struct {
	receipt, state  string
	status          int
	again           bool
	accepted, ended int64 // in Unix milliseconds
}

// An earlier is a delivery of another copy of a write. Its State is Unknown if another drain made it.
type earlier struct {
	receiptstore.Outcome
	receipt string
	// wasAgain says that its State is Unknown, and that it was a retry or a replay itself.
	wasAgain bool
}

func newRecent(remember time.Duration) *recent {
	writes, _ := lru.New[[16]byte, finished](maxRecent) // only a size of zero fails
	return &recent{remember: remember, writes: writes}
}

func idOf(w *record.Write) [16]byte {
	sum := sha256.Sum256([]byte(w.ID()))
	return [16]byte(sum[:])
}

func (r *recent) note(w *record.Write, o receiptstore.Outcome) {
	if w.ID() != "" {
		r.writes.Add(idOf(w), finished{w.Receipt, o.State, o.Status, w.Again != "" && !o.Finished(), w.Time.UnixMilli(), o.Time.UnixMilli()})
	}
}

// noteRecord remembers a record that was finished before its partition was taken over.
func (r *recent) noteRecord(rec *kgo.Record) {
	w, err := record.Decode(rec)
	if known, _ := r.writes.Peek(idOf(w)); err == nil && (known.state == "" || known.state == receiptstore.Unknown && w.Again != "") {
		r.note(w, receiptstore.Outcome{State: receiptstore.Unknown})
	}
}

// exclude waits until no other copy of a write is being delivered, as one in another lane may be.
// Further copies wait until the function that it returns is called.
func (r *recent) exclude(w *record.Write) (release func()) {
	id, ended := idOf(w), make(chan struct{})
	for {
		other, busy := r.underWay.LoadOrStore(id, ended)
		if !busy {
			return func() {
				r.underWay.Delete(id)
				close(ended)
			}
		}
		<-other.(chan struct{}) //nolint:forcetypeassert // the map holds nothing else
	}
}

func (r *recent) find(w *record.Write) (earlier, bool) {
	f, ok := r.writes.Get(idOf(w))
	if !ok || w.Time.Sub(time.UnixMilli(f.accepted)) > r.remember {
		return earlier{}, false // A key may be used again once it is forgotten.
	}
	return earlier{receiptstore.Outcome{State: f.state, Status: f.status, Time: time.UnixMilli(f.ended)}, f.receipt, f.again}, true
}
