// Drops the second half of a double tap. It would repeat a change that was quick, or land on
// whatever the first half has put under the finger, such as the answer to a question.

const DOUBLE_MS = 600, DOUBLE_PIXELS = 32;

export function ignoreDoubleTaps() {
  /** @type {{button: Element | null, event: MouseEvent} | undefined} */
  let last;
  addEventListener("click", (event) => {
    const button = event.target instanceof Element ? event.target.closest("button") : null, before = last;
    last = { button, event };
    if (!button || !before?.button || event.timeStamp - before.event.timeStamp > DOUBLE_MS) return;
    // A click that comes from the keyboard has no detail and no place.
    const near = event.detail > 0 && Math.hypot(event.clientX - before.event.clientX, event.clientY - before.event.clientY) < DOUBLE_PIXELS;
    if (near || button === before.button) {
      event.preventDefault();
      event.stopPropagation();
    }
  }, { capture: true });
}
