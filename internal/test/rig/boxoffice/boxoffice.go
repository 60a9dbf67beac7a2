// Package boxoffice works Seawall's console in a browser, as its users do. A step that fails ends the test.
//
// Controls and figures are named by their ids:
//
//	a room's modes     pause, resume, sold-out, close, reset, delete
//	its settings       capacity, rate, opens-at, closes-at, message; each has ID-save and ID-now
//	its figures        mode, why, waiting, wait, inside, held, seats, admitted
//	its report         report-joined, report-admitted, report-completed, report-gave-up, report-in-line
package boxoffice

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// A Console is a tab that shows the console. Most methods return it, so that steps can be chained.
type Console struct {
	*browser.Tab
	t testing.TB
}

// Open loads the console from the URL of an admin port.
func Open(t testing.TB, tab *browser.Tab, adminURL string) *Console {
	t.Helper()
	return &Console{tab.For(t).Visit(adminURL), t}
}

// For returns the same console for a subtest.
func (c *Console) For(t testing.TB) *Console { return &Console{c.Tab.For(t), t} }

// Shows is the tab's Shows, for a chain of the console's steps.
func (c *Console) Shows(texts ...string) *Console {
	c.t.Helper()
	c.Tab.Shows(texts...)
	return c
}

func element(id string) string { return fmt.Sprintf("document.getElementById(%q)", id) }

func selector(id string) string { return fmt.Sprintf("[id=%q]", id) }

// Push clicks a button or a link.
func (c *Console) Push(id string) *Console {
	c.t.Helper()
	c.Until(fmt.Sprintf(`%[1]s.ariaDisabled != "true" && !%[1]s.closest("[data-busy]")`, element(id)))
	c.Eval(`(document.getElementById("outcome-close").click(), delete document.getElementById("outcome").dataset.state)`)
	c.hit(id)
	return c
}

// drawn waits for the page to be drawn, and so for a view that a link opens and for a scroll to the caret.
const drawn = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"

// hit clicks an element, and again if new figures or notices have moved it from under the pointer.
func (c *Console) hit(id string) {
	c.t.Helper()
	rig.Eventually(c.t, "a click lands on "+id, func() bool {
		// A test is quicker than a hand. A click elsewhere keeps two of its steps from counting as a double tap.
		c.Eval(fmt.Sprintf(`(document.body.click(), window.landed = false,
			addEventListener("click", (event) => { landed = event.target.closest(%q) != null }, {capture: true, once: true}))`, selector(id)))
		return c.Click(selector(id)).Eval(drawn+".then(() => landed)") == "true"
	})
}

// Fill types into a field. A time is written as 2027-01-10T10:00, and an option by its value.
func (c *Console) Fill(id, value string) *Console {
	c.t.Helper()
	c.Until(element(id) + ".getClientRects().length")
	if kind := c.Eval(element(id) + ".type"); kind != "datetime-local" && kind != "select-one" {
		c.hit(id)
		c.Eval(element(id) + ".select()")
		c.Press(strings.Split(value, "")...).Eval(drawn)
		return c
	}
	// The keys that work these fields differ by browser and by locale.
	c.Until(fmt.Sprintf(`(%[1]s.value = %[2]q, %[1]s.value == %[2]q)`, element(id), value))
	c.Eval(element(id) + `.dispatchEvent(new Event("change", {bubbles: true}))`)
	return c
}

// SignIn gives the console a token, and waits until it is accepted.
func (c *Console) SignIn(token string) *Console {
	c.t.Helper()
	if c.Until(element("token")+" ?? "+element("sign-in")).Eval("!"+element("token")) == "true" {
		c.Push("sign-in")
	}
	c.Fill("token", token).Push("sign-in-submit").Until(element("sign-out"))
	return c
}

// OpenRoom finds a room in the list, and opens its overview.
func (c *Console) OpenRoom(name string) *Console {
	c.t.Helper()
	c.Push("nav-rooms").Fill("search", name).Push("open-" + name).Until(element("mode"))
	return c
}

// OpenTab opens a tab of the room that is shown: overview, visitor, page, history or report.
func (c *Console) OpenTab(name string) *Console {
	c.t.Helper()
	c.Push("tab-" + name).Until(element("tab-body-"+name) + ".getClientRects().length")
	return c
}

// Link returns the URL of a room's overview.
func Link(adminURL, room string) string {
	return strings.TrimSuffix(adminURL, "/") + "/#/rooms/" + url.PathEscape(room)
}

// CreateRoom makes a room from a template, waits until it is in force, and returns its real name. The
// console then shows it. fields may have capacity, rate, rate-period, opens-at and closes-at.
func (c *Console) CreateRoom(name, template string, fields map[string]string) string {
	c.t.Helper()
	c.Push("nav-rooms").Push("new-room").Fill("new-name", name).Fill("new-template", template)
	for id, value := range fields {
		c.Fill("new-"+id, value)
	}
	c.Push("create").InForce().Until(element("mode"))
	return c.Eval(element("room") + ".dataset.room")
}

// Set saves a new value for a setting, and waits until it is in force.
func (c *Console) Set(id, value string) *Console {
	c.t.Helper()
	return c.Fill(id, value).Push(id + "-save").InForce()
}

// Agree answers the console's question with yes.
func (c *Console) Agree() *Console {
	c.t.Helper()
	return c.Push("question-yes")
}

// InForce waits until the console says that the change of the last Push is in force on every replica.
func (c *Console) InForce() *Console {
	c.t.Helper()
	return c.Outcome("in-force")
}

// Outcome waits until the change of the last Push is in-force, unconfirmed or failed.
func (c *Console) Outcome(state string) *Console {
	c.t.Helper()
	c.Until(fmt.Sprintf("%s.dataset.state == %q", element("outcome"), state))
	return c
}

// Figure returns the text of an element, once there is one.
func (c *Console) Figure(id string) string {
	c.t.Helper()
	return c.Until(element(id)).Eval(element(id) + ".textContent")
}

// Count is Figure for a whole number.
func (c *Console) Count(id string) int {
	c.t.Helper()
	n, err := strconv.Atoi(strings.ReplaceAll(c.Figure(id), ",", ""))
	rig.Must(c.t, err)
	return n
}

// Reads waits until an element has exactly this text.
func (c *Console) Reads(id, text string) *Console {
	c.t.Helper()
	c.Until(fmt.Sprintf("%s.textContent == %q", element(id), text))
	return c
}

// Says waits until an element's text contains each of these.
func (c *Console) Says(id string, texts ...string) *Console {
	c.t.Helper()
	for _, text := range texts {
		c.Until(fmt.Sprintf("%s.textContent.includes(%q)", element(id), text))
	}
	return c
}

// DownloadReport saves the report that is shown as html, json or csv, and returns the file's content.
func (c *Console) DownloadReport(format string) string {
	c.t.Helper()
	return c.Downloaded("*."+format, func() { c.Push("download-" + format) })
}
