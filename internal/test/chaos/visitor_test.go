package chaos

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
)

// A visitor is a client on one visit to a room.
type visitor struct {
	*client
	who, room, account string
	token              string // the newest
}

// visitClub queues with an account. Half the time that is the account of the last visit, once
// every replica should know that its session is over.
func (c *client) visitClub() {
	if c.account == "" || c.oneIn(2) {
		c.account = c.newID()
	} else if !c.sleep(propagationDelay) || c.closing.Load() {
		return
	}
	c.visit("club", c.account)
}

// visit is the life of one visitor: it queues, shops, and goes in one of three
// ways. Some then try their luck with the old token.
func (c *client) visit(room, account string) {
	v := &visitor{client: c, who: c.newID(), room: room, account: account}
	if v.oneIn(10) {
		v.use(Shop, "/"+room) // without a token
	}
	if v.queue(); v.token == "" {
		return
	}
	v.browse()
	if v.closing.Load() {
		v.use(Leave, "/.seawall/rooms/"+room+"/leave")
		return
	}
	switch way := v.random.IntN(16); {
	case way == 0: // it lets its session expire
	case way < 12:
		v.use(Pay, "/"+room+"/pay")
	default:
		v.use(Leave, "/.seawall/rooms/"+room+"/leave")
	}
	// The client goes on to its next visit meanwhile.
	v.client = &client{crowd: c.crowd, ctx: c.ctx, name: v.who, random: rand.New(rand.NewPCG(c.random.Uint64(), 0)), address: c.address, http: c.http}
	c.clients.Go(v.comeBack)
}

// queue polls until it has a token, or has no more reason to. It polls more often than it is
// told to, which the protocol allows.
func (v *visitor) queue() {
	h := header{}
	if v.account != "" {
		h["Authorization"] = "Bearer " + v.logIn()
	}
	for {
		a := v.send(Call{Action: Poll, Who: v.who, Room: v.room, Account: v.account, Path: "/.seawall/rooms/" + v.room + "/poll"}, h)
		h["Seawall-Ticket"], v.token = cmp.Or(a.Ticket, h["Seawall-Ticket"]), a.Token
		if a.Ahead != nil && v.noShow.Swap(false) {
			v.log.add(Call{Action: GiveUp, Who: v.who, Room: v.room, Sent: v.now(), Done: v.now()})
			v.client.account = "" // it would find the place again
			return
		}
		if a.State == "admitted" || a.State == "lapsed" || a.State != "new" && !v.pause() {
			return
		}
	}
}

// logIn returns the token that the shop's login would give the account.
func (v *visitor) logIn() string {
	claims := jwt.Claims{Subject: v.account, Audience: jwt.Audience{"shop"}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	token, err := jwt.Signed(v.login).Claims(claims).Serialize()
	if err != nil {
		v.fleet.t.Errorf("log in: %v", err)
	}
	return token
}

// browse makes a few requests. Some visitors stay for longer than a fault, and of those most
// are slow, so that Redis hears of their sessions only now and then. Each room also has one
// regular, who stays for as long as it can, so that a session meets every fault.
func (v *visitor) browse() {
	left, reading := 1+v.random.IntN(2), time.Duration(0)
	_, taken := v.regulars.LoadOrStore(v.room, true)
	switch way := v.random.IntN(12); {
	case !taken:
		defer v.regulars.Delete(v.room)
		left = math.MaxInt
	case way == 0:
		left = 12 + v.random.IntN(12)
	case way < 3:
		left, reading = 3+v.random.IntN(2), bounds.Session*5/8
	}
	for ; left > 0 && !v.closing.Load() || v.gathering.Load(); left-- {
		if _, wanted := v.shop.wantsOrder(); wanted && taken {
			return
		}
		if v.use(Shop, "/"+v.room) == http.StatusForbidden || !v.pause() {
			return
		}
		within(reading, v.closing.Load)
	}
}

// comeBack sends the token once every replica should know that its session has ended, and again
// once it has expired by every replica's clock.
func (v *visitor) comeBack() {
	if v.sleep(propagationDelay+50*ms) && !v.closing.Load() {
		v.use(Shop, "/"+v.room)
	}
	if v.oneIn(2) && v.sleep(v.expiry(v.token)+clockLag-v.now()) && !v.closing.Load() {
		v.use(Shop, "/"+v.room)
	}
}

// use sends the token, keeps any renewal, and returns the status.
func (v *visitor) use(action Action, path string) int {
	call := Call{Action: action, Who: v.who, Room: v.room, Account: v.account, Path: path, SentExpiry: v.expiry(v.token)}
	a := v.send(call, header{"Seawall-Token": v.token})
	v.token = cmp.Or(a.Token, v.token)
	return a.status
}
