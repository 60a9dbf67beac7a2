package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
	"seawall/room"
)

var manualCases = []clientCase{
	{name: "the manual's example", room: "capacity: 1, opens_at: " + time.Now().Add(24*time.Hour).Format(time.RFC3339), slow: true, run: func(c *clientTest) {
		script := strings.NewReplacer("https://api.shop.example/orders", c.api+"/"+c.room+"/order", "https://api.shop.example", c.api,
			`"sale"`, fmt.Sprintf("%q", c.room)).Replace(example(c.t, "apps.md", "js"))
		run := func() {
			c.reload().do(`document.body.append(Object.assign(document.createElement("script"), {type: "module", text: %q}))`, script)
		}
		run()
		c.Shows("The line opens at")
		c.steer("pause")
		c.steer("set", "--opens-at", "now")
		run() // reloading keeps the place
		c.steer("resume")
		c.Shows("Thank you for your order")
		c.roomHas(1, 1, 0)

		free, waiter := c.fill(), c.arrive().is("waiting")
		run()
		c.Shows("1 ahead of you")
		free()
		waiter.becomes("admitted")
		c.steer("close")
		c.Shows("Your order was not sent")
		c.wantOrders(1)
	}},
}

// releasedExample is the program that the first release's manual showed.
const releasedExample = `import { Room } from "https://api.shop.example/.seawall/client.js";

const room = new Room("sale", { onUpdate: (answer) => (document.title = ` + "`${answer.ahead} ahead`" + `) });
const response = await room.fetch("https://api.shop.example/orders", { method: "POST", body: "one seat" });
await room.leave();
`

// The app is on one host, and its API is on another, with the manual's configuration.
func TestAppQueuesAcrossHosts(t *testing.T) {
	browser.SideBySide(t, func(t *testing.T, engine browser.Engine) {
		pages := rig.StartHTTPSSite(t, nil)
		www := pages.URL("www.shop.example")
		s := rig.Start(t, rig.Options{
			HTTPS:  true,
			Config: strings.NewReplacer("https://www.shop.example", www, "500", "1").Replace(example(t, "apps.md", "yaml app")),
			Handler: func(w http.ResponseWriter, _ *http.Request) {
				setHeader(w, "Access-Control-Allow-Origin: "+www, "Access-Control-Allow-Headers: Seawall-Token")
				fmt.Fprint(w, "ordered")
			},
		})
		script := strings.ReplaceAll(releasedExample, "https://api.shop.example", s.URL("api.shop.example"))
		pages.Handle(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `<!doctype html><body><script type=module>%s document.body.append(await response.text())</script>`, script)
		})

		holder, waiter := arrive(t, s.Client).is("admitted"), arrive(t, s.Client).is("waiting")
		b := engine.Open(t, browser.Options{})
		for range 2 { // reloading keeps the place
			b.Visit(www).Until(`document.title === "1 ahead"`)
		}
		holder.leave()
		waiter.becomes("admitted").leave()
		b.Shows("ordered").Until(`document.title === "0 ahead"`)
		awaitRoom(t, s, "the app has left", func(r room.Status) bool { return r.Inside == 0 && r.Joined == 3 && r.Admitted == 3 })
		orders := 0
		for _, r := range s.Origin.Requests() {
			if r.Method == http.MethodPost && r.ContentLength == int64(len("one seat")) && r.Header.Get("Seawall-Visitor") != "" {
				orders++
			}
		}
		if orders != 1 {
			t.Errorf("the origin got %d orders", orders)
		}
	})
}
