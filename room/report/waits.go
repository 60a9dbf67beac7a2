package report

import (
	"maps"
	"math"
	"slices"
	"time"
)

const (
	// Each bucket of waits is 4% wider than the one before, so a percentile is off by at most 2% and 2 ms.
	bucketGrowth, bucketUnit = 1.04, 100 * time.Millisecond
	// maxWaitRuns bounds the runs that a sale keeps apart.
	maxWaitRuns = 4
)

// Bucket returns the number under which a wait is counted.
func Bucket(wait time.Duration) int {
	return int(math.Round(math.Log1p(float64(max(wait, 0))/float64(bucketUnit)) / math.Log(bucketGrowth)))
}

func bucketSeconds(bucket int) float64 {
	return math.Round((math.Pow(bucketGrowth, float64(bucket))-1)*float64(bucketUnit.Milliseconds())) / 1000
}

// Waits counts a sale's admissions by their wait. The line begins its count again whenever it
// has lost it, so there is a run for each beginning, under the time of that.
type Waits map[int64]WaitRun

// A WaitRun holds counts that only grow, by lane and then by Bucket.
type WaitRun map[string]map[int]int64

// Set stores one count.
func (r WaitRun) Set(lane string, bucket int, count int64) {
	if r[lane] == nil {
		r[lane] = map[int]int64{}
	}
	r[lane][bucket] = count
}

// combine returns a run in which each count comes from those of the two.
func (r WaitRun) combine(other WaitRun, with func(a, b int64) int64) WaitRun {
	combined := WaitRun{}
	for _, run := range []WaitRun{r, other} {
		for lane, counts := range run {
			for bucket, count := range counts {
				combined.Set(lane, bucket, with(combined[lane][bucket], count))
			}
		}
	}
	return combined
}

func (w Waits) merge(other Waits) Waits {
	merged := Waits{}
	maps.Copy(merged, w)
	var oldest int64 // any earlier run has been added to this one
	if len(w) == maxWaitRuns {
		oldest = slices.Min(slices.Collect(maps.Keys(w)))
	}
	for since, run := range other {
		if len(run) > 0 && since >= oldest {
			merged[since] = merged[since].combine(run, func(a, b int64) int64 { return max(a, b) })
		}
	}
	for runs := slices.Sorted(maps.Keys(merged)); len(runs) > maxWaitRuns; runs = runs[1:] {
		merged[runs[1]] = merged[runs[1]].combine(merged[runs[0]], func(a, b int64) int64 { return a + b })
		delete(merged, runs[0])
	}
	return merged
}

// Percentiles describe the time from a visitor's arrival to its admission, in seconds.
type Percentiles struct {
	P50 float64 `json:"p50"`
	P95 float64 `json:"p95"`
	// Measured is the number of admissions that they rest on.
	Measured int64 `json:"measured"`
}

// percentiles returns those of the wanted lanes, or nil if these have admitted nobody.
func (w Waits) percentiles(wanted func(lane string) bool) *Percentiles {
	sums, total := map[int]int64{}, int64(0)
	for _, run := range w {
		for lane, counts := range run {
			for bucket, count := range counts {
				if wanted(lane) {
					sums[bucket] += count
					total += count
				}
			}
		}
	}
	if total == 0 {
		return nil
	}
	at := func(percent int64) (seconds float64) {
		var below int64
		for _, bucket := range slices.Sorted(maps.Keys(sums)) {
			if below*100 < total*percent {
				seconds = bucketSeconds(bucket)
			}
			below += sums[bucket]
		}
		return seconds
	}
	return &Percentiles{at(50), at(95), total}
}
