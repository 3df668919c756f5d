// The overview: a heat map of the times in view, and the ways from it to the timeline.

import { ask } from "./api.js";
import { Derived } from "./derived.js";
import { action, byId, make, setText, syncList } from "./dom.js";
import { exactCount } from "./format.js";
import { beginSelecting, onDrag, onWheel, shareAt } from "./gestures.js";
import { HeatMap, countRows, keyOf, linesThatFit, timesOf } from "./heatmap.js";
import { reveal } from "./labels.js";
import { updateLegend } from "./legend.js";
import { inTurn } from "./pick.js";
import { placedRow, placedWorker, workerKey } from "./place.js";
import { drawSelection, eventsIn } from "./ruler.js";
import { hideTooltip, showFacts } from "./tooltip.js";
import { trace, versionOf } from "./trace.js";
import { changeView, extent, goTo, keepInHistory, requestRender, setOptions, showRange, view } from "./view.js";

/** @import { Worker } from "./api.js" */
/** @import { Drag } from "./gestures.js" */
/** @import { Heat, HeatScene, Spot } from "./heatmap.js" */
/**
 * @typedef {{times: string, columns: number, lines: number, first_row: number, rows: number,
 *   marked: string, by_process: number, with_helpers: number}} Question
 */

const COLUMN_WIDTH = 3;
/** With fewer than this, the times in view are read again. */
const ENOUGH_COLUMNS = 100;
const MOST_EVENTS_AGAIN = 50e6;
const COLUMNS_VISITED = 8;
// The server's limits.
const MOST_COLUMNS = 512;
const MOST_LINES = 512;
const ALL_ROWS = 2 ** 31 - 1;

export const map = new HeatMap();
/** The answers that were given while the server still read the trace. Each makes the next one due. */
let partialAnswers = 0;
/** @type {{row: number, ns: number} | null} Where the keys are. Row -1 is the sum, and Infinity the steps. */
let cursor = null;

const wide = new Derived(async (/** @type {Question} */ question, signal) => {
  const answer = await ask("overview", { ...question, from: view.from, to: view.to }, signal);
  if (answer.is_reading) partialAnswers++;
  return answer;
}, { restMs: 400 });

const close = new Derived((/** @type {Question} */ question, signal) =>
  ask("closeup", { ...question, from: view.from, to: view.to }, signal), { restMs: 1000, cancels: true });

function chosenRows() {
  const [, first = 0, rows = ALL_ROWS] = /^(\d{1,9})\+([1-9]\d{0,8})$/.exec(view.options["overview.rows"] ?? "")?.map(Number) ?? [];
  return { first_row: first, rows };
}

/**
 * @param {number} first
 * @param {number} rows
 */
function showRows(first, rows) {
  const all = map.heat?.rows ?? 0;
  const start = Math.max(0, Math.min(Math.round(first), all - rows));
  setOptions({ "overview.rows": rows >= all ? "" : `${start}+${rows}` });
}

function shownRows() {
  const lines = map.heat?.lines ?? [];
  return { first: lines[0]?.first_row ?? 0, rows: lines.reduce((sum, line) => sum + line.rows, 0) };
}

/**
 * @param {number} factor Above 1 shows more rows.
 * @param {number} line It stays in place.
 */
function zoomRows(factor, line) {
  const { first, rows } = shownRows();
  const kept = map.heat?.lines[line]?.row ?? first + rows / 2;
  const next = Math.max(8, Math.round(rows * factor));
  showRows(kept - Math.floor(((kept - first) * next) / rows), next);
}

/**
 * Shows the timeline around a column.
 * @param {Heat} heat
 * @param {number} column
 * @param {Worker} [worker]
 */
function visit(heat, column, worker) {
  const place = timesOf(heat, column);
  const margin = (COLUMNS_VISITED * heat.column_ns) / 2;
  hideTooltip();
  goTo("timeline", { "place.worker": worker ? workerKey(worker) : "" });
  showRange(place.from - margin, place.to + margin);
  changeView({ place });
  byId("scroller").focus();
  inTurn(async () => {
    await updateLegend();
    const row = placedRow();
    if (row) reveal(row.id);
    else if (worker) throw new Error(`The timeline has no row for ${worker.label}.`);
  });
}

/** @param {Spot | null} spot */
function open(spot) {
  if (!spot || !map.heat) return;
  const line = map.heat.lines[spot.line];
  if (spot.column >= 0) return visit(map.heat, spot.column, line);
  if (!line) return;
  if (line.rows === 1) return visit(map.heat, line.oddest_column, line);
  keepInHistory();
  showRows(line.first_row, line.rows);
}

/** @returns {Spot | null} */
function cursorSpot() {
  const { heat } = map;
  if (!heat || !cursor) return null;
  const { row, ns } = cursor;
  const column = Math.max(0, Math.min(Math.floor((ns - heat.from_ns) / heat.column_ns), heat.columns - 1));
  const line = row === Infinity ? heat.lines.length : heat.lines.findLastIndex(({ first_row: first }) => first <= row);
  return { line, column };
}

