package web

import (
	"slices"
	"strings"
	"testing"
)

// Each of these quotes opens a string that runs to the end of the line. A search
// for the end of each would cost the square of the line's length.
func TestAQuoteThatNeverClosesIsSoughtOnce(t *testing.T) {
	if got, want := members(`a="1,2", b="3, c=\"4,5`), []string{`a="1,2"`, `b="3`, `c=\"4`, `5`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := len(members(strings.Repeat(`\",`, 1<<20))); got != 1<<20 {
		t.Errorf("got %d members", got)
	}
}
