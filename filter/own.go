package filter

import (
	"context"
	"net/http"
	"strings"
	"time"

	"seawall/internal/config"
	"seawall/internal/doctor"
	"seawall/internal/page"
	"seawall/internal/web"
)

// ownPath returns what follows /.seawall/ in the request's path.
func ownPath(req *web.Request) (string, bool) {
	rest, ok := strings.CutPrefix(req.Path(), config.OwnPrefix)
	return strings.TrimPrefix(rest, "/"), ok && (rest == "" || rest[0] == '/')
}

// answerOwn answers the paths under /.seawall/.
func (x *Exchange) answerOwn(ctx context.Context, now time.Time, path string) (Decision, error) {
	rest, underRooms := strings.CutPrefix(path, "rooms/")
	receipt, underReceipts := strings.CutPrefix(path, receiptsPath)
	name, action, _ := strings.Cut(rest, "/")
	switch g := x.policy.gates[name]; {
	case x.req.IsPreflight():
		return x.answerPreflight(), nil
	case path == "client.js" && (x.req.Method == "GET" || x.req.Method == "HEAD"):
		return Decision{Reply: &web.Response{Status: http.StatusOK, Body: page.Client, Header: web.Header{
			{Name: "content-type", Value: "text/javascript; charset=utf-8"},
			{Name: "cache-control", Value: "public, max-age=3600"},
			{Name: "access-control-allow-origin", Value: "*"},
		}}}, nil
	case path == doctor.Path && x.filter.describe != nil:
		return x.answerDoctor(ctx, now)
	case underReceipts && x.filter.buffer != nil:
		return x.answerLookup(receipt), nil
	case !underRooms || g == nil || g.line == nil || action != "poll" && action != "leave":
		return x.refuse(&notFound, problem{}), nil
	case x.req.Method != "POST":
		x.extra.Add("allow", "POST")
		return x.refuse(&wrongMethod, problem{}), nil
	case action == "leave":
		return x.leave(now, g), nil
	default:
		return x.answerPoll(ctx, now, g)
	}
}

func (x *Exchange) leave(now time.Time, g *gate) Decision {
	// A token that no longer admits has nothing to free, so leaving twice is fine.
	switch a := x.verify(now, g); a.refusal {
	case nil:
		x.endSession(&a)
	case &tokenExpired, &tokenEnded:
	default:
		return x.refuse(a.refusal, problem{Room: g.name, PollURL: g.pollURL()})
	}
	return x.answer(http.StatusNoContent, "", nil)
}

// endSession frees a seat, and takes back any token that was about to be given.
func (x *Exchange) endSession(a *admission) {
	a.gate.line.Leave(a.Admission)
	if x.personal = nil; a.inCookie {
		x.setCookie(string(a.gate.Cookie), "", 0)
	}
}