/** @param {Spot} spot */
function putCursor({ line, column }) {
  if (!map.heat) return;
  const { from, to } = timesOf(map.heat, Math.max(0, Math.min(column, map.heat.columns - 1)));
  cursor = { row: line < 0 ? -1 : map.heat.lines[line]?.row ?? Infinity, ns: (from + to) / 2 };
  map.canvas.focus();
  requestRender();
}

/**
 * @param {number} lines
 * @param {number} columns
 */
const mover = (lines, columns) => () => {
  const spot = cursorSpot();
  putCursor(spot ? { line: spot.line + lines, column: spot.column + columns } : { line: 0, column: (map.heat?.columns ?? 0) >> 1 });
};

/** @param {number} direction */
const pager = (direction) => () => showRows(shownRows().first + direction * shownRows().rows, shownRows().rows);

function moveToStandout() {
  const { heat } = map;
  const next = heat?.standouts[(heat.standouts.findIndex(({ row }) => row === cursor?.row) + 1) % heat.standouts.length];
  if (!heat || !next) return;
  if (!heat.lines.some(({ row }) => row === next.row)) showRows(next.row - 8, 16);
  putCursor({ line: 0, column: next.oddest_column });
  cursor &&= { ...cursor, row: next.row };
}

/** @type {(start: PointerEvent) => Drag} */
function beginDragging(start) {
  const [{ from, to }, { first, rows }] = [view, shownRows()];
  const [top, bottom] = [0, map.heat?.lines.length ?? 0].map((line) => map.boxOf({ line, column: 0 }).top);
  if (start.shiftKey) return beginSelecting(start);
  return (now) => {
    const shift = (shareAt(start) - shareAt(now)) * (to - from);
    showRows(first + ((start.clientY - now.clientY) * rows) / (bottom - top), rows);
    if (shift) showRange(from + shift, to + shift);
  };
}

/**
 * @param {{clientX: number, clientY: number}} pointer
 * @param {Spot} spot
 */
function tell(pointer, spot) {
  const { title, facts } = map.describe(spot);
  showFacts(pointer, [title], facts);
  return [title, ...facts.map((fact) => fact.join(" "))].join(", ");
}

/**
 * @param {string} option
 * @param {string} value
 */
const switcher = (option, value) => () =>
  setOptions({ [option]: view.options[option] ? "" : value, "overview.rows": "" });

/** @param {HTMLElement} panel */
function setUp(panel) {
  /** @type {<T extends HTMLElement>(id: string, element: T, more?: object) => T} */
  const named = (id, element, more = {}) => Object.assign(element, { id }, more);
  const canvas = named("heat", map.canvas, { tabIndex: 0, role: "application",
    ariaLabel: "Heat map. The arrow keys move, and Enter opens the timeline." });
  panel.append(
    make("div", "toolbar", named("heat-key", make("div", "heat-key")), named("heat-odd", make("div", "")),
      named("heat-controls", make("div", "", named("heat-all", action("", () => showRows(0, ALL_ROWS))),
        named("heat-helpers", action("", switcher("overview.helpers", "1")), { title: "Also show the threads that hardly work" }),
        named("heat-by", action("", switcher("overview.by", "process"), "By process"), { title: "One row for each rank or process" })))),
    named("heat-area", make("div", "", canvas, named("heat-empty", make("p", "empty")),
      named("heat-spoken", make("span", ""), { role: "status" }))));

  onDrag("heat", beginDragging, (click) => open(map.spotAt(click)));
  canvas.addEventListener("wheel", (event) => {
    const spot = map.spotAt(event);
    if (spot?.column !== -1) return onWheel(event);
    event.preventDefault();
    zoomRows(event.deltaY > 0 ? 2 : 0.5, spot.line);
  }, { passive: false });
  canvas.addEventListener("pointermove", (event) => {
    const spot = event.buttons ? null : map.spotAt(event);
    if (cursor) requestRender();
    cursor = null;
    if (spot) tell(event, spot);
    else hideTooltip();
  });
  for (const type of ["pointerleave", "blur"]) canvas.addEventListener(type, hideTooltip);
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Enter") open(cursorSpot());
    if (event.key === "Escape") cursor = null;
  });
}

/** @returns {Question} */
function question() {
  const { clientWidth: width, clientHeight: height } = map.canvas;
  return {
    // Times that move with the job stay one question, so that a slow answer still arrives.
    times: view.whole ? "whole" : view.follow ? `last ${view.to - view.from}` : `${view.from}-${view.to}`,
    columns: Math.max(16, Math.min(MOST_COLUMNS, Math.round(width / COLUMN_WIDTH))),
    lines: Math.min(MOST_LINES, linesThatFit(height)),
    ...chosenRows(),
    marked: placedWorker(),
    by_process: view.options["overview.by"] ? 1 : 0,
    with_helpers: view.options["overview.helpers"] ? 1 : 0,
  };
}

/**
 * @param {typeof wide | typeof close} source
 * @param {string} pending What is still to come, if anything.
 */
