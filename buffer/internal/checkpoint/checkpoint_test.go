package checkpoint

import (
	"reflect"
	"testing"
	"time"
)

// Drains have committed this, so it must always read the same.
func TestFormat(t *testing.T) {
	const text = "seawall1:7_229Q0ohAcMAckBA4Ckp9oGAZQDBKy9gbWY5L0_Ceoz"
	c := Checkpoint{
		TopicID: 0xdeadbeef, Frontier: 900, Heads: []Head{{40, false, false, LaneID("ada")}, {41, true, false, 0}, {870, false, true, 0}}, Unfinished: 12,
		Unrecorded: &Unrecorded{From: 0, Status: 201}, Lost: 3, Time: time.Unix(1_800_000_000, 0), Halt: Halt{Refused, 404},
	}
	if got := Parse(40, text); !reflect.DeepEqual(got, c) || c.Metadata() != text || c.Offset() != 40 {
		t.Errorf("read %+v, and wrote %s", got, c.Metadata())
	}
	// The first release committed its member ID, and an operator's tool may keep the text and move the offset.
	for _, metadata := range []string{"", "seawall-0b0c", text, prefix + "!"} {
		if got := Parse(7, metadata); !reflect.DeepEqual(got, Checkpoint{Frontier: 7}) {
			t.Errorf("%q is %+v", metadata, got)
		}
	}
}

func TestLargestCheckpointFitsKafkasLimit(t *testing.T) {
	c := Checkpoint{TopicID: 1 << 31, Frontier: 1 << 50, Unfinished: 1 << 30, Lost: 1 << 30, Time: time.Now(), Unrecorded: &Unrecorded{1 << 49, 201}}
	for i := range int64(MaxHeads) {
		c.Heads = append(c.Heads, Head{1<<49 + i*30_000_000, true, true, 1 << 55})
		if size := len(c.Metadata()); size > 4096 {
			t.Fatalf("with %d heads, it has %d bytes", i+1, size)
		}
	}
}

func TestWithin(t *testing.T) {
	saved := Checkpoint{TopicID: 1, Frontier: 50, Heads: []Head{{Offset: 10}, {Offset: 30}}, Unfinished: 2}
	for name, c := range map[string]struct {
		saved                             Checkpoint
		id                                uint32
		start, end, offset, backlog, lost int64
	}{
		"unchanged":              {saved, 1, 5, 100, 10, 52, 0},
		"a head removed":         {saved, 1, 20, 100, 30, 51, 1},
		"all removed":            {saved, 1, 100, 100, 100, 0, 52},
		"truncated":              {saved, 1, 0, 20, 10, 1, 1},
		"made again":             {saved, 2, 0, 70, 0, 70, 0},
		"never committed":        {Parse(-1, ""), 1, 0, 9, 0, 9, 0},
		"removed before a drain": {Parse(-1, ""), 1, 4, 9, 4, 5, 4},
		"an old topic's offset":  {Parse(50, ""), 1, 0, 9, 0, 9, 0},
	} {
		got, lost := c.saved.Within(c.id, c.start, c.end)
		if got.Offset() != c.offset || got.Backlog(c.end) != c.backlog || lost != c.lost || got.Lost != c.lost {
			t.Errorf("%s: got %+v, and %d lost", name, got, lost)
		}
	}
}
