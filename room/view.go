package room

import (
	"math/rand/v2"
	"time"

	"seawall/room/internal/linestate"
)

// A view is the store's state as this replica last read it. It never changes,
// so a poll is answered from it without a lock.
type view struct {
	linestate.State
	settings steering
	// translations are those of the settings. Every answer shares the map.
	translations map[string]string
	// stored is the settings that the store has. It lacks any that were lost, until a replica sends them.
	stored   steering
	shuffles []shuffle // by the lane's number
	read     time.Time // when, on the local clock; zero if the store has never answered
	// firstJoined is when the longest waiting visitor joined, or 0.
	firstJoined int64
	// called is the sum of all lanes' calls.
	called int64
	// othersWait says that someone in an open lane wants a seat.
	othersWait bool

	// sent is when the batch began that brought this view, and asks is what syncState.asks was then.
	sent time.Time
	asks int64
	// resting says that the line rests, and calling is what the rules said as it began to.
	resting, calling bool
	// joinedAt is when this replica last saw that someone had joined, or zero.
	joinedAt time.Time

	pace     *pace     // State.Pace, decoded
	forecast *forecast // nil while nobody waits
}

// next returns the view that follows v.
func (v *view) next(state linestate.State, read time.Time) *view {
	n := &view{State: state, read: read, settings: v.settings, translations: v.translations, stored: v.stored, pace: v.pace}
	n.joinedAt = v.joinedAt
	if v.known() && n.joined() > v.joined() {
		n.joinedAt = read
	}
	if n.Settings != v.Settings {
		n.stored = parseSteering(n.Settings, n.Version)
		n.settings = n.stored.merge(v.settings)
		n.translations = n.settings.Translations.Map()
	}
	for number, l := range n.AllLanes() {
		var s shuffle
		if old := v.LaneOf(l.Joined); old != nil && old.Seed == l.Seed && number < len(v.shuffles) {
			s = v.shuffles[number]
		} else if l.Seed != "" {
			s = newShuffle(l.Seed, l.To-l.From)
		}
		n.shuffles = append(n.shuffles, s)
	}
	if n.pace == nil || n.Pace != v.Pace {
		n.pace = parsePace(n.Pace)
	}
	return n
}

func (v *view) known() bool { return !v.read.IsZero() }

// now returns the time on the store's clock, so that replicas agree on it.
func (v *view) now() int64 {
	if !v.known() {
		return time.Now().UnixMilli()
	}
	return v.Now + time.Since(v.read).Milliseconds()
}

// hasLost reports whether a ticket's position was given out, and then lost with the store.
func (v *view) hasLost(t ticket) bool {
	return t.generation < v.Generation && !v.Recovering && t.position > v.laneOf(t.position).LastLostPosition
}

// rank returns where a ticket stands in the order of calling.
func (v *view) rank(t ticket) int64 {
	position, l := t.position, v.laneOf(t.position)
	if v.hasLost(t) {
		position = max(l.LastLostPosition, l.Base()+1)
	}
	if l.From < position && position <= l.To {
		return l.From + 1 + v.shuffles[linestate.LaneNumber(position)].at(position-l.From-1)
	}
	return position
}

// sleepFor returns how long a visitor with this many ahead waits between polls.
// A million visitors then make about 20,000 polls a second. The jitter only
// shortens it, so that the store knows when each will have woken.
func sleepFor(ahead int64) time.Duration {
	seconds := min(ahead/linestate.PollSpeed, linestate.LongestSleep/1000)
	return time.Duration(max(seconds-rand.Int64N(seconds/5+1), 1)) * time.Second
}
