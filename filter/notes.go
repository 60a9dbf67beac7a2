package filter

import (
	"cmp"
	"strconv"
	"time"

	"seawall/internal/web"
)

// observed is what the stages have found out that only the notes need.
type observed struct {
	wanted      bool
	cacheResult string
	poller      string // the visitor whom a line has answered
	held        time.Duration
}

// notes returns what Envoy's access log and traces are told, if it has asked.
func (x *Exchange) notes() (notes web.Header) {
	if !x.observed.wanted {
		return nil
	}
	add := func(name, value string) {
		if value != "" {
			notes.Add(name, value)
		}
	}
	add(web.RouteNote, x.route.Label())
	add(web.CacheNote, x.observed.cacheResult)
	add(web.VisitorNote, cmp.Or(x.room.admission.Visitor, x.observed.poller))
	if x.observed.held > 0 {
		add(web.HeldNote, strconv.FormatInt(x.observed.held.Milliseconds(), 10))
	}
	return notes
}
