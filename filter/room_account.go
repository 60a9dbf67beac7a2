package filter

import (
	"net/http"
	"time"

	"seawall/internal/services"
	"seawall/room"
)

// accountHeader is in every answer to a poll of a room that requires a login. It names the
// visitor that the poll's login stands for, and is empty if the poll had none. An app cannot
// read a login cookie, so this is how it learns that the account has changed.
const accountHeader = "seawall-account"

// accountVisitor returns the name that the request's login has in a room. It returns "" if
// the room requires no login, or if the request has no valid one.
func (c *call) accountVisitor(now time.Time, rm *services.Room) string {
	if !rm.RequireLogin {
		return ""
	}
	account := c.account(now)
	if account == "" {
		return ""
	}
	return room.AccountVisitor(rm.Name, account)
}

// isAnotherAccounts reports whether a session belongs to someone other than who the request is
// logged in as. A request without a login keeps its session, since a login may expire.
func (c *call) isAnotherAccounts(now time.Time, a *admission) bool {
	if !a.Leased {
		return false
	}
	visitor := c.accountVisitor(now, a.room)
	return visitor != "" && visitor != a.Visitor
}

// answerAccount tells an app whose login cookie it has. Unlike a poll, it takes no place and no seat.
func (c *call) answerAccount(now time.Time, rm *services.Room) Decision {
	c.nameAccount(now, rm)
	return c.answer(http.StatusNoContent, "", nil)
}

// nameAccount tells the sender whose request it was taken for.
func (c *call) nameAccount(now time.Time, rm *services.Room) {
	if !rm.RequireLogin {
		return
	}
	c.responseHeader.Add(accountHeader, c.accountVisitor(now, rm))
	// An app on another origin may send its cookies only if it is named in cors.origins. A
	// browser hides from it why a request failed, so it has to be told beforehand.
	c.expose(&c.responseHeader, "Seawall-Account, Access-Control-Allow-Credentials")
}
