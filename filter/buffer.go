package filter

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"seawall/buffer"
	"seawall/internal/config"
	"seawall/internal/web"
)

// bufferStage takes a write into Kafka, in place of the origin.
type bufferStage struct {
	*call
	write   *buffer.Write
	counted bool // this write is counted in Services.Writes
}

// applies reports whether the request is a write on a buffered route.
func (s *bufferStage) applies() bool { return s.route.Buffer != nil && !web.IsSafe(s.req.Method) }

// begin refuses a write whose headers already rule it out, passes on one that cannot wait, and
// otherwise asks for its body.
func (s *bufferStage) begin(now time.Time, visitor *admission) step {
	if !s.applies() {
		return step{}
	}
	key, validKey := buffer.ParseKey(s.req.Header)
	switch {
	case s.requestOnly:
		return decide(s.refuse(&needsExtProc, problem{}))
	case s.ambiguous:
		return decide(s.refuse(&ambiguousPath, problem{}))
	case s.req.IsGRPC(), s.req.Header.Has("upgrade"), !strings.HasPrefix(s.req.Target, "/"):
		return decide(s.refuse(&notBufferable, problem{}))
	case buffer.Drained(s.req):
		return decide(s.refuse(&writeLoop, problem{}))
	case !validKey:
		return decide(s.refuse(&keyInvalid, problem{}))
	case s.req.ContentLength() > int64(s.route.Buffer.MaxBody):
		return decide(s.refuse(&bodyTooLarge, problem{MaxBytes: int64(s.route.Buffer.MaxBody)}))
	}

	s.write = s.newWrite()
	s.write.Key = key
	if why := s.write.MustForward(len(s.policy.File.Keys) > 0); why != "" {
		s.services.Metrics.BufferWrites.WithLabelValues(s.route.Name, why).Inc()
		return step{}
	}
	s.write.Account, s.write.Browser = s.account(now), s.browserCookie()
	if visitor.Visitor != "" {
		s.write.Room, s.write.Visitor = visitor.room.Name, visitor.Visitor
	}
	s.counted = true
	s.services.Writes.Add(1)
	if !s.req.HasBody {
		return step{wait: func(ctx context.Context) step { return decide(s.store(ctx, nil)) }}
	}
	return decide(Decision{WantBody: true})
}

// newWrite returns the request as the origin would have received it, but without our own tokens
// and cookies, which will have expired.
func (s *bufferStage) newWrite() *buffer.Write {
	req := *s.req
	req.Target, _ = cutReceiptParameter(req.Target) // a form on a kept response's page posts to that page's URL
	req.Header = make(web.Header, 0, len(s.req.Header)+2)
	for _, f := range s.req.Header {
		if !web.IsFraming(f.Name) && f.Name != "host" && f.Name != "expect" && f.Name != "trailer" && f.Name != "cookie" && f.Name != tokenHeader {
			req.Header = append(req.Header, f)
		}
	}
	req.Header = s.edits.Apply(req.Header)

	if cookies := s.shopCookies(); cookies != "" {
		req.Header.Add("cookie", cookies)
	}
	// Envoy has added these by now, unless it is set not to.
	if !req.Header.Has("x-forwarded-for") && req.Client.IsValid() {
		req.Header.Add("x-forwarded-for", req.Client.String())
	}
	if !req.Header.Has("x-forwarded-proto") {
		req.Header.Add("x-forwarded-proto", cmp.Or(req.Scheme, "http"))
	}
	settings := s.route.Buffer
	return &buffer.Write{
		Topic: settings.Topic, Request: &req, Form: s.kind().ShowsHTML(),
		Readable: func(name string) bool { return slices.Contains(settings.Headers, config.HeaderName(name)) },
	}
}

// shopCookies returns the request's cookies as one line, without ours.
func (s *bufferStage) shopCookies() string {
	cookies, all := make([]string, 0, 32), 0
	for cookie := range s.req.Header.Cookies() {
		if all++; !s.policy.OwnsCookie(cookie.Name()) {
			cookies = append(cookies, string(cookie))
		}
	}
	if line, lines := s.req.Header.Lookup("cookie"); lines == 1 && len(cookies) == all {
		return line
	}
	return strings.Join(cookies, "; ")
}

func (s *bufferStage) close() {
	if s.counted {
		s.counted = false
		s.services.Writes.Add(-1)
	}
}

func (s *bufferStage) takeBody(ctx context.Context, body []byte, end bool) Decision {
	switch length := int64(len(body)); {
	case length > int64(s.route.Buffer.MaxBody):
		return s.refuse(&bodyTooLarge, problem{MaxBytes: int64(s.route.Buffer.MaxBody)})
	case !end && length != s.req.ContentLength():
		return s.refuse(&bodyNotWhole, problem{})
	}
	return s.store(ctx, body)
}

// store blocks until Kafka has answered, and then for as long as the write may wait for the origin.
func (s *bufferStage) store(ctx context.Context, body []byte) Decision {
	began := time.Now()
	s.write.Body = body
	accepted, err := s.services.Buffer.Accept(s.write)
	if err != nil {
		return s.refuseWrite(err)
	}
	result := "repeat"
	if !accepted.Repeat {
		result = "stored"
		s.services.Metrics.BufferSeconds.Observe(time.Since(began).Seconds())
	}
	s.services.Metrics.BufferWrites.WithLabelValues(s.route.Name, result).Inc()
	if accepted.Browser != s.write.Browser {
		s.cookies().set(browserCookie, accepted.Browser, browserCookieLife)
	}

	reader := receiptReader{call: s.call, receipt: accepted.Receipt, browserID: accepted.Browser, sent: true}
	if wait := s.wait(); wait > 0 {
		ctx, cancel := context.WithDeadline(ctx, began.Add(wait))
		defer cancel()
		reader.receipt = s.services.Buffer.Await(ctx, accepted.Receipt, len(body))
		if d, ok := reader.answerInPlaceOfReceipt(); ok {
			return d
		}
	}
	return reader.answerAccepted()
}

func (s *bufferStage) refuseWrite(err error) Decision {
	switch {
	case errors.Is(err, buffer.ErrKeyTaken):
		return s.refuse(&keyReused, problem{})
	case errors.Is(err, buffer.ErrTooLarge):
		return s.refuse(&bodyTooLarge, problem{})
	case errors.Is(err, buffer.ErrFull):
		return s.refuse(&bufferFull, problem{Outcome: "not_stored"})
	case errors.Is(err, buffer.ErrNotStored):
		return s.refuse(&writeNotStored, problem{Outcome: "not_stored"})
	}
	return s.refuse(&writeUnknown, problem{Outcome: "unknown"})
}

// wait returns how long the write waits for the origin's response: what the client prefers
// (RFC 7240), or else what the route says.
func (s *bufferStage) wait() time.Duration {
	wait := s.route.Buffer.Wait
	for preference := range s.req.Header.Members("prefer") {
		preference, _, _ = strings.Cut(preference, ";")
		name, value, _ := strings.Cut(preference, "=")
		seconds, err := strconv.ParseUint(strings.Trim(value, "\" \t"), 10, 32)
		switch name = strings.ToLower(web.TrimSpace(name)); {
		case name == "wait" && err == nil:
			return min(time.Duration(seconds)*time.Second, s.route.Buffer.LongestWait())
		case name == "respond-async":
			wait = 0
		}
	}
	return wait
}
