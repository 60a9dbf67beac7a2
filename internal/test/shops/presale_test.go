//go:build shops

package shops

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// One fan follows the link in an e-mail and another types a code, while the general sale has yet to open.
func TestAPresaleSellsTickets(t *testing.T) {
	example, err := os.ReadFile("../../../examples/pretix/seawall.yaml")
	rig.Must(t, err)
	list, file := rig.Extproc(t, "codes", "--count", "10"), filepath.Join(t.TempDir(), "fans.csv")
	rig.WriteFile(t, file, list)
	codes := strings.Fields(list)[1:]
	config := strings.Replace(string(example), "capacity: 2,", `capacity: 1, opens_at: 2100-01-01T00:00:00Z, places_per_ip: 1, max_session: 1h,
    challenge: {work: 1s}, lanes: {fans: {codes_file: `+file+`, share: 80%, opens_at: 2020-01-01T00:00:00Z}},`, 1)

	eachSetup(t, func(t *testing.T, engine browser.Engine) {
		shop, tab := startPretix(t, config), engine.Open(t, browser.Options{})
		link := shop.URL("tickets.example") + "/.seawall/rooms/sale/join?next=" + eventPath + "&code="
		const onSale = `document.querySelector("#btn-add-to-cart")`

		linked := shop.newBuyer("linked@buyer.example", onEventPage, tab.Visit(link+codes[0]).Until(onSale))
		linked.addToCart().tab.Shows("Your cart")

		typing := shop.newBuyer("typing@buyer.example", onEventPage, tab.NewVisitor()).open().addToCart()
		typing.tab.Shows("The line has not opened yet").Type("[name=code]", codes[0]).Click("button").Shows("This code is not valid")
		typing.tab.Type("[name=code]", strings.ToLower(codes[1])).Click("button").Shows("You are in line").Screenshot("pretix-presale")
		outsider := shop.newBuyer("outsider@buyer.example", onEventPage, tab.NewVisitor()).open().addToCart()
		outsider.tab.Shows("The line has not opened yet")

		linked.beginCheckout().placeOrder()
		typing.tab.Until(onSale)
		typing.addToCart().beginCheckout().placeOrder()
		shop.wantOrders("linked@buyer.example", "typing@buyer.example")
		outsider.tab.Shows("The line has not opened yet")
	})
}
