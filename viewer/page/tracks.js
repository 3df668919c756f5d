// The timeline as a view: what the mouse and the keys do in it.

import { ask } from "./api.js";
import { arrowAt, hoverArrow } from "./arrows.js";
import { pickedDetails } from "./details.js";
import { byId } from "./dom.js";
import { LEAST_DRAG, beginSelecting, onDrag, onWheel } from "./gestures.js";
import { renderLabels } from "./labels.js";
import { follow, goToDetail, inTurn, pick, pickAcross, pickAlong, rangeOf } from "./pick.js";
import { picture, renderTimeline } from "./timeline.js";
import { hideTooltip, hitAt, showArrowTooltip, showTooltip } from "./tooltip.js";
import { trace } from "./trace.js";
import { changeView, showRange, unselect, view } from "./view.js";

/** @import { Drag } from "./gestures.js" */

const SCROLL_STEP = 60;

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

/**
 * What is under the pointer.
 * @param {MouseEvent} event
 */
function targetAt(event) {
  const [hit, line] = [picture.answer ? hitAt(picture.answer, event) : undefined, arrowAt(event)];
  return line && (line.isOnTop || !hit) ? { line } : { hit };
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

/** @param {HTMLElement} panel */
function setUp(panel) {
  const [scroller, timeline] = [byId("scroller"), byId("timeline")];
  panel.append(scroller);
  scroller.addEventListener("scroll", () => changeView({ scroll: scroller.scrollTop }));
  onDrag("timeline", (start) => (start.shiftKey ? beginSelecting : beginPanning)(start), pickAt);
  timeline.addEventListener("wheel", onWheel, { passive: false });
  timeline.addEventListener("pointermove", (event) => {
    const line = event.buttons ? undefined : targetAt(event).line;
    hoverArrow(line?.arrow);
    timeline.style.cursor = line ? "pointer" : "";
    if (line) showArrowTooltip(line.arrow, event);
    else if (picture.answer && !event.buttons) showTooltip(picture.answer, event);
    else hideTooltip();
  });
  timeline.addEventListener("pointerleave", () => {
    hoverArrow(undefined);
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

/** A key may come before the picture of a new place. One that moves with the job is never quite current. */
async function settledPicture() {
  const moves = () => view.follow || (view.whole && trace.status?.state === "live");
  do await new Promise(requestAnimationFrame);
  while (view.tab === "timeline" && !picture.fits && !picture.error && !moves());
  return picture.answer;
}

/**
 * @param {typeof pickAlong} move
 * @param {number} direction
 */
const stepper = (move, direction) => () => inTurn(async () => {
  const frame = await settledPicture();
  return frame && move(frame, direction);
});

export function pickedRange() {
  const detail = pickedDetails()?.detail;
  return detail && rangeOf(detail);
}

/** @type {import("./views.js").View} */
export const timelineView = {
  id: "timeline",
  title: "Timeline",
  timed: true,
  setUp,
  render() {
    renderLabels();
    renderTimeline();
  },
  keys: [
    [["arrowup"], () => byId("scroller").scrollBy(0, -SCROLL_STEP)],
    [["arrowdown"], () => byId("scroller").scrollBy(0, SCROLL_STEP)],
    [["h"], stepper(pickAlong, -1)],
    [["l"], stepper(pickAlong, 1)],
    [["k"], stepper(pickAcross, -1)],
    [["j"], stepper(pickAcross, 1)],
    [["m"], () => changeView({ arrows: !view.arrows })],
  ],
  help: [
    ["Drag", "Pan"],
    ["Shift and drag", "Select a range"],
    ["Wheel over the labels, ↑ ↓", "Scroll"],
    ["Click, H J K L", "Pick a span: left, below, above, right"],
    ["Double click", "Zoom to a span"],
    ["Click an arrow", "Go to its far end"],
    ["Click a label", "Fold a host, process or thread"],
    ["M", "Switch the arrows"],
  ],
};
