package scaling

import (
	"slices"
	"testing"
	"time"
)

// follow returns the pods that an HPA with the default tolerance runs after a sync. It leaves
// out the stabilization window, which could only hide a flap.
func follow(running, asked int64) int64 {
	if ratio := float64(asked) / float64(running); ratio >= 0.9 && ratio <= 1.1 {
		return running
	}
	return asked
}

const uncounted = -1

// settle returns each size that a Deployment takes in five minutes. A sync comes every 15 s,
// and ready says how many of its pods count as ready by the next.
func settle(running, needed, ceiling int64, ready func(running int64) int64) []int64 {
	r, sizes := newReconciler(new(Workload)), []int64{running}
	for sync := range 20 {
		v := &view{Status: Status{Pods: needed, Ceiling: ceiling}}
		now := r.started.Add(time.Duration(sync) * 15 * time.Second)
		if count := ready(running); count != uncounted {
			r.pods = reading{Value: float64(count), At: now}
		}
		r.outbidTolerance(v, now)
		running = follow(running, v.Pods)
		sizes = append(sizes, running)
	}
	return slices.Compact(sizes)
}

func TestNeededPodsArriveInOneStep(t *testing.T) {
	for name, ready := range map[string]func(int64) int64{
		"all are ready":      func(running int64) int64 { return running },
		"one is never ready": func(running int64) int64 { return running - 1 },
		"none is counted":    func(int64) int64 { return uncounted },
	} {
		for needed := int64(1); needed <= 120; needed++ {
			for running := int64(1); running <= needed; running++ {
				sizes := settle(running, needed, 0, ready)
				if last := sizes[len(sizes)-1]; last < needed || last > needed+needed/10 || len(sizes) > 2 {
					t.Fatalf("%s: for a need of %d, the pods are %v", name, needed, sizes)
				}
				if exact := running == needed || follow(running, needed) == needed; exact && sizes[len(sizes)-1] != needed {
					t.Fatalf("%s: the HPA would have followed %d, but the pods are %v", name, needed, sizes)
				}
			}
		}
	}
}

func TestNoBidPassesACeiling(t *testing.T) {
	if sizes := settle(37, 40, 40, func(running int64) int64 { return running }); slices.Max(sizes) > 40 {
		t.Errorf("the pods are %v", sizes)
	}
}

func TestWorkloadOutbidsOnlyWhileItIsShort(t *testing.T) {
	room := new(fakeRoom)
	play(t, Rules{VisitorsPerPod: 50, Rooms: []Room{room}}, 37, func(t *testing.T, w *Workload, pods dial) {
		room.change(func() { room.demand.Waiting = 2000 })
		want(t, w, 41, true)
		time.Sleep(followedWithin)
		want(t, w, 43, true)
		pods.set(41)
		want(t, w, 40, true)
	})
}
