//go:build shops

package shops

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// A channel is a way in which orders reach the shop.
type channel string

const (
	byForm   channel = "form"
	byAPI    channel = "API"
	byGitHub channel = "GitHub hook"
	byStripe channel = "Stripe hook"
)

// A verdict is what a sender has been told of its order.
type verdict string

const (
	succeeded verdict = "succeeded"
	soldOut   verdict = "sold out" // on a page with the status 200
	failed    verdict = "failed"
	inDoubt   verdict = "in_doubt"
	// accepted is a 202. A webhook's provider never learns more than that.
	accepted verdict = "accepted"
	// turnedAway is an error in answer to a write that was not buffered.
	turnedAway verdict = "turned away"
)

// An order is one write, as its sender knows it.
type order struct {
	channel             channel
	reference, customer string
	told                verdict
	receipt             string // if the sender has seen one

	credential string       // the header line that a program has sent
	tab        *browser.Tab // where a form is
}

// A ledger holds the orders of all the senders to one shop.
type ledger struct {
	*django
	mu     sync.Mutex // guards orders
	orders []*order
}

func (l *ledger) add(o *order) *order {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.orders = append(l.orders, o)
	return o
}

func (l *ledger) all() []*order {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.orders)
}

// fillForm logs a new visitor in, and fills in the form. The order's reference is also the user's name.
func (l *ledger) fillForm(tab *browser.Tab, name string) *order {
	l.t.Helper()
	tab = tab.NewVisitor().Visit(l.URL("shop.example") + "/orders") // Django adds the slash, and asks for a login
	tab.Type("[name=username]", name).Type("[name=password]", l.password).Click("#login").Type("[name=reference]", name)
	return l.add(&order{channel: byForm, reference: name, customer: name, tab: tab})
}

func (o *order) submit() { o.tab.Click("#order") }

var receiptInURL = regexp.MustCompile(`[A-Z2-7]{26,}$`)

// readPage waits until a form has led to an outcome. The page must get there by itself.
func (o *order) readPage() {
	outcomes := map[string]verdict{
		"We have your order " + o.reference + ".": succeeded, "sold out": soldOut, standInText: failed, "may or may not have gone through": inDoubt,
	}
	shows := func(text string) string { return fmt.Sprintf("document.body.innerText.includes(%q)", text) }
	anyOutcome := shows(downText)
	for text := range outcomes {
		anyOutcome += " || " + shows(text)
	}
	page := o.tab.Until(anyOutcome).Text()
	if strings.HasSuffix(o.tab.URL(), "/thanks/") && !strings.Contains(page, o.reference) {
		// The shop's own redirect has led into a deploy, as it can without a buffer.
		page = o.tab.Reload().Until(anyOutcome).Text()
	}
	o.told = turnedAway
	for text, told := range outcomes {
		if strings.Contains(page, text) {
			o.told = told
		}
	}
	if id := receiptInURL.FindString(o.tab.URL()); id != "" {
		o.receipt = id
	}
}

func bodyOf(reference string) string { return fmt.Sprintf(`{"reference": %q}`, reference) }

// post sends a program's order, and notes the answer.
func (l *ledger) post(o *order, target string, header ...string) *order {
	r := l.Do("POST", target, bodyOf(o.reference), append(header, "Content-Type: application/json", o.credential)...)
	o.note(r)
	if r.Err != nil || o.told == turnedAway && o.channel != byStripe {
		l.t.Errorf("%s was answered with %s", o.reference, r)
	}
	return o
}

// note reads the answer to a write, or to a request for its response.
func (o *order) note(r *rig.Response) {
	switch state := verdict(r.Header.Get("Seawall-State")); {
	case r.Status == http.StatusAccepted:
		if o.told = accepted; o.receipt == "" {
			o.receipt = path.Base(r.Header.Get("Location"))
		}
	case state == failed, state == inDoubt:
		o.told = state
	case r.Status/100 == 2, state == "done":
		o.told = succeeded
	default:
		o.told = turnedAway
	}
}

func (l *ledger) newCall(user, reference string) *order {
	return l.add(&order{channel: byAPI, reference: reference, customer: user, credential: "Authorization: Token " + l.tokens[user]})
}

func (l *ledger) callAPI(user, reference string, header ...string) *order {
	return l.post(l.newCall(user, reference), "/api/orders/", header...)
}

// readResponse waits until the buffer has the outcome of a call, and reads it as the caller.
func (l *ledger) readResponse(o *order) {
	l.t.Helper()
	var r *rig.Response
	rig.Eventually(l.t, o.reference+" has an outcome", func() bool {
		r = l.Get("/.seawall/receipts/"+o.receipt+"/response", o.credential)
		return r.Status != http.StatusAccepted
	})
	if o.note(r); o.told == turnedAway || o.told == succeeded && (r.Status != http.StatusCreated || r.JSON()["reference"] != o.reference) {
		l.t.Errorf("the response to %s is %s", o.reference, r)
	}
}

func (l *ledger) sign(payload string) string {
	mac := hmac.New(sha256.New, []byte(l.webhookSecret))
	mac.Write([]byte(payload))
	return hex.EncodeToString(mac.Sum(nil))
}

func (l *ledger) hookAsGitHub(reference string) *order {
	signature := "X-Hub-Signature-256: sha256=" + l.sign(bodyOf(reference))
	return l.post(l.add(&order{channel: byGitHub, reference: reference, customer: "github", credential: signature}), "/hooks/github/")
}

func (l *ledger) hookAsStripe(reference string) *order {
	now := time.Now().Unix()
	signature := fmt.Sprintf("Stripe-Signature: t=%d,v1=%s", now, l.sign(fmt.Sprint(now, ".", bodyOf(reference))))
	return l.post(l.add(&order{channel: byStripe, reference: reference, customer: "stripe", credential: signature}), "/hooks/stripe/")
}

// startPrograms has each API user and both providers send orders, all from one address, until stop is called.
func (l *ledger) startPrograms(users []string) (stop func()) {
	const period, most = 300 * time.Millisecond, 500
	ctx, cancel := context.WithCancel(l.t.Context())
	var programs sync.WaitGroup
	start := func(send func(n int)) {
		programs.Go(func() {
			tick := time.NewTicker(period)
			defer tick.Stop()
			for n := range most {
				send(n)
				select {
				case <-tick.C:
				case <-ctx.Done():
					return
				}
			}
		})
	}
	for _, user := range users {
		start(func(n int) {
			reference := fmt.Sprint(user, "-", n)
			if n%2 == 0 {
				l.callAPI(user, reference)
				return
			}
			// Every user has the same keys, and sends the call again as if the answer had been lost.
			key := fmt.Sprint("Idempotency-Key: ", n)
			l.post(l.callAPI(user, reference, key), "/api/orders/", key)
		})
	}
	start(func(n int) { l.hookAsGitHub(fmt.Sprint("github-", n)) })
	start(func(n int) { l.hookAsStripe(fmt.Sprint("stripe-", n)) })
	stop = func() {
		cancel()
		programs.Wait()
	}
	l.t.Cleanup(stop)
	return stop
}
