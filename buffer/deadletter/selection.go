package deadletter

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
)

// A Selection chooses letters. A letter must meet each kind of condition that is given: the
// receipts, the times, the states, and the origin's statuses.
type Selection struct {
	Receipts []string
	// Since and Until bound the time at which the drain gave up. Either may be zero.
	Since, Until time.Time

	states []string
	// statuses holds the first digit of a class, or all three of a code.
	statuses []string
}

var statusPattern = regexp.MustCompile(`^[1-5](\d\d|xx)$`)

// AddStatus adds a code such as 404, a class such as 5xx, or the state failed or in_doubt.
// Its error completes "expected ...".
func (s *Selection) AddStatus(text string) error {
	switch text = strings.ToLower(strings.TrimSpace(text)); {
	case text == receiptstore.Failed || text == receiptstore.InDoubt:
		s.states = append(s.states, text)
	case statusPattern.MatchString(text):
		s.statuses = append(s.statuses, strings.TrimSuffix(text, "xx"))
	default:
		return errors.New("a code such as 404, a class such as 5xx, failed or in_doubt")
	}
	return nil
}

// ChoosesAll reports whether there is no condition.
func (s *Selection) ChoosesAll() bool {
	return len(s.Receipts)+len(s.states)+len(s.statuses) == 0 && s.Since.IsZero() && s.Until.IsZero()
}

func (s *Selection) asksForDoubt() bool {
	return len(s.Receipts) > 0 || slices.Contains(s.states, receiptstore.InDoubt)
}

// matches checks all but the receipts.
func (s *Selection) matches(l record.Letter) bool {
	hasStatus := func(digits string) bool { return strings.HasPrefix(strconv.Itoa(l.Status), digits) }
	return (len(s.states) == 0 || slices.Contains(s.states, l.State)) &&
		(len(s.statuses) == 0 || slices.ContainsFunc(s.statuses, hasStatus)) &&
		!l.Time.Before(s.Since) && (s.Until.IsZero() || !l.Time.After(s.Until))
}
