package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/deadletter"
	"seawall/internal/test/rig"
	"seawall/internal/test/rig/boxoffice"
	"seawall/internal/test/rig/browser"
)

func testConsoleShowsABuffer(t *testing.T, top topic) {
	o := operateBuffer(t, top, "", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/orders/bad") {
			http.Error(w, "private answer", http.StatusUnprocessableEntity)
		}
	})
	text, err := os.ReadFile(o.File)
	rig.Must(t, err)
	o.Write("admin.token", adminToken)
	o.Reloading("ok", func() { rig.WriteFile(t, o.File, string(text)+"\nadmin_token_file: admin.token\n") })
	o.orders(6)
	receipt := o.order("/orders/bad?coupon=private", "private body", "Cookie: session=private")

	c := boxoffice.Open(t, browser.Chromium.Open(t, browser.Options{Dark: true}).Resize(320, 640), adminURL(o.Stack))
	c.Push("nav-buffers").Reads("backlog-console", "7").Reads("pace-console", "0").Reads("arriving-console-note", "The backlog is not shrinking")
	c.Reads("dead-console", "Unknown").Reads("dead-console-note", "Sign in to see them")
	o.StartDrain(o.drains)
	c.Reads("backlog-console", "0").Says("pace-console", " a ")
	c.SignIn(adminToken).Reads("dead-console-note", "1 failed, 0 in doubt").Says("dead-list-console", "422", "POST /orders/bad", receipt[:8])
	wantUsable(t, c, "buffers")
	for _, view := range []string{"workloads", "traffic"} {
		c.Push("nav-" + view).Until(fmt.Sprintf(`document.title.toLowerCase().startsWith(%q)`, view))
		wantUsable(t, c, view)
	}

	light := boxoffice.Open(t, browser.Chromium.Open(t, browser.Options{}), adminURL(o.Stack)+"#/buffers")
	wantUsable(t, light.SignIn(adminToken).Reads("dead-console", "1"), "buffers")

	admin, token := rig.ClientOf(t, o.Admin.Address), "Authorization: Bearer "+adminToken
	admin.Get("/buffers/console/dead").Want(401)
	admin.Get("/buffers/other/dead", token).Want(404)
	if body := admin.Get("/buffers/console/dead", token).Want(200).Body; strings.Contains(body, "private") || strings.Contains(body, receipt) {
		t.Errorf("the dead writes give away too much: %s", body)
	}

	box, err := deadletter.Open(deadletter.Options{Kafka: []kgo.Opt{kgo.SeedBrokers(top.Address.Address)}, Topic: top.name, DeadLetter: top.name + "-dead"})
	rig.Must(t, err)
	defer box.Close()
	if _, err := box.Summarize(t.Context(), 1, 0); err == nil || !strings.Contains(err.Error(), "too many to read") {
		t.Errorf("a topic over the bound gives %v", err)
	}
}
