// Builds elements, and brings those on the page up to date in place. A string always becomes text.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes a function is a listener, under a name such as onclick
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child[]} children */
const nodes = (children) => children.flatMap((child) => !child ? [] : typeof child === "string" ? new Text(child) : child);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Returns an element of index.html. @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes an element's content equal to children, and keeps every node that it can, so that focus,
 * selection and scrolling stay. Nodes are paired by their tag and their id or data-key, and then by
 * order. A node that is kept also keeps its listeners. Fields belong outside of what is rendered.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function render(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of parent.childNodes) {
    const alike = unused.get(keyOf(node));
    if (alike) alike.push(node);
    else unused.set(keyOf(node), [node]);
  }
  const next = nodes(children).map((wanted) => {
    const kept = unused.get(keyOf(wanted))?.shift();
    if (kept instanceof Text) rewrite(kept, wanted.textContent ?? "");
    else if (kept instanceof Element && wanted instanceof Element) update(kept, wanted);
    return kept ?? wanted;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const node of next) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** @param {Node} node */
const keyOf = (node) => node instanceof Element ? `${node.tagName} ${node.id || node.getAttribute("data-key")}` : "";

/** @param {Element} kept @param {Element} wanted */
function update(kept, wanted) {
  for (const name of kept.getAttributeNames()) if (!wanted.hasAttribute(name)) kept.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  render(kept, ...wanted.childNodes);
}

/** Changes a text. A figure that is selected stays both live and selected. @param {Text} node @param {string} text */
function rewrite(node, text) {
  if (node.data === text) return;
  const selection = getSelection(), length = node.length;
  const { anchorNode, anchorOffset = 0, focusNode, focusOffset = 0, isCollapsed } = selection ?? {};
  node.data = text;
  if (isCollapsed || !anchorNode || !focusNode || anchorNode !== node && focusNode !== node) return;
  /** @param {Node} end @param {number} offset */
  const moved = (end, offset) => end !== node ? offset : offset === length ? text.length : Math.min(offset, text.length);
  selection?.setBaseAndExtent(anchorNode, moved(anchorNode, anchorOffset), focusNode, moved(focusNode, focusOffset));
}
