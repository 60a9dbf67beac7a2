package page

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"seawall/internal/web"
)

// A State is where a visitor stands with a room. Each has a title and a hint in text/.
type State string

// The states, each with its way out. page.js moves between all but the last two.
const (
	Early     State = "early"     // the line has not opened; the page waits
	Waiting   State = "waiting"   // the visitor has a place; the page waits
	Busy      State = "busy"      // the visitor has no place yet; the page keeps trying
	Closed    State = "closed"    // nobody is let in; the page keeps asking, and links to the site
	SoldOut   State = "sold_out"  // the same, for this reason
	Challenge State = "challenge" // the page has to solve the room's challenge
	Crowded   State = "crowded"   // the visitor's address holds all that it may; the page keeps trying
	Code      State = "code"      // the line is only for those with a code; the visitor may type one
	Admitted  State = "admitted"  // the page goes on to the shop
	Cookies   State = "cookies"   // the browser keeps no ticket; the visitor may try again
	Login     State = "login"     // the line is for accounts; the visitor may try again
	Lapsed    State = "lapsed"    // the place is gone; the visitor may join again
	Ended     State = "ended"     // the session was ended, most likely by a purchase; the visitor may join again
	Expired   State = "expired"   // a form came after the session had run out; the visitor may join
	Outside   State = "outside"   // a form came without any session; the visitor may join
)

// scriptNeeds reports whether page.js may show the text of this name. fair is as in a Visit.
func scriptNeeds(name string, fair bool) bool {
	switch prefix, suffix, _ := strings.Cut(name, "_"); State(prefix) {
	case Early, Waiting, Busy, Closed, "sold", Admitted, Cookies, Login, Lapsed, Ended:
		return true
	case Challenge, Crowded, Code:
		return fair && (suffix == "title" || suffix == "hint" || suffix == "status")
	default:
		return suffix == "status" || name == "paused" || name == "soon" || name == "retry" || name == "rejoin"
	}
}

// A Visit holds what the waiting page shows to one visitor.
type Visit struct {
	Browser
	Room  string
	State State
	// Before is Ended or Expired if that is what became of the visitor's last session.
	Before State
	Place

	// URL is the page's own. JoinURL leads into the line from a page that cannot wait in it, or that has stopped.
	URL, JoinURL, PollURL string
	Return
	// Framed says that the page is for a frame, or for a part of another page.
	Framed bool
	// Handoff says that a script will put the page into another document, whose own
	// rules may stop ours. The page then sends the browser to JoinURL.
	Handoff bool

	// Folder is where the edge serves the room's assets. It is set for a page that has had to refresh itself,
	// since its script did not run. Another party's Content-Security-Policy may have blocked that, and
	// such a policy nearly always allows the site's own files. So the page then links to its script and its style.
	Folder string

	// Fair says that the room has a challenge, a cap for each address, or lanes. Its page is given a Folder too.
	Fair bool
	// WidgetOrigin is the web origin of the widget that the room's challenge shows, if it has one.
	WidgetOrigin string
	// CodeForm is nil unless the visitor has a use for a code. InLane says that a code has bought its place.
	CodeForm *CodeForm
	InLane   bool

	// reconnecting shows a preview as it would be without a connection.
	reconnecting bool
}

// A Place is what the line has said to a visitor. Each field is zero where it does not apply.
type Place struct {
	Ahead             *int64
	WaitLow, WaitHigh time.Duration
	OpensAt           time.Time
	OpensIn           time.Duration
	Paused            bool
	Message           string
	Reference         string
	// Sleep is the time until the next poll.
	Sleep time.Duration
	// KeptFor is how long the line keeps the place of a visitor who has been called and does not come.
	KeptFor time.Duration
}

// A Return says where a visitor goes once admitted. With the zero value, the page reloads.
type Return struct {
	Next string
	// Back says that Next is only a guess, so the page should prefer to go back in the
	// browser's history.
	Back bool
	// Unsent says that the visitor was sent to the line from a form, which was not processed.
	Unsent bool
}

// Visit returns the waiting page. Only a shop's own template can fail.
func (t *Theme) Visit(v Visit) (Page, error) {
	c := newContent(t.wordingFor(v.Browser), string(v.State))
	c.Room, c.Message, c.Reference, c.Notice = v.Room, v.Message, v.Reference, v.notice(c.wording.text)
	c.showPlace(&v)
	if v.Handoff {
		c.handOff(&v)
		return t.renderBuiltIn(c), nil
	}
	c.addWayOut(&v)
	if v.Fair {
		t.addFairParts(c, &v)
	}
	if v.Folder != "" {
		c.styleURL, c.scriptURL = t.assetURL(v.Folder, styleName), t.assetURL(v.Folder, scriptName)
	}
	if t.opts.Template.shows(v.State) {
		return t.opts.Template.execute(t.data(c))
	}
	return t.renderBuiltIn(c), nil
}

