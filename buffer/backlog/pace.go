package backlog

import "time"

// paceWindow is about how far back a Pace looks. A drain commits in steps, so a shorter time would flicker.
const paceWindow = 20 * time.Second

// A Pace says how fast a backlog has lately been filled and drained.
type Pace struct {
	// Seconds is the time over which it was measured.
	Seconds float64 `json:"seconds"`
	// Accepted and Finished are writes in a second. A write that has become a dead letter is finished.
	Accepted float64 `json:"accepted"`
	Finished float64 `json:"finished"`
}

// A paceMeter works out a Pace from successive measurements.
type paceMeter struct{ marks []paceMark }

type paceMark struct {
	time time.Time
	Backlog
}

// add returns nil until it has two measurements that can be compared. It starts again when the
// topic is made anew, loses writes or is rewound, since none of that is the drains' work.
func (m *paceMeter) add(now time.Time, b Backlog) *Pace {
	if n := len(m.marks); n > 0 {
		last := m.marks[n-1]
		if b.topicID != last.topicID || b.Lost != last.Lost || b.stored < last.stored || b.finished() < last.finished() {
			m.restart()
		}
	}
	m.marks = append(m.marks, paceMark{now, b})
	for len(m.marks) > 2 && now.Sub(m.marks[1].time) >= paceWindow {
		m.marks = m.marks[1:]
	}
	first := m.marks[0]
	seconds := now.Sub(first.time).Seconds()
	if seconds <= 0 {
		return nil
	}
	return &Pace{seconds, float64(b.stored-first.stored) / seconds, float64(b.finished()-first.finished()) / seconds}
}

func (m *paceMeter) restart() { m.marks = nil }

func (b *Backlog) finished() int64 { return b.stored - b.Records }
