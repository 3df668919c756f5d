// The only way that text reaches the document is as a text node, so names stay text.

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no element "${id}"`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * Leaves equal text alone, so that it can be selected and is not read out again.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  const element = byId(id);
  if (element.textContent !== text) element.textContent = text;
  return element;
}

/**
 * A button that syncList() can renew.
 * @param {string} className
 * @param {() => void} onclick
 * @param {...(Node | string)} children
 */
export function action(className, onclick, ...children) {
  return Object.assign(make("button", className, ...children), { onclick });
}

/**
 * @template {HTMLElement} Made
 * @param {string} id
 * @param {Made} element
 */
export function withId(id, element) {
  return Object.assign(element, { id });
}

/**
 * Buttons of which setChoice() presses one.
 * @param {string} id
 * @param {Record<string, string>} labels By value.
 * @param {(value: string) => void} choose
 */
export function choices(id, labels, choose) {
  return withId(id, make("span", "choices",
    ...Object.entries(labels).map(([value, label]) => Object.assign(action("", () => choose(value), label), { value }))));
}

/**
 * @param {string} id
 * @param {string} value
 */
export function setChoice(id, value) {
  for (const button of byId(id).querySelectorAll("button")) button.ariaPressed = String(button.value === value);
}

/**
 * Makes a node like another, and keeps as much of it as it can.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function renew(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.childNodes.length !== fresh.childNodes.length) {
    old.replaceWith(fresh);
    return fresh;
  }
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    Object.assign(old, { className: fresh.className, title: fresh.title, onclick: fresh.onclick });
    old.style.cssText = fresh.style.cssText;
    [...fresh.childNodes].forEach((child, at) => renew(old.childNodes[at], child));
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}

/** @type {Map<HTMLElement, HTMLElement[]>} Lists that wait for the mouse button to be released. */
const heldBack = new Map();
/** @type {Node | null} */
let pressed = null;

addEventListener("pointerdown", ({ target }) => (pressed = /** @type {Node} */ (target)));
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, () => setTimeout(() => {
    pressed = null;
    for (const [list, items] of heldBack) syncList(list, items);
  }));
}

/**
 * Gives a list new items. Those with a `data-key` that it has already stay the same elements, and
 * nothing moves during a click, so the list keeps its focus and takes clicks.
 * @param {HTMLElement} list
 * @param {HTMLElement[]} items
 */
export function syncList(list, items) {
  if (list.contains(pressed)) {
    heldBack.set(list, items);
    return;
  }
  heldBack.delete(list);
  const focused = document.activeElement;
  /** @type {Map<string | null, Element[]>} */
  const olds = new Map();
  for (const old of list.children) {
    const key = old.getAttribute("data-key");
    olds.set(key, [...(olds.get(key) ?? []), old]);
  }
  const kept = items.map((item) => {
    const old = olds.get(item.getAttribute("data-key"))?.shift();
    return old ? renew(old, item) : item;
  });
  for (const unused of [...olds.values()].flat()) unused.remove();
  kept.forEach((item, at) => item === list.children[at] || list.insertBefore(item, list.children[at] ?? null));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/**
 * Clears a canvas and scales it, so that drawing is in CSS pixels and sharp on any screen.
 * @param {string} id
 */
export function surface(id) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return { context, width, height };
}

/**
 * The nearest edge of a pixel of the screen. Boxes that meet elsewhere leave a pale seam.
 * @param {number} x In CSS pixels.
 */
export function snapped(x) {
  return Math.round(x * devicePixelRatio) / devicePixelRatio;
}

/** @typedef {ReturnType<typeof surface>} Surface */
