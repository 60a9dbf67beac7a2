package filter

import (
	"net/http"
	"strings"
	"time"

	"seawall/internal/config"
	"seawall/internal/page"
	"seawall/internal/probe"
	"seawall/internal/services"
	"seawall/internal/stranger"
	"seawall/internal/web"
)

// answerOwnRequest decides the requests that no route sees: those for /.seawall/ or for the response
// to a buffered write, the doctor's probes, and the sidecar's own checks for a pod.
func (x *Exchange) answerOwnRequest(now time.Time) step {
	probed := false
	// Only we may set these headers, in any spelling.
	for _, f := range x.req.Header {
		if strings.HasPrefix(f.OriginName(), "seawall-") && f.Name != tokenHeader {
			x.edits.Remove = append(x.edits.Remove, f.Name)
			x.observed.wanted = x.observed.wanted || f.Name == web.NotesHeader
			probed = probed || f.Name == probe.Header
		}
	}
	if path, ours := ownPath(x.req); ours {
		return x.answerEndpoint(now, path)
	}
	if probed && x.filter.describe != nil && x.doctor.isProven(now) {
		return decide(x.doctor.answerOnRoute())
	}
	if x.services.Buffer != nil && x.req.Method == "GET" {
		if _, id := cutReceiptParameter(x.req.Target); id != "" {
			return x.readReceipt(id, receiptReader.answerWithResponse)
		}
	}
	if x.services.RedeemPodCheck(x.req) {
		return decide(Decision{Edits: stranger.Disguise(x.req, x.edits)})
	}
	return step{}
}

// ownPath returns what follows /.seawall/ in the request's path.
func ownPath(req *web.Request) (string, bool) {
	rest, ok := strings.CutPrefix(req.Path(), config.OwnPrefix)
	return strings.TrimPrefix(rest, "/"), ok && (rest == "" || rest[0] == '/')
}

// roomActions holds the method of each URL in a room's folder. The join URL takes any, since a form is redirected to it.
var roomActions = map[string]string{"poll": "POST", "leave": "POST", "account": "GET", "session": "GET", "join": "any"}

// answerEndpoint hands a path under /.seawall/ to the stage that serves it.
func (x *Exchange) answerEndpoint(now time.Time, path string) step {
	rest, underRooms := strings.CutPrefix(path, "rooms/")
	receipt, underReceipts := strings.CutPrefix(path, receiptsPath)
	name, action, _ := strings.Cut(rest, "/")
	rm, asset := x.policy.Rooms[name], x.policy.Asset(path)
	switch {
	case x.req.IsPreflight():
		return decide(x.answerPreflight(underReceipts))
	case page.Script(path) != nil && (x.req.Method == "GET" || x.req.Method == "HEAD"):
		return decide(scriptReply(page.Script(path)))
	case x.req.Target == services.PulsePath:
		return decide(x.answer(http.StatusNoContent, "", nil))
	case path == probe.Path && x.filter.describe != nil:
		return x.doctor.answer(now)
	case underReceipts && x.services.Buffer != nil:
		x.app.readRequest()
		return x.answerReceipt(receipt)
	case asset != nil && (x.req.Method == "GET" || x.req.Method == "HEAD"):
		return decide(assetReply(asset, x.req.Target))
	case underRooms && (rm == nil && !x.policy.KnowsAllRooms() || rm != nil && rm.Unavailable):
		return decide(x.refuse(&roomUnavailable, problem{}))
	case underRooms && rm == nil && action == "join" && !x.policy.DeletedRooms()[name].IsZero():
		return decide(x.room.answerJoinOfDeletedRoom())
	case !underRooms || rm == nil || rm.Line == nil || roomActions[action] == "":
		return decide(x.refuse(&notFound, problem{}))
	case action == "join":
		return x.room.answerJoin(now, rm)
	case x.req.Method != roomActions[action]:
		x.responseHeader.Add("allow", roomActions[action])
		return decide(x.refuse(&wrongMethod, problem{}))
	case action == "account":
		return decide(x.answerAccount(now, rm))
	case action == "session":
		return decide(x.answerSession(now, rm))
	case action == "leave":
		return decide(x.session.leave(now, rm))
	default:
		return x.room.answerPoll(now, rm)
	}
}

func scriptReply(script []byte) Decision {
	return Decision{Reply: &web.Response{Status: http.StatusOK, Body: script, Header: web.Header{
		{Name: "content-type", Value: "text/javascript; charset=utf-8"},
		{Name: "cache-control", Value: "public, max-age=3600"},
		{Name: "access-control-allow-origin", Value: "*"},
	}}}
}

func assetReply(asset *page.Asset, target string) Decision {
	// During a rollout, this replica may be asked for another version than its own.
	caching := "no-cache"
	if strings.HasSuffix(target, "="+asset.Version) {
		caching = "public, max-age=31536000, immutable"
	}
	return Decision{Reply: &web.Response{Status: http.StatusOK, Body: asset.Data, Header: web.Header{
		{Name: "content-type", Value: asset.MediaType},
		{Name: "cache-control", Value: caching},
		{Name: "content-security-policy", Value: page.AssetPolicy},
		{Name: "x-content-type-options", Value: "nosniff"},
	}}}
}
