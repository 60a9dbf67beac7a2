package chaos

import (
	"net/http"
	"sort"
)

// checkPurges makes sure that nobody saw a page which the origin had made before
// a purge of its URL.
func (c *checker) checkPurges() {
	purges := map[string][]Call{} // by path; one client makes them all, so they are in order
	for _, call := range c.Calls {
		if call.Action == Purge && call.Status == http.StatusOK {
			purges[call.Path] = append(purges[call.Path], call)
			c.Totals.Purges++
		}
	}
	pages := byPage(c.Arrivals)
	for _, call := range c.Calls {
		if call.Action != Browse || call.Status != http.StatusOK {
			continue
		}
		all, made := purges[call.Path], pages[call.Page].At
		since := sort.Search(len(all), func(i int) bool { return all[i].Sent > made })
		for _, purge := range all[since:] {
			if purge.Sent > call.Sent {
				break
			}
			if c.mustHaveSeen(purge, call) {
				c.report(PurgedPage, "", "%s of %v was purged on %v at %v, and %v served it at %v",
					call.Path, at(made), purge.Replica, at(purge.Done), call.Replica, at(call.Sent))
				break
			}
		}
	}
}
