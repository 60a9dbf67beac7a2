package chaos

import (
	"slices"
	"time"
)

// These are the settings of the gala, a room with a challenge, a lane, a cap for each address and a max_session.
const (
	galaPlacesPerIP = 2
	galaMaxSession  = 3 * time.Second
	// recountTime is how long after a loss the gala's visitors have all polled or renewed.
	recountTime = 10 * time.Second
)

// A GalaCall is a poll of the gala, or a request with one of its tokens.
type GalaCall struct {
	Who, Code  string // a script's visits have no code, and all come from one address
	Sent, Done time.Duration
	// State is that of a poll, or "inside" if a token was accepted.
	State, Reason     string
	HasPlace, Crowded bool
}

func (c GalaCall) holds() bool { return c.HasPlace || c.State == "admitted" || c.State == "inside" }

// A holding is the span in which a visitor of the gala certainly had a place or a seat.
type holding struct {
	who, code   string
	from, until time.Duration
	admitted    *GalaCall
}

// checkGala holds the gala to the promises in docs/fair.md.
func (c *checker) checkGala() {
	var holdings []*holding
	byWho, reasons := map[string]*holding{}, map[string]bool{}
	for i, call := range c.Gala {
		h := byWho[call.Who]
		if h == nil && call.holds() {
			h = &holding{who: call.Who, code: call.Code, from: call.Done}
			byWho[call.Who], holdings = h, append(holdings, h)
		}
		reasons[call.Reason], reasons["crowded"] = true, reasons["crowded"] || call.Crowded
		switch {
		case h == nil:
		case call.State == "inside" && call.Sent > h.admitted.Done+galaMaxSession+clockLag:
			c.report(Unfair, "", "%s was admitted to the gala at %v, and was still inside at %v", h.who, at(h.admitted.Done), at(call.Sent))
		case call.State == "admitted":
			h.admitted, h.until = &c.Gala[i], call.Sent
		case call.holds():
			h.until = call.Sent
		case call.State == "lapsed":
			c.report(LostPlace, "", "%s had a place in the gala from %v, and lost it at %v", h.who, at(h.from), at(call.Done))
		}
	}
	c.checkCodes(holdings)
	c.checkCap(slices.DeleteFunc(holdings, func(h *holding) bool { return h.code != "" }))
	for _, reason := range []string{"code_invalid", "crowded", "token_expired"} {
		c.need(len(c.Gala) == 0 || reasons[reason], "the gala never answered with %s", reason)
	}
}

func (c *checker) checkCodes(holdings []*holding) {
	first := map[string]*holding{}
	for _, h := range holdings {
		if h.code == "" || h.admitted == nil {
			continue
		}
		c.Totals.CodesSeated++
		if earlier := first[h.code]; earlier == nil {
			first[h.code] = h
		} else if !c.codeMayBeForgotten(earlier) {
			c.report(Unfair, "", "one code gave %s a seat at %v, and %s at %v", earlier.who, at(earlier.admitted.Done), h.who, at(h.admitted.Done))
		}
	}
}

// codeMayBeForgotten reports whether Redis lost a code's use before every replica had to know of it,
// while a replica that did may have been gone or out of reach.
func (c *checker) codeMayBeForgotten(h *holding) bool {
	absent := len(c.Restarts) > 0 || slices.ContainsFunc(c.Faults, func(f Fault) bool { return f.Kind == LinkDown || f.Kind == ReplicaThrottled })
	return absent && slices.ContainsFunc(c.Faults, func(f Fault) bool {
		return f.Kind.losesData() && f.Began-propagationDelay <= h.admitted.Done && h.from <= f.Ended
	})
}

// checkCap counts what the script held whenever it was given one more.
func (c *checker) checkCap(holdings []*holding) {
	for _, newest := range holdings {
		held, limit := 0, galaPlacesPerIP
		for _, h := range holdings {
			if h == newest || h.from <= newest.from && newest.from < h.until {
				held++
			}
		}
		for _, f := range c.Faults {
			if f.Kind.losesData() && f.Began <= newest.from && newest.from <= f.Ended+recountTime {
				limit += galaPlacesPerIP
			}
		}
		if held > limit {
			c.report(Unfair, "", "at %v one address held %d places and seats in the gala, and may hold %d", at(newest.from), held, limit)
		}
	}
}
