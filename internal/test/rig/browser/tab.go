package browser

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"seawall/internal/test/rig"
)

var screenshots = flag.String("screenshots", "", "a folder to keep the browser tests' screenshots in")

// A Tab is a tab, or a frame in one. Most methods return it, so that steps can be chained.
type Tab struct {
	browser *instance
	t       testing.TB
	visitor string // the user context, which holds the cookies and the storage
	id      string // the browsing context
}

// NewTab opens a blank tab that shares this one's cookies.
func (tab *Tab) NewTab() *Tab {
	tab.t.Helper()
	return tab.browser.newTab(tab.visitor)
}

// NewVisitor opens a blank tab with the same options, and with its own cookies and storage.
func (tab *Tab) NewVisitor() *Tab {
	tab.t.Helper()
	var created struct{ UserContext string }
	tab.browser.must("browser.createUserContext", object{}, &created)
	return tab.browser.newTab(created.UserContext)
}

// OpenedBy runs an action, and returns the tabs that this visitor's pages have
// opened since, once there are count of them.
func (tab *Tab) OpenedBy(count int, action func()) []*Tab {
	tab.t.Helper()
	before := map[string]bool{}
	for _, other := range tab.visitorsTabs() {
		before[other.id] = true
	}
	action()
	var opened []*Tab
	tab.await(fmt.Sprintf("%d new tabs", count), func() error {
		opened = slices.DeleteFunc(tab.visitorsTabs(), func(other *Tab) bool { return before[other.id] })
		if len(opened) != count {
			return fmt.Errorf("there are %d", len(opened))
		}
		return nil
	})
	return opened
}

func (tab *Tab) visitorsTabs() []*Tab {
	tab.t.Helper()
	var tree struct {
		Contexts []struct{ Context, UserContext string }
	}
	tab.browser.must("browsingContext.getTree", object{"maxDepth": 0}, &tree)
	var tabs []*Tab
	for _, c := range tree.Contexts {
		if c.UserContext == tab.visitor {
			tabs = append(tabs, tab.withID(c.Context))
		}
	}
	return tabs
}

func (tab *Tab) withID(id string) *Tab {
	other := *tab
	other.id = id
	return &other
}

// Frame waits for the iframe that a CSS selector names, and returns it. It may be of another site.
func (tab *Tab) Frame(selector string) *Tab {
	tab.t.Helper()
	var window struct{ Context string }
	tab.await("the frame "+selector, func() error {
		value, err := tab.evaluate("document.querySelector(" + quote(selector) + ").contentWindow")
		if err != nil {
			return err
		}
		return json.Unmarshal(value.Value, &window)
	})
	return tab.withID(window.Context)
}

// Close closes the tab.
func (tab *Tab) Close() {
	tab.t.Helper()
	tab.browser.must("browsingContext.close", object{"context": tab.id}, nil)
}

// Visit loads a URL, as if it were typed.
func (tab *Tab) Visit(url string) *Tab {
	tab.t.Helper()
	return tab.load("browsingContext.navigate", object{"context": tab.id, "url": url, "wait": "complete"})
}

// Reload loads the page again.
func (tab *Tab) Reload() *Tab {
	tab.t.Helper()
	return tab.load("browsingContext.reload", object{"context": tab.id, "wait": "complete"})
}

// superseded matches the errors for a page that went on to another before it had loaded.
var superseded = regexp.MustCompile(`navigation canceled by concurrent navigation|NS_BINDING_ABORTED`)

func (tab *Tab) load(method string, params object) *Tab {
	tab.t.Helper()
	err := tab.browser.call(method, params, nil)
	if err != nil && !superseded.MatchString(err.Error()) {
		tab.t.Fatal(err)
	}
	return tab
}

// Back presses the back button. It does not wait for the page to load.
func (tab *Tab) Back() *Tab {
	tab.t.Helper()
	tab.browser.must("browsingContext.traverseHistory", object{"context": tab.id, "delta": -1}, nil)
	return tab
}

// Resize sets the size of the page's window, in CSS pixels.
func (tab *Tab) Resize(width, height int) *Tab {
	tab.t.Helper()
	tab.browser.must("browsingContext.setViewport", object{"context": tab.id, "viewport": object{"width": width, "height": height}}, nil)
	return tab
}

// SetOffline takes the tab off the network, or puts it back.
func (tab *Tab) SetOffline(offline bool) *Tab {
	tab.t.Helper()
	params := object{"contexts": []string{tab.id}, "networkConditions": nil}
	if offline {
		params["networkConditions"] = object{"type": "offline"}
	}
	tab.browser.must("emulation.setNetworkConditions", params, nil)
	return tab
}

// Screenshot saves NAME-ENGINE.png in the folder that the -screenshots flag names, if it is set.
func (tab *Tab) Screenshot(name string) *Tab {
	tab.t.Helper()
	if *screenshots != "" {
		var png struct{ Data []byte }
		tab.browser.must("browsingContext.captureScreenshot", object{"context": tab.id}, &png)
		rig.WriteFile(tab.t, filepath.Join(*screenshots, fmt.Sprintf("%s-%s.png", name, tab.browser.engine)), string(png.Data))
	}
	return tab
}
