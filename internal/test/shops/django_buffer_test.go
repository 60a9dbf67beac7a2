//go:build shops

package shops

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

const (
	// drainConcurrency is the default, which bounds the writes that one deploy may fail.
	drainConcurrency = 8
	onItsWay         = "Your request is on its way"
)

func TestDjangoTakesEachOrderOnce(t *testing.T) {
	rig.Tool(t, "django") // the installation takes longer than a server may take to start
	kafka := rig.StartKafka(t)
	eachSetup(t, func(t *testing.T, engine browser.Engine) {
		// Each part is played by two buyers, of whom the second has no scripts.
		parts := []string{"calm", soldOutWord, "early", heldWord, "queued", "late"}
		callers := []string{"ada", "bob", "cy"}
		users := append([]string{"dee"}, callers...)
		for _, part := range parts {
			users = append(users, part+"1", part+"2")
		}
		topic := strings.ReplaceAll(t.Name(), "/", "-")
		l := &ledger{django: startDjango(t, kafka, topic, users)}
		with, without := engine.Open(t, browser.Options{}), engine.Open(t, browser.Options{NoScripts: true})
		forms := map[string][]*order{}
		for _, part := range parts {
			forms[part] = []*order{l.fillForm(with, part+"1"), l.fillForm(without, part+"2")}
		}

		l.orderInCalm(forms["calm"], forms[soldOutWord])
		early := l.failInDeploy(forms["early"])

		stop := l.startPrograms(callers)
		held := l.killDrainInFlight(forms[heldWord])
		for _, o := range forms["queued"] {
			o.submit()
			o.tab.Shows(onItsWay).Screenshot("django-on-its-way").Reload().Shows(onItsWay)
			o.tab.Back().Type("[name=reference]", o.reference).Click("#order").Shows(onItsWay)
		}
		l.startDrain()
		delivered := `seawall_drain_writes_total{result="done",topic="` + l.topic + `"}`
		rig.Eventually(t, "the new drain delivers", func() bool { return l.drain.Metric(delivered) > 0 })
		l.redeploy(5*time.Second, func() {
			for _, o := range forms["late"] {
				o.submit()
			}
		})
		last := l.callAPI("dee", "dee-last")
		l.readResponse(last)
		stop()

		listed := l.audit("before the replay")
		l.want(inDoubt, held[:3]...)
		l.want(succeeded, last)
		lost := slices.DeleteFunc(l.all(), func(o *order) bool { return listed[o.receipt].Status != http.StatusNotFound })
		if n := len(lost) - len(early); n < 0 || n > drainConcurrency {
			t.Errorf("the deploy under load failed %d writes, want at most %d", n, drainConcurrency)
		}

		l.replayFailed(lost)
		listed, rows := l.audit("after the replay"), l.rows()
		for _, o := range lost {
			if len(rows[o.reference]) != 1 {
				t.Errorf("%s was replayed, and has the rows %q", o.reference, rows[o.reference])
			}
		}
		for _, o := range held {
			if entry := listed[o.receipt]; verdict(entry.State) != inDoubt {
				t.Errorf("%s was in flight when the drain was killed, and the list has %+v", o.reference, entry)
			}
		}
		l.wantNoSecretStored()
	})
}

// orderInCalm sends an order of each kind while nothing is wrong, and some that the shop refuses.
func (l *ledger) orderInCalm(inStock, gone []*order) {
	l.t.Helper()
	l.submitAll(inStock, succeeded)
	l.submitAll(gone, soldOut)
	for _, o := range gone {
		o.tab.Reload()
	}
	l.want(succeeded, l.callAPI("dee", "dee-waits", "Prefer: wait=20"), l.hookAsStripe("stripe-calm"))

	stranger := l.newCall("dee", "stranger")
	stranger.credential = "Authorization: Token that-the-shop-has-never-issued"
	refused := []*order{
		l.post(stranger, "/api/orders/"),
		l.callAPI("dee", "dee-"+soldOutWord),
		l.post(l.newCall("dee", "dee-no-slash"), "/api/orders"), // Django answers 301, and makes no order
	}
	for _, o := range refused {
		l.readResponse(o)
	}
	l.want(failed, refused...)
}

// failInDeploy redeploys the shop while only a few writes are sent, so that the drain gives up on each. It returns them.
func (l *ledger) failInDeploy(forms []*order) (writes []*order) {
	l.t.Helper()
	l.redeploy(0, func() {
		l.submitAll(forms, failed)
		call, hook := l.callAPI("dee", "dee-early"), l.hookAsGitHub("github-early")
		l.readResponse(call)
		l.want(failed, call)
		l.awaitEnd(hook)
		writes = append(slices.Clone(forms), call, hook)
	})
	return writes
}

// killDrainInFlight kills the drain while the shop is working on some writes, and then lets the shop
// finish. It returns those writes. The forms and a call come first, and the last is for goods that are sold out.
func (l *ledger) killDrainInFlight(forms []*order) []*order {
	l.t.Helper()
	for _, o := range forms {
		o.submit()
	}
	held := append(slices.Clone(forms), l.callAPI("dee", "dee-"+heldWord), l.hookAsGitHub("github-"+heldWord), l.hookAsGitHub("github-"+heldWord+soldOutWord))
	rig.Eventually(l.t, "the shop is working on the writes", func() bool { return l.warehouse.held.Load() == int64(len(held)) })
	l.drain.Kill()
	close(l.warehouse.released)
	rig.Eventually(l.t, "the shop has made the orders", func() bool {
		rows := l.rows()
		return !slices.ContainsFunc(held[:len(held)-1], func(o *order) bool { return rows[o.reference] == nil })
	})
	return held
}

// replayFailed replays during a pause, so that a buyer who reloads the error page finds the order on its way again.
func (l *ledger) replayFailed(lost []*order) {
	l.t.Helper()
	rig.Extproc(l.t, "buffer", "pause", "--config", l.File)
	l.drain.AwaitMetric(`seawall_drain_paused{topic="`+l.topic+`"}`, 1)
	l.t.Log(rig.Extproc(l.t, "buffer", "replay", "--config", l.File, "--all"))
	for _, o := range lost {
		if o.channel == byForm {
			o.tab.Reload().Shows(onItsWay)
		}
	}
	rig.Extproc(l.t, "buffer", "resume", "--config", l.File)
}

func (l *ledger) submitAll(forms []*order, told verdict) {
	l.t.Helper()
	for _, o := range forms {
		o.submit()
		o.readPage()
	}
	l.want(told, forms...)
}

func (l *ledger) want(told verdict, orders ...*order) {
	l.t.Helper()
	for _, o := range orders {
		if o.told != told {
			l.t.Errorf("the sender of %s was told %q, want %q", o.reference, o.told, told)
		}
	}
}
