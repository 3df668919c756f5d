// The keys, buttons and strips that all views share.

import { byId, make } from "./dom.js";
import { ZOOM_STEP, beginSelecting, onDrag, onWheel, rangeBetween, shareAt } from "./gestures.js";
import { showJobs, toggleClock } from "./jobs.js";
import { askForRange } from "./range.js";
import { toggleReport } from "./report.js";
import { showTab, shownView } from "./tabs.js";
import { toggleTheme } from "./theme.js";
import { hideTooltip } from "./tooltip.js";
import { trace } from "./trace.js";
import { pickedRange } from "./tracks.js";
import { changeView, extent, pan, showRange, toggleFollow, unselect, view, zoom, zoomTo } from "./view.js";

/** @import { Keys } from "./views.js" */

const PAN_STEP = 0.15;

/** Where the keys zoom, as a share of the width. */
let anchor = 0.5;

function setUpMouse() {
  onDrag("ruler", beginSelecting, unselect);
  byId("ruler").addEventListener("wheel", onWheel, { passive: false });
  onDrag("overview", (start) => (now) => {
    const range = rangeBetween(extent, start, now);
    if (shownView().timed && !start.shiftKey) showRange(range.from, range.to);
    else changeView({ selection: range });
  }, (click) => {
    const middle = rangeBetween(extent, click).from;
    showRange(middle - (view.to - view.from) / 2, middle + (view.to - view.from) / 2);
  });
  byId("views").addEventListener("pointermove", (event) => {
    anchor = event.target instanceof HTMLCanvasElement && shownView().timed ? shareAt(event) : 0.5;
  });
  byId("views").addEventListener("pointerleave", () => (anchor = 0.5));
}

const showWhole = () => changeView({ whole: true, follow: false, ...(shownView().timed ? {} : { selection: null }) });

function showHelp() {
  const { title, help = [] } = shownView();
  byId("view-help").replaceChildren(make("h3", "", title),
    make("dl", "", ...help.flatMap(([deed, effect]) => [make("dt", "", deed), make("dd", "", effect)])));
  /** @type {HTMLDialogElement} */ (byId("help")).showModal();
}

/** @type {Keys} */
const TIME_KEYS = [
  [["arrowleft"], () => pan(-PAN_STEP)],
  [["arrowright"], () => pan(PAN_STEP)],
];

/** @type {Keys} */
const KEYS = [
  [["w", "+", "="], () => zoom(1 / ZOOM_STEP, anchor)],
  [["s", "-"], () => zoom(ZOOM_STEP, anchor)],
  [["a"], () => pan(-PAN_STEP)],
  [["d"], () => pan(PAN_STEP)],
  [["0"], showWhole],
  [["z"], () => {
    const range = pickedRange() ?? view.selection;
    if (range) zoomTo(range);
  }],
  [["x"], () => changeView({ selection: pickedRange() ?? { from: view.from, to: view.to }, follow: false })],
  [["f"], () => trace.status?.state !== "complete" && toggleFollow()],
  [["g"], showJobs],
  [["c"], toggleClock],
  [["e"], askForRange],
  [["r"], toggleReport],
  [["t"], toggleTheme],
  [["/"], () => byId("query").focus()],
  [["?"], showHelp],
  [["escape"], () => changeView({ selection: null, place: null, picked: null, query: "" })],
];

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches("select, input:not([type=checkbox])");
  if (isTyping || document.querySelector("dialog[open]")) return;
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const { keys = [], timed } = shownView();
  const action = /^[1-9]$/.test(event.key) ? () => showTab(Number(event.key) - 1)
    : [...keys, ...(timed ? TIME_KEYS : []), ...KEYS].find(([names]) => names.includes(event.key.toLowerCase()))?.[1];
  if (!action) return;
  event.preventDefault();
  hideTooltip();
  action();
}

export function setUpInput() {
  setUpMouse();
  addEventListener("keydown", onKey);
  byId("details-close").addEventListener("click", () => changeView({ picked: null }));
  byId("whole").addEventListener("click", showWhole);
  byId("follow").addEventListener("click", toggleFollow);
  byId("theme").addEventListener("click", toggleTheme);
  byId("help-button").addEventListener("click", showHelp);
}
