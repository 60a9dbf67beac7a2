//go:build shops

package shops

import (
	"testing"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// If this test fails, the fault is not in a room.
func TestPretixSellsWithoutARoom(t *testing.T) {
	eachWay(t, func(t *testing.T, w way, tab *browser.Tab) {
		shop := startPretix(t, "")
		shop.newBuyer("ada@buyer.example", w, tab).open().addToCart().beginCheckout().placeOrder()
		shop.wantOrders("ada@buyer.example")
	})
}

// The widget's request cannot carry a cookie, so a full room relies on this offer of pretix's.
func TestPretixWidgetOffersANewTabAfterA429(t *testing.T) {
	eachSetup(t, func(t *testing.T, engine browser.Engine) {
		shop := startPretix(t, `keys_file: keys.json
admin_token_file: admin.token
rooms: {sale: {capacity: 1}}
routes: [{match: {path: "/*/*/w/**"}, room: sale}]`)
		rig.Extproc(t, "room", "pause", "sale", "--config", shop.File)
		buyer := shop.newBuyer("ada@buyer.example", inWidget, engine.Open(t, browser.Options{})).open().addToCart().continueInNewTab()
		if got := buyer.tab.Shows("Concert").URL(); got != shop.eventURL {
			t.Errorf("the new tab is at %s", got)
		}
		buyer.addToCart().beginCheckout().placeOrder()
		shop.wantOrders("ada@buyer.example")
	})
}
