// Mouse and keyboard.

import { ask } from "./api.js";
import { arrowAt } from "./arrows.js";
import { pickedDetails } from "./details.js";
import { byId } from "./dom.js";
import { follow, goToDetail, inTurn, pick, pickAcross, pickAlong, rangeOf } from "./pick.js";
import { toggleReport } from "./report.js";
import { toggleTheme } from "./theme.js";
import { picture } from "./timeline.js";
import { hideTooltip, hitAt, showArrowTooltip, showTooltip } from "./tooltip.js";
import { trace } from "./trace.js";
import { changeView, extent, pan, requestRender, showRange, toggleFollow, view, zoom, zoomTo } from "./view.js";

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
  let sideways = false;
  return (now) => {
    const [across, down] = [start.clientX - now.clientX, start.clientY - now.clientY].map(Math.abs);
    sideways ||= !view.follow || across > Math.max(down, 4 * LEAST_DRAG);
    const shift = ((start.clientX - now.clientX) / byId("timeline").clientWidth) * (to - from);
    byId("scroller").scrollTop = scroll + start.clientY - now.clientY;
    if (sideways) showRange(from + shift, to + shift);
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

/**
 * What is under the pointer. Only an arrow of the picked span goes before what lies below it.
 * @param {MouseEvent} event
 */
function targetAt(event) {
  const [hit, line] = [picture.answer ? hitAt(picture.answer, event) : undefined, arrowAt(event)];
  return line && (line.lit || !hit) ? { line } : { hit };
}

/** @param {MouseEvent} event */
function pickAt(event) {
  const { hit, line } = targetAt(event);
  inTurn(async () => {
    if (line) return follow(line.arrow, line.head);
    if (!hit) return unselect();
    const { found } = await ask("detail", hit);
    return found && pick(found);
  });
}

const unselect = () => changeView({ selection: null, place: null, picked: null });

function setUpMouse() {
  const timeline = byId("timeline");
  onDrag("timeline", (start) => (start.shiftKey ? beginSelecting : beginPanning)(start), pickAt);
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
    const line = event.buttons ? undefined : targetAt(event).line;
    anchor = shareAt(event);
    timeline.style.cursor = line ? "pointer" : "";
    if (line) showArrowTooltip(line.arrow, event);
    else if (picture.answer && !event.buttons) showTooltip(picture.answer, event);
    else hideTooltip();
  });
  timeline.addEventListener("pointerleave", () => {
    anchor = 0.5;
    hideTooltip();
  });
  timeline.addEventListener("dblclick", (event) => {
    const { hit } = targetAt(event);
    inTurn(async () => {
      const found = hit ? (await ask("detail", hit)).found : pickedDetails()?.detail;
      return found && goToDetail(found);
    });
  });
}

/**
 * @param {typeof pickAlong} move
 * @param {number} direction
 */
const stepper = (move, direction) => () => inTurn(async () => picture.answer && move(picture.answer, direction));

function pickedRange() {
  const detail = pickedDetails()?.detail;
  return detail && rangeOf(detail);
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
  [["z"], () => {
    const range = pickedRange() ?? view.selection;
    if (range) zoomTo(range);
  }],
  [["x"], () => changeView({ selection: pickedRange() ?? { from: view.from, to: view.to }, follow: false })],
  [["h"], stepper(pickAlong, -1)],
  [["l"], stepper(pickAlong, 1)],
  [["k"], stepper(pickAcross, -1)],
  [["j"], stepper(pickAcross, 1)],
  [["f"], () => trace.status?.state !== "complete" && toggleFollow()],
  [["m"], () => changeView({ arrows: !view.arrows })],
  [["r"], toggleReport],
  [["t"], toggleTheme],
  [["/"], () => byId("query").focus()],
  [["?"], showHelp],
  [["escape"], () => changeView({ selection: null, place: null, picked: null, query: "" })],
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

export function setUpInput() {
  const scroller = byId("scroller");
  setUpMouse();
  scroller.addEventListener("scroll", () => changeView({ scroll: scroller.scrollTop }));
  new ResizeObserver(requestRender).observe(scroller);
  byId("details-close").addEventListener("click", () => changeView({ picked: null }));
  addEventListener("keydown", onKey);
  byId("whole").addEventListener("click", showWhole);
  byId("follow").addEventListener("click", toggleFollow);
  byId("theme").addEventListener("click", toggleTheme);
  byId("help-button").addEventListener("click", showHelp);
}
