// What the mouse does on any canvas across which time runs.

import { byId } from "./dom.js";
import { hideTooltip } from "./tooltip.js";
import { changeView, pan, view, zoom } from "./view.js";

/** @import { Range } from "./view.js" */
/** @typedef {(now: PointerEvent) => void} Drag */

export const ZOOM_STEP = 1.5;
export const LEAST_DRAG = 4;

/**
 * How far across the times the pointer is, from 0 to 1.
 * @param {MouseEvent} event
 */
export function shareAt(event) {
  const box = byId("overview").getBoundingClientRect();
  return Math.max(0, Math.min(1, (event.clientX - box.left) / box.width));
}

/**
 * The times between two places of the pointer.
 * @param {Range} shown
 * @param {PointerEvent[]} ends
 */
export function rangeBetween(shown, ...ends) {
  const times = ends.map((end) => Math.round(shown.from + shareAt(end) * (shown.to - shown.from)));
  return { from: Math.min(...times), to: Math.max(...times) + 1 };
}

/**
 * @param {string} id
 * @param {(start: PointerEvent) => Drag} begin
 * @param {Drag} click
 */
export function onDrag(id, begin, click) {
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
export function beginSelecting(start) {
  changeView({ follow: false });
  return (now) => changeView({ selection: rangeBetween(view, start, now) });
}

/** @param {WheelEvent} event */
export function onWheel(event) {
  event.preventDefault();
  hideTooltip();
  const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    pan((scale * (event.deltaX || event.deltaY)) / byId("overview").clientWidth);
  } else {
    zoom(ZOOM_STEP ** ((scale * event.deltaY) / 100), shareAt(event));
  }
}
