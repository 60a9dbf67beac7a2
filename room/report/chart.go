package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A chart's paths are drawn in a box of this size, which the page stretches.
const chartWidth, chartHeight = 1000, 100

// A period is a part of a sale that has charts of its own.
type period struct {
	Title       string
	From, Until time.Time
	Charts      []chart
}

type chart struct {
	Title string
	Top   int64
	Lines []chartLine
}

type chartLine struct {
	Name, Path string
	Peak       int64
}

type series struct {
	name string
	of   func(Point) *int64
}

var chartSeries = []struct {
	title string
	lines []series
}{
	{"The line", []series{{"Waiting", func(p Point) *int64 { return p.Waiting }}}},
	{"The seats", []series{{"Taken", func(p Point) *int64 { return p.Inside }}, {"Available", func(p Point) *int64 { return p.Seats }}}},
	{"The pods", []series{{"Ready", func(p Point) *int64 { return p.Pods }}, {"Wanted", func(p Point) *int64 { return p.PodsWanted }}}},
}

// periodsOf returns the time in which the room had visitors. If they had to wait
// for only a small part of that, it returns that part too.
func periodsOf(points []Point) (all []period) {
	waited := func(p Point) bool { return p.Waiting != nil && *p.Waiting > 0 }
	visited := func(p Point) bool { return waited(p) || p.Inside != nil && *p.Inside > 0 }
	whole, rush := between(points, visited), between(points, waited)
	if len(whole) > 0 {
		all = append(all, newPeriod("Over time", whole))
	}
	if len(rush) > 0 && 4*span(rush) < span(whole) {
		all = append(all, newPeriod("While there was a line", rush))
	}
	return all
}

// between returns the points from the first that is wanted to the last.
func between(points []Point, wanted func(Point) bool) []Point {
	first, last := slices.IndexFunc(points, wanted), len(points)
	if first < 0 {
		return nil
	}
	for !wanted(points[last-1]) {
		last--
	}
	return points[first:last]
}

func span(points []Point) time.Duration { return points[len(points)-1].Until.Sub(points[0].At) }

func newPeriod(title string, points []Point) period {
	p := period{Title: title, From: points[0].At, Until: points[len(points)-1].Until}
	for _, kind := range chartSeries {
		c := chart{Title: kind.title, Top: 1}
		for _, s := range kind.lines {
			c.Top = max(c.Top, s.peak(points))
		}
		for _, s := range kind.lines {
			if peak := s.peak(points); peak != Unknown {
				c.Lines = append(c.Lines, chartLine{s.name, s.path(points, c.Top), peak})
			}
		}
		if len(c.Lines) > 0 {
			p.Charts = append(p.Charts, c)
		}
	}
	return p
}

func (s series) peak(points []Point) int64 {
	peak := int64(Unknown)
	for _, p := range points {
		if value := s.of(p); value != nil {
			peak = max(peak, *value)
		}
	}
	return peak
}

// path draws steps, and leaves a gap wherever the value is not known.
func (s series) path(points []Point, top int64) string {
	x := func(t time.Time) float64 { return chartWidth * float64(t.Sub(points[0].At)) / float64(span(points)) }
	var path strings.Builder
	var drawnUntil time.Time
	for _, p := range points {
		value := s.of(p)
		if value == nil {
			drawnUntil = time.Time{}
			continue
		}
		y := chartHeight * (1 - float64(*value)/float64(top))
		if p.At.Sub(drawnUntil) > shortGap*time.Millisecond {
			fmt.Fprintf(&path, "M%.1f %.1f", x(p.At), y)
		}
		fmt.Fprintf(&path, "V%.1fH%.1f", y, x(p.Until))
		drawnUntil = p.Until
	}
	return path.String()
}
