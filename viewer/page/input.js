// Mouse and keyboard.

import { ask } from "./api.js";
import { byId } from "./dom.js";
import { toggleReport } from "./report.js";
import { goToDetail } from "./search.js";
import { showError } from "./status.js";
import { toggleTheme } from "./theme.js";
import { hideTooltip, hitAt, showTooltip } from "./tooltip.js";
import { changeView, extent, pan, showRange, toggleFollow, view, zoom, zoomTo } from "./view.js";

/** @import { Frame } from "./frame.js" */
/** @import { Range } from "./view.js" */
/** @typedef {(now: PointerEvent) => void} Drag */

const ZOOM_STEP = 1.5;
const PAN_STEP = 0.15;
const SCROLL_STEP = 60;
const LEAST_DRAG = 4;

/** Where the keys zoom, as a share of the width. */
let anchor = 0.5;

/**
 * @param {MouseEvent} event
 */
function shareAt(event) {
  const box = byId("timeline").getBoundingClientRect();
  return Math.max(0, Math.min(1, (event.clientX - box.left) / box.width));
}

/**
 * The times between two places of the pointer.
 * @param {Range} shown
 * @param {PointerEvent[]} ends
 */
function rangeBetween(shown, ...ends) {
  const times = ends.map((end) => Math.round(shown.from + shareAt(end) * (shown.to - shown.from)));
  return { from: Math.min(...times), to: Math.max(...times) + 1 };
}

/**
 * @param {string} id
 * @param {(start: PointerEvent) => Drag} begin
 * @param {Drag} click
 */
function onDrag(id, begin, click) {
  const element = byId(id);
  element.addEventListener("pointerdown", (start) => {
    if (start.button !== 0) return;
    /** @type {Drag | undefined} */
    let drag;
    const done = new AbortController();
    element.setPointerCapture(start.pointerId);
    element.addEventListener("pointermove", (now) => {
      if (Math.hypot(now.clientX - start.clientX, now.clientY - start.clientY) >= LEAST_DRAG) {
        drag ??= begin(start);
      }
      drag?.(now);
    }, { signal: done.signal });
    element.addEventListener("lostpointercapture", () => {
      done.abort();
      if (!drag) click(start);
    }, { signal: done.signal });
  });
}

/** @type {(start: PointerEvent) => Drag} */
function beginSelecting(start) {
  changeView({ follow: false });
  return (now) => changeView({ selection: rangeBetween(view, start, now) });
}

/** @type {(start: PointerEvent) => Drag} */
function beginPanning(start) {
  const { from, to, scroll } = view;
  return (now) => {
    const shift = ((start.clientX - now.clientX) / byId("timeline").clientWidth) * (to - from);
    byId("scroller").scrollTop = scroll + start.clientY - now.clientY;
    showRange(from + shift, to + shift);
  };
}

/** @param {WheelEvent} event */
function onWheel(event) {
  event.preventDefault();
  hideTooltip();
  const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    pan((scale * (event.deltaX || event.deltaY)) / byId("timeline").clientWidth);
  } else {
    zoom(ZOOM_STEP ** ((scale * event.deltaY) / 100), shareAt(event));
  }
}

/** @param {() => Frame | null} currentFrame */
function setUpMouse(currentFrame) {
  const timeline = byId("timeline");
  const unselect = () => changeView({ selection: null });
  onDrag("timeline", (start) => (start.shiftKey ? beginSelecting : beginPanning)(start), unselect);
  onDrag("ruler", beginSelecting, unselect);
  onDrag("overview", (start) => (now) => {
    const { from, to } = rangeBetween(extent, start, now);
    showRange(from, to);
  }, (click) => {
    const middle = rangeBetween(extent, click).from;
    showRange(middle - (view.to - view.from) / 2, middle + (view.to - view.from) / 2);
  });
  for (const id of ["timeline", "ruler"]) byId(id).addEventListener("wheel", onWheel, { passive: false });

  timeline.addEventListener("pointermove", (event) => {
    const frame = currentFrame();
    anchor = shareAt(event);
    if (frame && !event.buttons) showTooltip(frame, event);
    else hideTooltip();
  });
  timeline.addEventListener("pointerleave", () => {
    anchor = 0.5;
    hideTooltip();
  });
  timeline.addEventListener("dblclick", (event) => {
    const frame = currentFrame();
    const hit = frame && hitAt(frame, event);
    if (hit) ask("detail", hit).then(({ found }) => found && goToDetail(found)).catch(showError);
  });
}

const showWhole = () => changeView({ whole: true, follow: false });
const showHelp = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();

/** @type {[string[], () => void][]} */
const KEYS = [
  [["w", "+", "="], () => zoom(1 / ZOOM_STEP, anchor)],
  [["s", "-"], () => zoom(ZOOM_STEP, anchor)],
  [["a", "arrowleft"], () => pan(-PAN_STEP)],
  [["d", "arrowright"], () => pan(PAN_STEP)],
  [["arrowup"], () => byId("scroller").scrollBy(0, -SCROLL_STEP)],
  [["arrowdown"], () => byId("scroller").scrollBy(0, SCROLL_STEP)],
  [["0"], showWhole],
  [["z"], () => view.selection && zoomTo(view.selection)],
  [["f"], toggleFollow],
  [["m"], () => changeView({ arrows: !view.arrows })],
  [["r"], toggleReport],
  [["t"], toggleTheme],
  [["/"], () => byId("query").focus()],
  [["?"], showHelp],
  [["escape"], () => changeView({ selection: null, query: "" })],
];

/** @param {KeyboardEvent} event */
function onKey(event) {
  const elsewhere = event.target instanceof HTMLInputElement || byId("help").hasAttribute("open");
  const action = KEYS.find(([keys]) => keys.includes(event.key.toLowerCase()))?.[1];
  if (!action || elsewhere || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  hideTooltip();
  action();
}

/** @param {() => Frame | null} currentFrame */
export function setUpInput(currentFrame) {
  setUpMouse(currentFrame);
  addEventListener("keydown", onKey);
  byId("whole").addEventListener("click", showWhole);
  byId("follow").addEventListener("click", toggleFollow);
  byId("theme").addEventListener("click", toggleTheme);
  byId("help-button").addEventListener("click", showHelp);
}
