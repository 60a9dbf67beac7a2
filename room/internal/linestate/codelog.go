package linestate

import (
	"bytes"
	"strconv"
)

// The code log says what has become of each presale code that was used to join. The store only appends
// to it. Every replica reads all of it, and so can judge a code, and can write the log again after a loss.
// The store then checks that nothing has been logged about the code since the replica last read.
//
// The log is text. Each entry ends with a space, and is one of these:
//
//	DIGEST=POSITION  the code with this digest was given this place
//	!POSITION        this place was given a seat
//	~POSITION        this place was given up
const (
	CodePlaced  = '='
	CodeSeated  = '!'
	CodeGivenUp = '~'

	// CodeLogPage is the most bytes of the log that one batch reads, or checks.
	CodeLogPage = 64 << 10
)

// AppendCodeEntry appends one entry of the log to text. Only CodePlaced has a digest.
func AppendCodeEntry(text []byte, digest string, event byte, position int64) []byte {
	return append(strconv.AppendInt(append(append(text, digest...), event), position, 10), ' ')
}

func (m *Memory) appendToCodeLog(text []byte) {
	m.codeLog = append(m.codeLog, text...)
	m.CodeLog = int64(len(m.codeLog))
}

// logCode logs an event, unless it is about a place in the general lane.
func (m *Memory) logCode(digest string, event byte, position int64) {
	if position > LaneSpan {
		m.appendToCodeLog(AppendCodeEntry(nil, digest, event, position))
	}
}

// mayBeTaken reports whether the log may say something of a Join's code that its replica had not read.
func (m *Memory) mayBeTaken(op Op) bool {
	if op.Epoch != m.Epoch || op.Stamp != m.Generation || op.Heard > m.CodeLog || m.CodeLog-op.Heard > CodeLogPage {
		return true
	}
	unheard := m.codeLog[op.Heard:]
	return bytes.Contains(unheard, append([]byte(op.Code), CodePlaced)) || bytes.Contains(unheard, AppendCodeEntry(nil, "", CodeSeated, op.Replaces))
}

// unheardCodes returns the next page of the log, and where it begins.
func (m *Memory) unheardCodes(seen *State) (page string, from int64) {
	if seen != nil && seen.Generation == m.Generation && seen.Epoch == m.Epoch {
		from = min(m.batch.CodeCursor, m.CodeLog)
	}
	return string(m.codeLog[from:min(from+CodeLogPage, m.CodeLog)]), from
}
