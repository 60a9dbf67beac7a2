//go:build shops

package shops

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/boxoffice"
	"seawall/internal/test/rig/browser"
	"seawall/room/report"
)

// Two events go on sale, and their staff use nothing but the console.
func TestTwoEventsFromTheConsole(t *testing.T) {
	config, err := os.ReadFile("../../../examples/pretix/events.yaml")
	rig.Must(t, err)
	eachSetup(t, func(t *testing.T, engine browser.Engine) {
		shop, first := startPretix(t, string(config)), engine.Open(t, browser.Options{})
		admin := "http://" + shop.Admin.Address + "/"
		owner := boxoffice.Open(t, first, admin).SignIn(shop.tokens["ops.token"])
		steward := boxoffice.Open(t, engine.Open(t, browser.Options{Phone: true}), admin).SignIn(shop.tokens["box.token"])

		rooms, emails := map[string]string{}, map[string][]string{}
		for _, event := range []string{"concert", "gala.2027"} {
			rooms[event] = owner.CreateRoom("e/demo/"+event, "event", map[string]string{"capacity": "1"})
		}
		arrive := func(event string) *buyer {
			b := shop.newBuyer(fmt.Sprintf("buyer%d@%s.example", len(emails[event])+1, event[:4]), onEventPage, first.NewVisitor())
			b.event, emails[event] = strings.Replace(b.event, "concert", event, 1), append(emails[event], b.email)
			return b.open()
		}

		// While the concert is paused, its buyers wait and the gala sells.
		steward.OpenRoom(rooms["concert"]).Push("pause").InForce()
		var waiting []*buyer
		for range 3 {
			b := arrive("concert")
			b.tab.Shows("You are in line")
			waiting = append(waiting, b)
		}
		for range 2 {
			arrive("gala.2027").addToCart().beginCheckout().placeOrder()
		}
		steward.Reads("waiting", "3").Reads("inside", "0")
		shop.wantOrders()

		// The first buyer takes the one seat, and the other two follow in their order.
		steward.Push("resume").InForce()
		for _, b := range waiting {
			b.addToCart().beginCheckout().placeOrder()
		}

		for event, name := range rooms {
			orders := shop.orders(event)
			if !slices.Equal(orders, emails[event]) {
				t.Errorf("%s has the orders %q, want %q", event, orders, emails[event])
			}
			n := fmt.Sprint(len(orders))
			owner.OpenRoom(name).OpenTab("report").Reads("report-completed", n).Reads("report-joined", n).Reads("report-admitted", n).Reads("report-gave-up", "0")
		}

		owner.OpenRoom(rooms["concert"]).OpenTab("history").Shows("box-office", "ops").OpenTab("report")
		var sale report.Report
		rig.Must(t, json.Unmarshal([]byte(owner.DownloadReport("json")), &sale))
		if sale.Completed != 3 || sale.MostWaiting != 3 || sale.Partial != "" || sale.HeldBackSeconds["operator"] == 0 {
			t.Errorf("the concert's report is %+v", sale)
		}
		page := owner.DownloadReport("html")
		site := rig.StartOrigin(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
		first.Visit("http://"+site.Address().Address).Resize(1000, 2000).Shows("box-office").Screenshot("pretix-report")
		if found := first.AxeFindings(); found != "" {
			t.Errorf("in the report, axe finds:\n%s", found)
		}
	})
}