function standingOf(source, pending) {
  const { answer: heat, error, slow, fits, current } = source;
  const keepsUp = fits && trace.status?.state === "live";
  return { heat, hint: error || pending || (slow && !keepsUp ? "Loading…" : ""), isStale: Boolean(error) || (slow && !fits),
    isFinal: !pending && !error && (current || keepsUp) };
}

/** The best picture that there is for the view, and what to say of it. What the server keeps has all jobs. */
function wantHeat() {
  const asked = question();
  wide.want(asked, `${versionOf(view)} ${partialAnswers}`, !view.job);

  const { is_reading: reads = false, read_ns: read = 0, finest_ns: finest = 0 } = wide.answer ?? {};
  const isUnread = reads && read < view.to;
  const isCoarse = !view.whole && (isUnread || (view.to - view.from) / finest < ENOUGH_COLUMNS);
  const wantsClose = Boolean(view.job) || (isCoarse && eventsIn(view) <= MOST_EVENTS_AGAIN);
  close.want(asked, `${versionOf(view)} ${isUnread}`, wantsClose);
  if (view.job || (wantsClose && close.fits)) return standingOf(close, "");
  if (wantsClose) return standingOf(wide, close.error || "Reading these times more closely…");
  const share = Math.max(0, read - extent.from) / (extent.to - extent.from);
  return standingOf(wide, isUnread ? `Reading the trace: ${Math.floor(100 * share)}%` : "");
}

/** @param {Heat | null} heat */
function renderToolbar(heat) {
  const standouts = heat?.standouts ?? [];
  const more = (heat?.standout_count ?? 0) - standouts.length;
  const links = standouts.map((row) => {
    const link = action("", () => heat && visit(heat, row.oddest_column, row), row.label);
    link.title = `${row.label}: show where it differs most`;
    link.dataset.key = row.label;
    return link;
  });
  syncList(byId("heat-key"), heat ? keyOf(heat) : []);
  syncList(byId("heat-odd"), [...(links.length ? [make("span", "quiet", "Unlike the rest:")] : []), ...links,
    ...(more ? [make("span", "quiet", `and ${exactCount(more)} more`)] : [])]);
  setText("heat-all", heat ? `Show all ${countRows(heat, heat.rows)}` : "").hidden = !heat || !view.options["overview.rows"];
  setText("heat-helpers", exactCount(heat?.helpers ?? 0, "helper")).hidden = !heat?.helpers;
  byId("heat-helpers").ariaPressed = String(Boolean(view.options["overview.helpers"]));
  byId("heat-by").ariaPressed = String(Boolean(view.options["overview.by"]));
}

/** @param {HeatScene} scene */
function drawMarks({ context, colors, gutter, width }) {
  const spot = document.activeElement === map.canvas ? cursorSpot() : null;
  if (spot) {
    const { left, right, top, height } = map.boxOf(spot);
    const origin = map.canvas.getBoundingClientRect();
    for (const [color, lineWidth] of /** @type {const} */ ([[colors.page, 4], [colors.text, 2]])) {
      Object.assign(context, { strokeStyle: color, lineWidth }).strokeRect(left - 2, top - 2, right - left + 4, height + 3);
    }
    setText("heat-spoken", tell({ clientX: origin.left + right, clientY: origin.top + top + height - 8 }, spot));
  }
  context.translate(gutter, 0);
  drawSelection({ context, width: width - gutter, height: map.canvas.clientHeight }, colors);
}

function render() {
  const { heat, hint, isStale, isFinal } = wantHeat();
  const { clientHeight: height } = map.canvas;
  renderToolbar(heat);
  if (height !== map.canvas.clientHeight) requestRender();

  const scene = map.draw(heat, { from: view.from, to: view.to }, byId("overview").offsetLeft);
  if (scene) drawMarks(scene);
  setText("heat-empty", scene || !isFinal ? "" : "No thread has any time here.");
  setText("hint", hint);
  map.canvas.ariaBusy = String(!isFinal);
  byId("view-overview").classList.toggle("stale", isStale);
}

/** @type {import("./views.js").View} */
export const overviewView = {
  id: "overview",
  title: "Overview",
  style: "heat.css",
  timed: true,
  setUp,
  render,
  keys: [
    [["arrowleft", "h"], mover(0, -1)],
    [["arrowright", "l"], mover(0, 1)],
    [["arrowup", "k"], mover(-1, 0)],
    [["arrowdown", "j"], mover(1, 0)],
    [["n"], moveToStandout],
    [["i"], () => zoomRows(0.25, cursorSpot()?.line ?? -1)],
    [["o"], () => zoomRows(4, cursorSpot()?.line ?? -1)],
    [["pageup"], pager(-1)],
    [["pagedown"], pager(1)],
  ],
  help: [
    ["Click, or Enter", "Show that place in the timeline"],
    ["← → ↑ ↓, H J K L", "Move from cell to cell"],
    ["N", "Move to the next that is unlike the rest"],
    ["Wheel over the labels, I O", "Show fewer rows, or more"],
    ["Click a label", "Show the rows that share its line"],
    ["Drag, PgUp PgDn", "Pan and scroll"],
    ["Shift and drag", "Select a range"],
  ],
};
