package filter

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"seawall/internal/probe"
	"seawall/internal/web"
)

// doctorStage does what a probe of extproc doctor asks, and says what it saw.
type doctorStage struct {
	*call
	wantsBody bool
}

func (s *doctorStage) isProven(now time.Time) bool {
	return probe.VerifyProof(s.req.Header.Get(probe.Header), s.policy.File.ProbeSecrets(), now)
}

// answerOnRoute shows that a request for some route has reached us. It never forwards one,
// so a proof opens no room, and no CDN may keep the answer in place of the page.
func (s *doctorStage) answerOnRoute() Decision {
	d := s.report(probe.Report{})
	d.Reply.Header.Add("cache-control", "no-store")
	d.Reply.Body = nil
	return d
}

func (s *doctorStage) answer(now time.Time) step {
	file := s.policy.File
	if !s.isProven(now) {
		return decide(s.refuse(&proofInvalid, problem{}))
	}
	_, rawQuery, _ := strings.Cut(s.req.Target, "?")
	query, _ := url.ParseQuery(rawQuery) // malformed parameters are ignored
	switch {
	case s.requestOnly && query.Has(probe.PassParameter):
		return decide(Decision{})
	case !s.requestOnly && s.req.ContentLength() > 0:
		s.wantsBody = true
		d := Decision{WantBody: true, Privacy: EntrancePage}
		for _, name := range web.Appended() {
			d.Append.Add(name, probe.Marker)
		}
		return decide(d)
	}
	asked, _ := time.ParseDuration(query.Get(probe.HoldParameter))
	return step{wait: func(ctx context.Context) step { return s.hold(ctx, min(asked, file.LongestHold()+time.Second)) }}
}

func (s *doctorStage) hold(ctx context.Context, d time.Duration) step {
	held := s.filter.probesHeld.Add(1)
	defer s.filter.probesHeld.Add(-1)
	select {
	case <-ctx.Done():
		return step{err: ctx.Err()}
	case <-s.services.Stopped():
		return decide(s.refuse(&shuttingDown, problem{}))
	case <-time.After(d):
		return decide(s.report(probe.Report{Held: int(held)}))
	}
}

func (s *doctorStage) takeBody(body []byte) Decision {
	return s.report(probe.Report{BodyBytes: len(body)})
}

// report answers a probe. The report goes in a header, since the body is a fixed sample by
// which the doctor detects rewriting.
func (s *doctorStage) report(r probe.Report) Decision {
	r.Replica, r.Client, r.ExtAuthz, r.Charged = s.filter.describe(), s.req.Client, s.requestOnly, s.req.Charged
	r.ForwardedFor = slices.Collect(s.req.Header.Members("x-forwarded-for"))
	text, _ := json.Marshal(r) // strings and numbers cannot fail
	// A Cache-Control of our own would hide the one that Envoy is to append.
	reply := &web.Response{Status: http.StatusOK, Header: web.Header{
		{Name: probe.Header, Value: string(text)}, {Name: "content-type", Value: probe.SampleType},
	}}
	if !s.requestOnly { // the body of an ext_authz reply must be text
		reply.Body = []byte(probe.Sample)
		reply.Header.Add(probe.ReservedHeader, probe.Marker)
	}
	return Decision{Reply: reply}
}
