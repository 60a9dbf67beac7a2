package room

import "time"

// defaultMaxSession is the least time for which a session may go on while others wait.
const defaultMaxSession = time.Hour

// deadline returns when a session ends however active it is, or 0 if no end is in sight. It follows from
// the token alone, and so holds on every replica, and while the store is down.
//
// A MaxSession always holds. The default holds only while others wait, and then only stops the renewals.
// So a visitor who is past it when a line forms still has the time that is left on its token.
func (v *view) deadline(r *Rules, a *Admission) int64 {
	switch {
	case !a.Leased:
		return 0
	case r.MaxSession > 0:
		return a.began + r.MaxSession.Milliseconds()
	case v.othersWait:
		return max(a.began+max(defaultMaxSession, 3*r.Session).Milliseconds(), a.expiry*1000)
	}
	return 0
}

// TimeLeft returns how long a session can still go on if its visitor stays active. limited is false if no end is in sight.
func (l *Line) TimeLeft(a *Admission) (left time.Duration, limited bool) {
	v := l.view.Load()
	deadline := v.deadline(&l.setup.Load().Rules, a)
	if deadline == 0 {
		return 0, false
	}
	return time.Duration(max(deadline-v.now(), 0)) * time.Millisecond, true
}
