package chaos

import (
	"net/http"
	"slices"
)

// The outcomes of a buffered write, as its receipt and the operator's list give them.
const (
	done    = "done"
	failed  = "failed"
	inDoubt = "in_doubt"
)

// A fate is what the origin and the operator know of one write.
type fate struct {
	orders   []Arrival
	declined bool
	listed   []string // the states of its entries
}

func (l Logs) fates() map[string]fate {
	fates := map[string]fate{}
	for _, a := range l.Arrivals {
		if a.Action != Write {
			continue
		}
		f := fates[a.ID]
		if f.declined = f.declined || a.Declined; a.Served {
			f.orders = append(f.orders, a)
		}
		fates[a.ID] = f
	}
	for _, letter := range l.Letters {
		f := fates[letter.Write]
		f.listed = append(f.listed, letter.State)
		fates[letter.Write] = f
	}
	return fates
}

// checkWrites holds each write to the origin's orders. The origin drops no repeat, so every
// copy that it takes is an order.
func (c *checker) checkWrites() {
	fates, pages := c.fates(), byPage(c.Arrivals)
	sent := map[string]bool{}
	for _, call := range c.Calls {
		switch call.Action {
		case Write:
			if !sent[call.ID] {
				sent[call.ID] = true
				c.checkOrders(call, fates[call.ID])
			}
			if call.Status == http.StatusAccepted {
				c.checkAccepted(call, fates[call.ID])
			}
			c.checkReceipt(call, call.ID, fates[call.ID])
		case Follow:
			c.checkReceipt(call, call.Write, fates[call.Write])
			c.checkResponse(call, pages[call.Page])
		case Pry:
			if call.Reason == "not_the_sender" {
				c.Totals.PriesRefused++
			}
			c.checkResponse(call, pages[call.Page])
		}
	}
}

// checkOrders looks at a write whether or not its sender was told that it is stored.
func (c *checker) checkOrders(call Call, f fate) {
	switch {
	case len(f.orders) > 1:
		c.report(DoubleOrder, "", "the origin took %s at %v, and again at %v", call.ID, at(f.orders[0].At), at(f.orders[1].At))
	case len(f.orders) == 1 && f.orders[0].For != call.Who:
		c.report(WrongVisitor, "", "%s sent %s, and the origin made the order for %q", call.Who, call.ID, f.orders[0].For)
	}
	switch {
	case !slices.Contains(f.listed, failed):
	case len(f.orders) > 0:
		c.report(FalseReceipt, "", "the operator's list has %s as failed, and the origin took it at %v", call.ID, at(f.orders[0].At))
	case !f.declined:
		c.report(NeedlessRefusal, "", "the drain gave up on %s, which the origin never declined", call.ID)
	}
}

func (c *checker) checkAccepted(call Call, f fate) {
	c.Totals.Accepted++
	switch {
	case slices.Contains(f.listed, inDoubt):
		c.Totals.InDoubt++
	case len(f.listed) > 0:
		c.Totals.Failed++
	case len(f.orders) > 0:
		c.Totals.Ordered++
	default:
		c.report(LostWrite, "", "%v accepted %s at %v, and it is neither an order nor in the operator's list", call.Replica, call.ID, at(call.Done))
	}
}

// checkReceipt holds what a call said of a write to what became of that.
func (c *checker) checkReceipt(call Call, write string, f fate) {
	switch outcome := call.Outcome; {
	case outcome == done && (len(f.orders) == 0 || f.orders[0].At > call.Done):
		c.report(FalseReceipt, "", "%v said at %v that %s was done, and the origin had no such order", call.Replica, at(call.Done), write)
	case outcome == failed && len(f.orders) > 0:
		c.report(FalseReceipt, "", "%v said at %v that %s had failed, and the origin took it at %v", call.Replica, at(call.Done), write, at(f.orders[0].At))
	case (outcome == failed || outcome == inDoubt) && len(f.listed) == 0:
		c.report(LostWrite, "", "%v said at %v that %s was %s, and the operator's list lacks it", call.Replica, at(call.Done), write, outcome)
	}
}

// checkResponse makes sure that a kept response answers the write that was asked about, and goes to its sender.
func (c *checker) checkResponse(call Call, page Arrival) {
	switch {
	case call.Page == "":
	case page.ID != call.Write || page.For != call.Who:
		c.report(WrongVisitor, "", "%s asked %v for the response to %s at %v, and saw that to %q, which was made for %q",
			call.Who, call.Replica, call.Write, at(call.Sent), page.ID, page.For)
	default:
		c.Totals.Responses++
	}
}
