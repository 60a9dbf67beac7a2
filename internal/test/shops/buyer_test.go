//go:build shops

package shops

import (
	"testing"

	"seawall/internal/test/rig/browser"
)

// A way is one of the ways to buy from pretix.
type way string

const (
	onEventPage    way = "event page"
	withoutScripts way = "no scripts"
	inWidget       way = "widget"
)

// eachWay runs a subtest for each way in each browser. The tab is blank, and its
// NewVisitor gives further buyers.
func eachWay(t *testing.T, test func(t *testing.T, w way, tab *browser.Tab)) {
	eachSetup(t, func(t *testing.T, engine browser.Engine) {
		for _, w := range []way{onEventPage, withoutScripts, inWidget} {
			t.Run(string(w), func(t *testing.T) {
				test(t, w, engine.Open(t, browser.Options{NoScripts: w == withoutScripts}))
			})
		}
	})
}

// A buyer makes a purchase in steps, so that a test can interleave several. Each
// step waits for the page that it needs, however long a line holds it back.
type buyer struct {
	shop  *pretix
	event string // the URL of its page
	email string
	way   way
	tab   *browser.Tab // where the next step happens: a tab, or the widget's frame
}

func (p *pretix) newBuyer(email string, w way, tab *browser.Tab) *buyer {
	return &buyer{shop: p, event: p.eventURL, email: email, way: w, tab: tab}
}

// open visits the event page, or the other site's page with the widget.
func (b *buyer) open() *buyer {
	b.shop.t.Helper()
	if b.way == inWidget {
		b.tab.Visit(b.shop.widgetURL)
	} else {
		b.tab.Visit(b.event)
	}
	return b
}

// addToCart asks for one ticket. It does not wait for the answer.
func (b *buyer) addToCart() *buyer {
	b.shop.t.Helper()
	b.tab.Type("input[name^=item_]", "1")
	if b.way == inWidget {
		b.tab.Click(".pretix-widget-action button")
	} else {
		b.tab.Click("#btn-add-to-cart")
	}
	return b
}

// continueInNewTab takes the offer that the widget makes after a 429. The buyer
// goes on in that tab, on the event page, with an empty cart.
func (b *buyer) continueInNewTab() *buyer {
	b.shop.t.Helper()
	b.tab.Shows("too many users")
	b.tab = b.tab.OpenedBy(1, func() { b.tab.Click(".pretix-widget-alert-box button") })[0]
	b.way = onEventPage
	return b
}

// beginCheckout goes from a filled cart to the first form of the checkout.
func (b *buyer) beginCheckout() *buyer {
	b.shop.t.Helper()
	if b.way == inWidget {
		b.tab = b.tab.Frame(".pretix-widget-frame-inner iframe")
	} else {
		b.tab.Click(`form[action*="checkout/start"] button`)
	}
	return b.reaches("/checkout/questions/")
}

// placeOrder fills in the checkout, and ends on the order page.
func (b *buyer) placeOrder() {
	b.shop.t.Helper()
	const proceed = ".checkout-button-row button[type=submit]"
	b.tab.Type("input[name=email]", b.email).Click(proceed)
	b.reaches("/checkout/payment/").tab.Click("input[name=payment][value=manual]").Click(proceed)
	b.reaches("/checkout/confirm/").tab.Click(proceed)
	b.reaches("/order/").tab.Shows("Your order has been placed successfully")
}

func (b *buyer) reaches(path string) *buyer {
	b.shop.t.Helper()
	b.tab.Until(`location.pathname.includes("` + path + `")`)
	return b
}
