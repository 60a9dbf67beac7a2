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

// When a session ends, the browser's token gives way to an end mark. Without it, a buyer who
// reloads the thank-you page would look like a newcomer: the order would be sent again if a
// seat were free, and the buyer would be told that nothing was sent if none were.
//
// The mark lists checksums of the URL that ended the session and of the one that it led to. It
// lets nobody in, so it needs no signature. The next admission removes it.

const endMarkLife = 24 * time.Hour

func endMarkName(rm *services.Room) string { return config.CookiePrefix + rm.Name + "~ended" }

func checksum(target string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(target))), 36)
}

// markEnded replaces the browser's token by an end mark. location is where the response leads, or "".
func (j cookieJar) markEnded(rm *services.Room, location string) {
	mark := checksum(j.req.Target)
	if own, err := url.ParseRequestURI(j.req.Target); err == nil && location != "" {
		if next, err := own.Parse(location); err == nil {
			mark += "." + checksum(next.RequestURI())
		}
	}
	j.drop(string(rm.Cookie))
	j.set(endMarkName(rm), mark, endMarkLife)
}

// endMark returns the request's end mark, or "".
func (j cookieJar) endMark(rm *services.Room) string {
	name := endMarkName(rm)
	for cookie := range j.req.Header.Cookies() {
		if cookie.Name() == name {
			return cookie.Value()
		}
	}
	return ""
}

func (j cookieJar) dropEndMark(rm *services.Room) {
	if j.endMark(rm) != "" {
		j.drop(endMarkName(rm))
	}
}

// A sequel says how a request without a seat stands to a session that has been ended.
type sequel int

const (
	noEnd      sequel = iota // no session is known to have been ended, or the visitor has joined again since
	freshStart               // the visitor has asked for something new
	repeat                   // it may be the ended session's last request once more, or a page that was left open
)

// sequelOf reads the ended token or the end mark of a request that a's room has not admitted.
func (c *call) sequelOf(a *admission) sequel {
	kind, mark := c.kind(), c.cookies().endMark(a.room)
	if !kind.ShowsHTML() && kind != web.Script {
		mark = "" // an app keeps track of its own session
	}
	switch loadsPage := c.req.Method == "GET" && kind.LoadsPage(); {
	case mark == "" && !a.ended, loadsPage && len(c.cookies().tickets(a.room)) > 0:
		return noEnd
	case a.ended && !loadsPage, loadsPage && c.req.IsReload():
		return repeat
	case kind.ShowsHTML() && slices.Contains(strings.Split(mark, "."), checksum(c.req.Target)):
		// A script is left out, since it could not show the link with which to start again.
		return repeat
	}
	return freshStart
}
