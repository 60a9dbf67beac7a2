package filter

import (
	"hash/crc32"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"seawall/internal/config"
	"seawall/internal/services"
	"seawall/internal/web"
)

const (
	// endMarkFormat begins a mark. The time in milliseconds and the checksums follow, with dots between them.
	endMarkFormat = "v1-"
	endMarkLife   = 24 * time.Hour
	// justEnded is how long after an order a script's request can be a second tap. It is short,
	// since a script that is refused may have no way to show the link that starts again.
	justEnded = 10 * time.Second
	// recentlyEnded is how long a buyer is reminded of the order, whatever it asks for.
	recentlyEnded = 15 * time.Minute
)

// An endMark is the cookie that takes the place of a browser's token when its session ends.
// Without it, a buyer who reloads the thank-you page would look like a newcomer: the order would
// be sent again if a seat were free, and the buyer would be told that nothing was sent if none were.
//
// It lets nobody in, so it needs no signature. It goes once the visitor starts something new in the room.
type endMark struct {
	at time.Time // zero if there is no mark
	// requests has checksums of the request that ended the session, and of the one that it led to.
	// It is empty once the visitor has read that the session is over, and has chosen to join again.
	requests []string
}

func endMarkName(rm *services.Room) string { return config.CookiePrefix + rm.Name + "~ended" }

func checksum(method, target string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(method+" "+target))), 36)
}

func (m endMark) exists() bool { return !m.at.IsZero() }

func (m endMark) has(method, target string) bool {
	return slices.Contains(m.requests, checksum(method, target))
}

// within reports whether the session ended at most this long ago.
func (m endMark) within(d time.Duration, rm *services.Room) bool { return rm.Line.Now().Sub(m.at) <= d }

// endMark returns the request's mark, unless that is from before the room was reset.
func (j cookieJar) endMark(rm *services.Room) endMark {
	name := endMarkName(rm)
	for cookie := range j.req.Header.Cookies() {
		value, ok := strings.CutPrefix(cookie.Value(), endMarkFormat)
		if !ok || cookie.Name() != name {
			continue
		}
		parts := strings.SplitN(value, ".", 3)
		if ms, err := strconv.ParseInt(parts[0], 10, 64); err == nil && time.UnixMilli(ms).After(rm.Line.ResetAt()) {
			return endMark{time.UnixMilli(ms), parts[1:]}
		}
	}
	return endMark{}
}

func (j cookieJar) setEndMark(rm *services.Room, requests ...string) {
	at := endMarkFormat + strconv.FormatInt(rm.Line.Now().UnixMilli(), 10)
	j.set(endMarkName(rm), strings.Join(append([]string{at}, requests...), "."), endMarkLife)
}

// markEnded replaces the browser's token by an end mark. location is where the response leads, or "".
func (j cookieJar) markEnded(rm *services.Room, location string) {
	requests := []string{checksum(j.req.Method, j.req.Target)}
	if own, err := url.ParseRequestURI(j.req.Target); err == nil && location != "" {
		if next, err := own.Parse(location); err == nil {
			requests = append(requests, checksum("GET", next.RequestURI()))
		}
	}
	j.drop(string(rm.Cookie))
	j.setEndMark(rm, requests...)
}

// acknowledgeEnd notes that the visitor has chosen to join again, so that nothing counts as a repeat any more.
func (j cookieJar) acknowledgeEnd(a *admission) {
	if a.ended {
		j.drop(string(a.room.Cookie))
	}
	if a.ended || j.endMark(a.room).exists() {
		j.setEndMark(a.room)
	}
}

// A sequel says what a request is to a session that has been ended: the same order again,
// a look at the receipt, or the start of another purchase.
type sequel int

const (
	// noEnd has no such session, or only one that is long past.
	noEnd sequel = iota
	// freshStart asks for something new. It may take a free seat, and a page load may queue.
	freshStart
	// revisit loads the thank-you page. It may take a free seat, but no place in the line.
	revisit
	// repeat may be the order once more, or a waiting page that was left open. It takes nothing.
	repeat
)

// sequelOf reads the request's end mark, and its ended token if a has one.
func (c *call) sequelOf(a *admission) sequel {
	kind, mark := c.kind(), c.cookies().endMark(a.room)
	if !kind.ShowsHTML() && kind != web.Script {
		mark = endMark{} // an app keeps track of its own session
	}
	if !mark.exists() && !a.ended {
		return noEnd
	}
	marked, loadsPage := mark.has(c.req.Method, c.req.Target), c.isPageLoad()
	switch {
	case !loadsPage && a.ended:
		return repeat
	case !web.IsSafe(c.req.Method) && marked && (kind != web.Script || mark.within(justEnded, a.room)):
		return repeat
	case loadsPage && len(c.cookies().tickets(a.room)) > 0:
		return noEnd // the visitor is in line again
	case loadsPage && marked:
		return revisit
	case loadsPage && c.req.IsRefresh() && (a.ended || len(mark.requests) > 0):
		return repeat
	case a.ended, mark.within(recentlyEnded, a.room):
		return freshStart
	}
	return noEnd
}

// checkAfterEnd is for a request that has a session. The thank-you page may have taken that seat without
// being asked, so the order is still refused, until a page load or a write starts something new.
func (c *call) checkAfterEnd(a *admission) {
	mark, isWrite := c.cookies().endMark(a.room), !web.IsSafe(c.req.Method)
	switch {
	case !mark.exists():
	case isWrite && c.sequelOf(a) == repeat:
		*a = admission{room: a.room, refusal: &tokenEnded, sequel: repeat}
	case isWrite, c.kind().LoadsPage() && !mark.has(c.req.Method, c.req.Target):
		c.cookies().drop(endMarkName(a.room))
	}
}

// isFromThankYouPage reports whether the page that answered a recent order is reading something in the background.
func (c *call) isFromThankYouPage(rm *services.Room) bool {
	mark, from := c.cookies().endMark(rm), c.req.LocalURL(c.req.Header.Get("referer"))
	return web.IsSafe(c.req.Method) && (mark.has("GET", from) || mark.has("POST", from)) && mark.within(recentlyEnded, rm)
}
