package scaling

import "fmt"

// A Fault is one way in which a workload is degraded. Detail is a whole clause that names the workload.
type Fault struct {
	Kind   FaultKind `json:"kind"`
	Detail string    `json:"detail"`
}

// A FaultKind says what a workload cannot do.
type FaultKind string

// The kinds of Fault.
const (
	DemandUnknown FaultKind = "demand_unknown"  // the other replicas or a line cannot be read
	PodsUnknown   FaultKind = "pods_unknown"    // this replica cannot count the pods
	GuardBlind    FaultKind = "guard_unknown"   // this replica cannot read a guard
	StateNotSaved FaultKind = "state_not_saved" // the state file cannot be written
)

// faults lists what is wrong after a round. A sensor of this replica counts even while another
// replica's reading stands in for it.
func (r *reconciler) faults(v *view, rules *Rules, own *report) (all []Fault) {
	add := func(kind FaultKind, format string, args ...any) {
		all = append(all, Fault{kind, fmt.Sprintf(format, args...)})
	}
	if v.Partial || v.Stale {
		add(DemandUnknown, "the demand of the workload %s cannot be read in full, so %s: %s", r.name, v.answer(), r.whyPartial(own))
	}
	if rules.Ready != nil && !own.Pods.good() {
		effect := "its rooms admit nobody"
		if r.pods.good() {
			effect = "it uses another replica's count"
		} else if r.pods.known() {
			effect = "the last count stands"
		}
		add(PodsUnknown, "this replica cannot count the pods of the workload %s, so %s: %s", r.name, effect, own.Pods.whyNotGood())
	}
	for _, g := range v.Guards {
		if mine := own.Guards[g.Name]; !mine.good() {
			effect := "it uses another replica's reading"
			if g.State == GuardUnknown {
				effect = fmt.Sprintf("admission is held to %.0f%%", 100*v.Share)
			}
			add(GuardBlind, "this replica cannot read the guard %s of the workload %s, so %s: %s", g.Name, r.name, effect, mine.whyNotGood())
		}
	}
	if r.file != nil && len(rules.Guards) > 0 {
		if failure := r.file.failure.Load(); failure != nil {
			add(StateNotSaved, "a restart would forget what the guards of the workload %s have decided: %v", r.name, *failure)
		}
	}
	return all
}

// answer says what the autoscaler is told during a gap.
func (v *view) answer() string {
	if v.Unknown != "" {
		return "the autoscaler gets an error"
	}
	return "the autoscaler may be asked for too few pods or too many"
}

func (r *reconciler) whyPartial(own *report) string {
	switch {
	case r.fleet.failure != nil:
		return fmt.Sprintf("Redis fails: %.200s", r.fleet.failure.Error())
	case r.fleet.lastComplete.Before(own.Sent):
		return "Redis has only just come back"
	}
	return "a room's line cannot be read, or is being rebuilt"
}
