package rig

import (
	"encoding/json"
	"strings"
	"testing"
)

// A ListedWrite is a write that has failed or is in doubt, as the operator sees it.
type ListedWrite struct {
	Receipt, State, Path string
	Status               int
}

// ListWrites runs `extproc buffer list` on a file with one topic, and returns the writes by their receipts.
func ListWrites(t testing.TB, file string) map[string]ListedWrite {
	t.Helper()
	writes := map[string]ListedWrite{}
	for line := range strings.Lines(Extproc(t, "buffer", "list", "--config", file, "--json")) {
		var w ListedWrite
		Must(t, json.Unmarshal([]byte(line), &w))
		writes[w.Receipt] = w
	}
	return writes
}