// notice says what became of the visitor's last session, and of its form.
func (v *Visit) notice(text map[string]string) string {
	switch {
	case v.State == Ended, v.State == Expired, v.State == Outside:
		return ""
	case v.Before == Ended:
		return text["ended_hint"]
	case v.Before == Expired && v.Unsent:
		return text["expired_notice"] + "\n" + text["unsent_notice"]
	case v.Before == Expired:
		return text["expired_notice"]
	case v.Unsent:
		return text["unsent_notice"]
	case v.InLane:
		return text["lane_notice"]
	}
	return ""
}

// showPlace words what the line has said, as show in page.js does.
func (c *content) showPlace(v *Visit) {
	w := c.wording
	if v.Ahead != nil {
		c.Ahead = w.number(*v.Ahead)
	}
	switch {
	case v.State == Early:
		c.OpensAt, c.Opens = w.moment(v.OpensAt), w.countdown(v.OpensIn)
		if v.Paused {
			c.Status = w.text["early_paused_status"]
		} else if v.OpensIn <= 0 {
			c.Status = w.text["drawing_status"]
		}
	case v.State != Waiting:
	case v.Paused:
		c.Wait, c.Status = w.text["paused"], w.text["paused_status"]
	case v.WaitHigh > time.Minute:
		c.Wait = w.wait(v.WaitLow, v.WaitHigh)
	case v.WaitHigh > 0:
		c.Wait = w.text["soon"]
	}
}

// addWayOut gives the page its link, and its script or refresh if it moves on by itself.
func (c *content) addWayOut(v *Visit) {
	switch v.State {
	case Expired, Outside:
		// A page that answers a form must not reload, which would send the form again.
		c.link("join", v.JoinURL)
		return
	case Ended, Lapsed:
		c.link("rejoin", v.JoinURL)
		return
	case Login:
		c.Retry, c.RetryURL = true, v.URL
		return
	case Cookies:
		if again := cmp.Or(v.Next, v.URL); v.Framed {
			c.link("new_tab", again) // some browsers keep no cookie in another site's frame, and all do in a tab
		} else {
			c.Retry, c.RetryURL = true, again
		}
	case Admitted:
		c.link("continue", v.Next)
		c.Refresh = refresh(minDisplayTime, v.Next)
	case Code:
		return
	case Challenge:
		// Loading the page again would not help a browser that runs no script.
	case Early, Waiting, Busy, Crowded, Closed, SoldOut:
		after := v.Sleep
		if v.CodeForm != nil {
			after = max(after, min(timeToType, v.KeptFor/2))
		}
		c.Refresh = v.reload(after, v.URL)
	}
	if v.PollURL == "" {
		c.Refresh = "" // a preview stays as it is
	}
	c.script, c.setup = pollScript, v.setup()
}

func (c *content) handOff(v *Visit) {
	// If a browser were mistaken for a script, the join URL would refresh to itself at once. A
	// delay keeps that loop slow.
	var after time.Duration
	if v.JoinURL == v.URL {
		after = max(v.Sleep, time.Second)
	}
	c.Handoff, c.LeaveFrame = refresh(after, v.JoinURL), v.Framed
	c.link("continue", v.JoinURL)
}

// setup returns the Setup of page.js.
func (v *Visit) setup() string {
	type answer struct {
		State       State     `json:"state"`
		PollSeconds int64     `json:"poll_seconds"`
		Ahead       *int64    `json:"ahead,omitzero"`
		ETARange    [2]int64  `json:"eta_range,omitzero"`
		OpensIn     int64     `json:"opens_in_seconds,omitzero"`
		OpensAt     time.Time `json:"opens_at,omitzero"`
		Paused      bool      `json:"paused,omitzero"`
		Message     string    `json:"message,omitzero"`
		Reference   string    `json:"reference,omitzero"`
	}
	text, _ := json.Marshal(struct { // text and numbers cannot fail
		First        answer `json:"first"`
		Poll         string `json:"poll"`
		Join         string `json:"join"`
		Next         string `json:"next,omitzero"`
		Back         bool   `json:"back,omitzero"`
		Unsent       bool   `json:"unsent,omitzero"`
		KeptSeconds  int64  `json:"keptSeconds"`
		Reconnecting bool   `json:"reconnecting,omitzero"`
	}{
		answer{
			v.State, web.Seconds(v.Sleep), v.Ahead, [2]int64{web.Seconds(v.WaitLow), web.Seconds(v.WaitHigh)},
			web.Seconds(v.OpensIn), v.OpensAt, v.Paused, v.Message, v.Reference,
		},
		v.PollURL, v.JoinURL, v.Next, v.Back, v.Unsent, web.Seconds(v.KeptFor), v.reconnecting,
	})
	return string(text)
}
