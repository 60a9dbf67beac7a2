package browser

import "strings"

// clickable is a JavaScript function. It returns the first rendered element that a
// selector matches, scrolled into view, and throws while a person could not click it.
const clickable = `(selector) => {
	if (document.readyState !== "complete") throw new Error("the page is loading");
	const element = [...document.querySelectorAll(selector)].find((e) => e.getClientRects().length > 0);
	if (!element) throw new Error("no such element is shown");
	if (element.disabled) throw new Error("it is disabled");
	element.scrollIntoView({block: "center", behavior: "instant"});
	const box = element.getClientRects()[0];
	const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
	if (!element.contains(top)) throw new Error("it is covered by " + top?.cloneNode().outerHTML);
	return element;
}`

// Click waits until the element that a CSS selector names can be clicked, and clicks
// it with the mouse. It does not wait for a page that the click loads.
func (tab *Tab) Click(selector string) *Tab {
	tab.t.Helper()
	return tab.click(selector, 1)
}

// DoubleClick is Click with a second press at the same spot, whatever is there by then.
func (tab *Tab) DoubleClick(selector string) *Tab {
	tab.t.Helper()
	return tab.click(selector, 2)
}

func (tab *Tab) click(selector string, times int) *Tab {
	tab.t.Helper()
	var element remoteValue
	tab.await("a chance to click "+selector, func() (err error) {
		element, err = tab.evaluate("(" + clickable + ")(" + quote(selector) + ")")
		return err
	})
	actions := []object{{"type": "pointerMove", "x": 0, "y": 0, "origin": object{"type": "element", "element": object{"sharedId": element.SharedID}}}}
	for range times {
		actions = append(actions, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
	}
	return tab.perform("pointer", actions)
}

// Type clicks a field, and replaces its text by pressing keys.
func (tab *Tab) Type(selector, text string) *Tab {
	tab.t.Helper()
	tab.Click(selector).Eval("document.activeElement.select()")
	return tab.Press(strings.Split(text, "")...)
}

// The keys that have no character, as WebDriver names them.
const (
	TabKey   = "\uE004"
	EnterKey = "\uE007"
)

// Press presses keys, one after another.
func (tab *Tab) Press(keys ...string) *Tab {
	tab.t.Helper()
	var actions []object
	for _, key := range keys {
		actions = append(actions, object{"type": "keyDown", "value": key}, object{"type": "keyUp", "value": key})
	}
	return tab.perform("key", actions)
}

func (tab *Tab) perform(device string, actions []object) *Tab {
	tab.t.Helper()
	tab.browser.must("input.performActions", object{"context": tab.id, "actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
	return tab
}
