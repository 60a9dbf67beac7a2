package browser

import "testing"

// For returns the same tab for a subtest, which is the one to fail if a step does. The tabs
// that are opened from it belong to the subtest too.
func (tab *Tab) For(t testing.TB) *Tab {
	browser, other := *tab.browser, *tab
	browser.t = t
	other.browser, other.t = &browser, t
	return &other
}
