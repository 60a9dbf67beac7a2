package scaling

import (
	"fmt"
	"time"
)

// This file gets the needed pods past the tolerance of Kubernetes' HPA.
//
// The HPA ignores a number that is within a tenth of the pods that it runs, so at 37 pods a need
// for 40 adds none. It does follow 41. The same tolerance makes such a bid safe: an HPA that runs
// enough pods already ignores it, and once they are ready, it ignores the return to 40.

// followedWithin is how long an HPA is given to follow a number. It is two of its syncs.
const followedWithin = 30 * time.Second

// outbid returns the least number that moves an HPA which runs these pods or fewer. It moves
// none that runs more.
func outbid(pods int64) int64 { return pods + pods/10 + 1 }

// outbidTolerance raises v.Pods if an HPA may have ignored it. It never passes a guard's ceiling.
func (r *reconciler) outbidTolerance(v *view, now time.Time) {
	lasting, ready := r.lasting.note(now, v.Pods), int64(r.pods.Value)
	if v.Unknown != "" || v.Ceiling > 0 || ready >= v.Pods {
		return
	}
	if r.pods.known() && ready < v.Pods/2 {
		return // the pods are still starting or cannot start, and a tenth more would not help
	}
	// The HPA may run more pods than are ready or counted. A need that has lasted is therefore
	// raised far enough for one that is a single pod short.
	if bid := outbid(max(ready, lasting-1)); bid > v.Pods {
		v.Reason += fmt.Sprintf("; that needs %d pods, but an HPA ignores a step of up to 10%%", v.Pods)
		v.Pods = bid
	}
}

// A trough records when each number of pods was last needed.
type trough map[int64]time.Time

// note returns the least number within followedWithin.
func (t trough) note(now time.Time, pods int64) int64 {
	t[pods] = now
	for count, seen := range t {
		if now.Sub(seen) > followedWithin {
			delete(t, count)
		} else {
			pods = min(pods, count)
		}
	}
	return pods
}
