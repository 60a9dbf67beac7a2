package filter

import (
	"slices"
	"strconv"
	"time"

	"seawall/internal/web"
)

// forward sends the request on, and asks to see the response if a stage needs that.
func (x *Exchange) forward() Decision {
	// The origin is not told who asks for a response that may be shared.
	if a := &x.room.admission; a.Visitor != "" && !x.cache.mayShare() {
		x.edits.Set = a.identity(x.edits.Set)
	}
	x.hold.follow()
	privacy := x.privacy()
	if !x.requestOnly && (x.cache.needsResponse() || x.session.needsResponse() || x.app.needsResponse() || x.reportsStock() || privacy == Personal) {
		x.session.await(&x.room.admission)
		return Decision{Edits: x.edits, Watch: true}
	}
	d := Decision{Edits: x.edits, Append: x.responseHeader, Privacy: privacy, Follow: x.hold.isFollowed()}
	if privacy != Shareable {
		d.Append = slices.Concat(x.responseHeader, x.privateHeader, web.Header{{Name: "cache-control", Value: "private"}})
	}
	return d
}

// replyFromCache gives the client a response that the cache has made of the origin's.
func (x *Exchange) replyFromCache(resp *web.Response) Decision {
	x.session.endIfLoaded(resp.Status)
	if x.reportsStock() {
		resp.Header = x.hideStock().Apply(resp.Header)
	}
	switch {
	case x.app.shows(resp.Status, resp.Header):
		resp.Header = x.app.show(resp.Status, resp.Header).Apply(resp.Header)
		resp.Status = shownStatus
	case x.privacy() != Shareable:
		resp.Header = web.MakePrivate(resp.Header).Apply(resp.Header)
	}
	resp.Header = append(append(resp.Header, x.responseHeader...), x.privateHeader...)
	return Decision{Reply: resp}
}

// StopWatching is closed when a process that is about to end can no longer wait for what comes next.
func (x *Exchange) StopWatching() <-chan struct{} {
	if x.session.awaiting {
		return x.services.EndingsAwaited()
	}
	return x.services.Stopped()
}

// ResponseHead shows a watching exchange the head of the response. end says
// that no body follows.
func (x *Exchange) ResponseHead(status int, header web.Header, end bool) Decision {
	x.services.Origin.Saw(time.Now(), status)
	x.session.endIfLoaded(status)
	sessionEdits := x.session.endIfHeaderSays(header, &x.room.admission)
	x.session.stopAwaiting()
	x.readStock(header)
	d, replacement := x.cache.responseHead(status, header, end)
	if replacement != nil {
		return x.replyFromCache(replacement)
	}
	d.Edits.Add(sessionEdits)
	d.Edits.Add(x.hideStock())
	d.Follow = x.hold.isFollowed() && !d.Watch && !end
	switch {
	case x.app.shows(status, header):
		d.Edits.Add(x.app.show(status, header))
		d.Edits.Set.Add(":status", strconv.Itoa(shownStatus))
	case x.privacy() != Shareable:
		d.Edits.Add(web.MakePrivate(header))
	}
	d.Append = slices.Concat(x.responseHeader, d.Append, x.privateHeader)
	return d
}

// ResponseBody shows a watching exchange a piece of the body.
func (x *Exchange) ResponseBody(chunk []byte, end bool) Decision {
	d, replacement := x.cache.responseBody(chunk, end)
	if replacement != nil {
		return x.replyFromCache(replacement)
	}
	return d
}

// ResponseTrailers tells a watching exchange that the response has trailers.
func (x *Exchange) ResponseTrailers() Decision {
	x.cache.responseTrailers()
	return Decision{}
}
