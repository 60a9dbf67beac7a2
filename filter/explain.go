package filter

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"seawall/buffer"
	"seawall/internal/config"
	"seawall/internal/services"
	"seawall/internal/web"
)

// Explain yields what a file does with a request, as pairs of a topic and a
// sentence. It charges nothing and contacts nobody. resp is the answer that the
// origin is supposed to give.
func Explain(file *config.File, req *web.Request, resp *web.Response) iter.Seq2[string, string] {
	e := &explanation{call: call{policy: services.OfflinePolicy(file), req: req}}
	e.explain(file, resp)
	return func(yield func(string, string) bool) {
		for _, line := range e.lines {
			if !yield(line[0], line[1]) {
				return
			}
		}
	}
}

type explanation struct {
	call
	lines [][2]string
}

func (e *explanation) add(topic, format string, args ...any) {
	e.lines = append(e.lines, [2]string{topic, fmt.Sprintf(format, args...)})
}

func (e *explanation) explain(file *config.File, resp *web.Response) {
	if _, ours := ownPath(e.req); ours {
		e.add("route", "none: Seawall answers %s/ itself", config.OwnPrefix)
		return
	}
	matched, found, err := e.policy.Match(e.req)
	e.route, e.ambiguous = matched, found.Ambiguous
	if e.route != nil {
		e.explainMatch(found)
	}
	switch {
	case errors.Is(err, services.ErrRoomsUnknown):
		e.add("room", "the path can be read as that of several rooms; it gets the one that has been made, or 400 if two have")
	case err != nil:
		e.addRefusal(routeRefusal(err))
	case e.route == nil:
		e.add("route", "none: the request is forwarded")
	case e.route.Config.Bypass:
		e.explainBypass()
	default:
		e.explainRooms()
		e.explainLimits()
		if s := (&bufferStage{call: &e.call}); s.applies() && e.explainBuffer(s) {
			return
		}
		e.explainWorkload(file.Workloads[e.route.Config.Workload])
		e.explainCache(resp)
	}
}

func (e *explanation) addRefusal(why *refusal) {
	e.add("refused", "%d %s: %s", why.status, why.reason, why.detail)
}

// explainBuffer returns false if the write goes on to the later stages.
func (e *explanation) explainBuffer(s *bufferStage) bool {
	if e.ambiguous {
		e.addRefusal(&ambiguousPath)
		return true
	}
	w := s.newWrite()
	w.Key, _ = buffer.ParseKey(e.req.Header) // one that is not valid is refused
	switch b := e.route.Buffer; w.MustForward(len(e.policy.File.Keys) > 0) {
	case buffer.Expiring:
		e.add("buffer", "none: the write is forwarded, since its signature or token would expire in a backlog")
	case buffer.NoKeys:
		e.add("buffer", "none: the write is forwarded, since there is no keys_file to seal its credentials with")
	default:
		e.add("buffer", "202 once the topic %s has it, with a body of at most %d bytes", b.Topic, b.MaxBody)
		if wait := s.wait(); wait > 0 {
			e.add("wait", "the origin's own response, if that comes within %v", wait)
		}
		return true
	}
	return false
}

func (e *explanation) explainRooms() {
	if rm := e.route.Entrance; rm != nil {
		e.add("entrance", "%s: open to all while the room could admit at once; otherwise a page load without a session queues", rm.Name)
	} else if len(e.route.Rooms) == 0 {
		e.add("room", "none")
	}
	for _, rm := range e.route.Rooms {
		switch {
		case rm.Unavailable:
			e.add("room", "%s, if it has been made: a token from the line at %s", rm.Name, rm.PollPath())
		case e.req.IsPreflight():
			e.add("room", "%s: a CORS preflight needs no token", rm.Name)
		case isExempt(e.req, rm.Exempt):
			e.add("room", "%s: %s is exempt", rm.Name, e.req.Client)
		case rm.HasLine():
			e.add("room", "%s: a token in Seawall-Token or the cookie %s, from the line at %s", rm.Name, rm.Cookie, rm.PollPath())
		default:
			e.add("room", "%s: a token in Seawall-Token or the cookie %s", rm.Name, rm.Cookie)
		}
	}
	for _, ref := range append([]config.RoomRef{e.route.Config.Entrance}, e.route.Config.Rooms...) {
		if ref.Pattern != nil {
			e.add("otherwise", "%s, while no room of that name has been made", cmp.Or(ref.Fallback, "no room"))
		}
	}
	if name := e.route.Config.EndsSession.Name; name != "" {
		e.add("session", "that of %s ends if this is a top-level page load, and is answered with 2xx", name)
	}
	if e.route.Config.EndsSession.ByHeader {
		e.add("session", "ends if the origin answers with Seawall-Session: end")
	}
	if name := e.route.Config.ReportsStock.Name; name != "" {
		e.add("stock", "%s is sold out if the origin answers with Seawall-Stock: none", name)
	}
}

func (e *explanation) explainLimits() {
	if len(e.route.Limits) == 0 {
		e.add("limit", "none")
	}
	for _, l := range e.route.Limits {
		if isExempt(e.req, l.Config.Exempt) {
			e.add("limit", "%s: %s is exempt", l.Name, e.req.Client)
			continue
		}
		tier, by := l.Base, "one bucket for all"
		switch l.Config.Key.Kind {
		case config.ByIP:
			by = "by address, here " + e.req.Network().String()
		case config.ByToken:
			by = "by verified visitor"
		case config.ByAccount:
			by = "by account, or else by address"
		case config.ByHeader:
			var key string
			tier, key = limitStage{call: &e.call}.headerBucket(l)
			if key == "" {
				by = fmt.Sprintf("in the bucket shared by requests without one known %s", l.Config.Key.Header)
			} else {
				by = fmt.Sprintf("by %s", l.Config.Key.Header)
			}
		}
		if l.Config.Local {
			by += "; local to each replica"
		}
		if l.Config.Shadow {
			by += "; shadow, so it never refuses"
		}
		e.add("limit", "%s: %s, burst %.0f, %s", tier.Rule.Name, tier.Rate, tier.Rule.Burst, by)
	}
}

func (e *explanation) explainWorkload(w *config.Workload) {
	switch {
	case w == nil:
	case w.Hold == 0:
		e.add("workload", "%s: counted as its load", e.route.Config.Workload)
	default:
		e.add("workload", "%s: counted as its load, and held for up to %s while it has no pod", e.route.Config.Workload, w.Hold)
	}
}
