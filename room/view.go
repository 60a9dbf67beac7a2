package room

import (
	"math"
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
	stored  steering
	shuffle shuffle
	read    time.Time // when, on the local clock; zero if the store has never answered
	// firstJoined is when the longest waiting visitor joined, or 0.
	firstJoined int64

	// departed counts the sessions that ended during watched milliseconds of a full
	// room. Both decay, so that their ratio is the recent rate of departures.
	departed, watched float64
}

// next returns the view that follows v.
func (v *view) next(state linestate.State, read time.Time, session int64) *view {
	n := &view{State: state, read: read, settings: v.settings, translations: v.translations, stored: v.stored, shuffle: v.shuffle}
	if n.Settings != v.Settings {
		n.stored = parseSteering(n.Settings, n.Version)
		n.settings = n.stored.merge(v.settings)
		n.translations = n.settings.Translations.Map()
	}
	if n.Seed != v.Seed {
		n.shuffle = newShuffle(n.Seed, n.To-n.From)
	}
	if n.Epoch == v.Epoch {
		n.departed, n.watched = v.departed, v.watched
	}
	if elapsed := float64(n.Clock - v.Clock); n.Epoch == v.Epoch && n.Generation == v.Generation && v.Called < v.Joined && !v.Gathering {
		fade := math.Exp(-elapsed / float64(min(max(session, 10_000), 300_000)))
		n.departed = v.departed*fade + float64(max(n.Admitted-n.Inside-(v.Admitted-v.Inside), 0))
		n.watched = v.watched*fade + elapsed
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

// rank returns where a ticket stands in the order of calling.
func (v *view) rank(t ticket) int64 {
	position := t.position
	if t.generation < v.Generation && !v.Recovering {
		position = min(position, max(v.LastLostPosition, 1)) // it was given out, and then lost with the store
	}
	if v.From < position && position <= v.To {
		return v.From + 1 + v.shuffle.at(position-v.From-1)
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

// estimate returns the likely wait behind this many people, or 0 if the line is
// not moving. Only those who answer their call take a seat, and each needs both
// its share of the rate and someone to have left.
func (m snapshot) estimate(ahead int64) time.Duration {
	if !m.Calling || m.down {
		return 0
	}
	coming, seconds := float64(ahead)*m.ShowRate+1, 1.0
	if m.Rate > 0 {
		seconds = max(seconds, coming/m.Rate)
	}
	if m.Capacity > 0 {
		// Until departures have been seen, suppose that each stays one session.
		supposed, weight := float64(m.Capacity)/float64(m.Session), min(float64(m.Session)/4, 15_000)
		perMilli := max((m.departed+supposed*weight)/(m.watched+weight), supposed/2)
		seconds = max(seconds, (coming-float64(m.Capacity-m.Inside))/perMilli/1000)
	}
	return time.Duration(min(seconds, 1e7) * float64(time.Second))
}
