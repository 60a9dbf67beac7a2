package backlog

import (
	"reflect"
	"testing"
	"time"
)

func TestPace(t *testing.T) {
	var m paceMeter
	start := time.Now()
	for _, step := range []struct {
		what    string
		second  int
		backlog Backlog
		want    *Pace
	}{
		{"one measurement gives no pace", 0, Backlog{stored: 100, Records: 100}, nil},
		{"the drains finish more than arrives", 10, Backlog{stored: 110, Records: 60}, &Pace{10, 1, 5}},
		{"they stop", 20, Backlog{stored: 110, Records: 60}, &Pace{20, 0.5, 2.5}},
		{"their work has left the window", 30, Backlog{stored: 110, Records: 60}, &Pace{20, 0, 0}},
		{"lost writes are not finished ones", 32, Backlog{stored: 110, Records: 10, Lost: 50}, nil},
		{"it is measured anew", 34, Backlog{stored: 110, Records: 6, Lost: 50}, &Pace{2, 0, 2}},
		{"the group is rewound", 36, Backlog{stored: 110, Records: 40, Lost: 50}, nil},
		{"the topic is made again", 38, Backlog{stored: 500, Lost: 50, topicID: 7}, nil},
	} {
		if got := m.add(start.Add(time.Duration(step.second)*time.Second), step.backlog); !reflect.DeepEqual(got, step.want) {
			t.Errorf("%s: got %+v, want %+v", step.what, got, step.want)
		}
	}
}
