//go:build shops

package shops

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// eventPath is that of the event which start-pretix puts on sale.
const eventPath = "/demo/concert/"

// A pretix is a new shop behind Envoy, Seawall and Redis, over HTTPS.
type pretix struct {
	// The stack's Origin passes each request on to pretix, and so has a record of them.
	*rig.Stack
	eventURL  string
	tokens    map[string]string // by the name of the file
	widgetURL string            // a page of another site, which embeds the widget

	t        *testing.T
	database string
}

// startPretix runs a shop until the test ends. config is Seawall's file, without
// its listen and redis sections. A keys.json and the tokens of the examples lie beside it.
func startPretix(t *testing.T, config string) *pretix {
	t.Helper()
	rig.Tool(t, "pretix") // the installation takes longer than a server may take to start
	redis, listen, folder := rig.StartRedis(t), rig.FreeAddress(t), t.TempDir()
	tokens := map[string]string{"admin.token": rand.Text(), "ops.token": rand.Text(), "box.token": rand.Text()}
	stack := rig.Start(t, rig.Options{
		HTTPS:   true,
		Config:  redis.Config + config,
		Files:   maps.Clone(tokens),
		Handler: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: listen.Address}).ServeHTTP,
	})
	shop := stack.URL("tickets.example")
	rig.RunCommand(t, exec.Command("../../../examples/pretix/start-pretix", shop, listen.Address, folder), listen)

	// pretix loads most of its code for the first page, and no buyer should wait for that.
	rig.ClientOf(t, listen.Address).Get(eventPath, "Host: tickets.example").Want(http.StatusOK)

	blog := rig.StartHTTPSSite(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><title>A band's blog</title>
			<link rel=stylesheet href="%[1]s%[2]swidget/v2.css" crossorigin>
			<script src="%[1]s/widget/v2.en.js" async crossorigin></script>
			<pretix-widget event="%[1]s%[2]s"></pretix-widget>`, shop, eventPath)
	})
	return &pretix{
		Stack: stack, eventURL: shop + eventPath, tokens: tokens, widgetURL: blog.URL("band.example") + "/",
		t: t, database: filepath.Join(folder, "db.sqlite3"),
	}
}

// orders returns the e-mail address of each order for an event in pretix's own database, oldest first.
func (p *pretix) orders(event string) []string {
	p.t.Helper()
	const script = `import sqlite3, sys
query = "SELECT email FROM pretixbase_order o JOIN pretixbase_event e ON e.id = o.event_id WHERE e.slug = ? ORDER BY o.id"
for (email,) in sqlite3.connect(sys.argv[1]).execute(query, sys.argv[2:]):
    print(email)`
	out, err := rig.Output(exec.Command(rig.Tool(p.t, "pretix"), "-c", script, p.database, event))
	rig.Must(p.t, err)
	return strings.Fields(out)
}

// wantOrders fails the test unless the concert's orders are from these addresses, in this order.
func (p *pretix) wantOrders(emails ...string) {
	p.t.Helper()
	if got := p.orders("concert"); !slices.Equal(got, emails) {
		p.t.Errorf("the orders are from %q, want %q", got, emails)
	}
}
