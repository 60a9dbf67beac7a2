package checkpoint

import "strconv"

// A Halt says why a drain has stopped by itself. The zero Halt says that it has not.
type Halt struct {
	Cause Cause
	// Status is the origin's, if the cause is Refused.
	Status int
}

// A Cause is a kind of Halt. Checkpoints store these numbers.
type Cause int

// The causes.
const (
	Refused      Cause = 1
	Unreachable  Cause = 2
	Unanswered   Cause = 3
	KeyMissing   Cause = 4
	NoDeadLetter Cause = 5
)

// String returns a clause for an operator, or "" for the zero Halt.
func (h Halt) String() string {
	switch h.Cause {
	case Refused:
		return "the origin answers most writes with " + strconv.Itoa(h.Status)
	case Unreachable:
		return "the origin cannot be reached"
	case Unanswered:
		return "the origin takes writes and does not answer them"
	case KeyMissing:
		return "the writes are sealed with a key that the drain's keys_file does not have"
	case NoDeadLetter:
		return "the dead-letter topic takes no records"
	}
	return ""
}
