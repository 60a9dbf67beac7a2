package room

import (
	"maps"
	"strconv"
	"strings"
	"sync"

	"seawall/internal/codes"
	"seawall/internal/loop"
	"seawall/room/internal/linestate"
)

// A fate is what has become of a place that a code bought.
type fate uint64

const (
	seated fate = 1 << iota
	givenUp

	fatesPerWord = 32
)

// A codeRecord holds what entries of the code log say. Their order does not matter,
// so any replica can add those that the store has lost.
type codeRecord struct {
	places map[codes.Digest]int64 // the latest place of each code
	fates  map[int64]uint64       // two bits for each position
}

func newCodeRecord() codeRecord { return codeRecord{map[codes.Digest]int64{}, map[int64]uint64{}} }

func fateBits(position int64, f fate) uint64 { return uint64(f) << (position % fatesPerWord * 2) }

func (r codeRecord) has(position int64, f fate) bool {
	return r.fates[position/fatesPerWord]&fateBits(position, f) != 0
}

// drainTo removes entries, and appends them to text until that has about this size.
func (r codeRecord) drainTo(text []byte, size int) []byte {
	for word, bits := range r.fates {
		if len(text) >= size {
			return text
		}
		for position := word * fatesPerWord; bits != 0; position, bits = position+1, bits>>2 {
			if fate(bits)&seated != 0 {
				text = linestate.AppendCodeEntry(text, "", linestate.CodeSeated, position)
			} else if fate(bits)&givenUp != 0 {
				text = linestate.AppendCodeEntry(text, "", linestate.CodeGivenUp, position)
			}
		}
		delete(r.fates, word)
	}
	for code, position := range r.places {
		if len(text) >= size {
			return text
		}
		text = linestate.AppendCodeEntry(text, shortText(uint64(code)), linestate.CodePlaced, position)
		delete(r.places, code)
	}
	return text
}

// codeLog is this replica's copy of the store's log of codes. The zero value is empty.
// Only the holder of the line's syncState changes it, and so reads it without the lock.
type codeLog struct {
	mu sync.RWMutex // guards the fields below
	codeRecord
	logPoint

	// unconfirmed holds what the store has not repeated since it may have lost data.
	unconfirmed codeRecord
}

// A logPoint says how much of which log has been read.
type logPoint struct{ epoch, generation, heard int64 }

// A codeStatus is what the log said of one code at some point.
type codeStatus struct {
	logPoint
	position        int64 // 0 if the code has had no place
	seated, givenUp bool
}

func (c *codeLog) status(code codes.Digest) codeStatus {
	c.mu.RLock()
	defer c.mu.RUnlock()
	position := c.places[code]
	return codeStatus{c.logPoint, position, c.has(position, seated), c.has(position, givenUp)}
}

// wasGivenUp knows even of the places that the store has forgotten.
func (c *codeLog) wasGivenUp(position int64) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.has(position, givenUp) && !c.has(position, seated)
}

// read takes in a page of the log that begins at the byte from.
func (c *codeLog) read(epoch, generation, from int64, page string) {
	if epoch == c.epoch && generation != c.generation {
		c.unconfirmed = c.clone()
	}
	page = page[:strings.LastIndexByte(page, ' ')+1]
	c.mu.Lock()
	defer c.mu.Unlock()
	if epoch != c.epoch || c.places == nil {
		c.codeRecord, c.unconfirmed, c.logPoint = newCodeRecord(), codeRecord{}, logPoint{}
	}
	for i, entry := range strings.Fields(page) {
		c.add(entry)
		if i%loop.SliceSteps == loop.SliceSteps-1 {
			loop.Yield(&c.mu)
		}
	}
	c.logPoint = logPoint{epoch, generation, from + int64(len(page))}
}

func (c *codeLog) add(entry string) {
	if digest, text, placed := strings.Cut(entry, string(linestate.CodePlaced)); placed {
		code := codes.Digest(parseShortText(digest))
		position, _ := strconv.ParseInt(text, 10, 64)
		// A code that has moved to another lane may have a lower position now.
		if old := c.places[code]; position > old || !c.has(old, seated) && linestate.LaneNumber(position) != linestate.LaneNumber(old) {
			c.places[code] = position
		}
		if position >= c.unconfirmed.places[code] {
			delete(c.unconfirmed.places, code)
		}
		return
	}
	position, _ := strconv.ParseInt(entry[1:], 10, 64)
	word, bits := position/fatesPerWord, fateBits(position, givenUp)
	if entry[0] == linestate.CodeSeated {
		bits = fateBits(position, seated)
	}
	c.fates[word] |= bits
	if c.unconfirmed.fates[word]&bits != 0 {
		c.unconfirmed.fates[word] &^= bits
	}
}

func (r codeRecord) clone() codeRecord { return codeRecord{maps.Clone(r.places), maps.Clone(r.fates)} }

// text returns all entries, as a log would have them.
func (r codeRecord) text() string { return string(r.clone().drainTo(nil, 1<<40)) }

// relogCodes queues a page of what the store has lost, once all that it has kept has been read.
// It reports whether the log needs another batch at once.
func (l *Line) relogCodes(s *linestate.State) (more bool) {
	c := &l.codes
	if c.heard < s.CodeLog {
		return true
	}
	if _, unsent := l.outbox.pending(linestate.Relog, ""); unsent {
		return true
	}
	page := c.unconfirmed.drainTo(nil, linestate.CodeLogPage/4)
	if len(page) == 0 {
		c.unconfirmed = codeRecord{} // a map keeps its memory
		return false
	}
	l.send(linestate.Op{Kind: linestate.Relog, Epoch: c.epoch, Text: string(page)})
	return true
}
