// The view of who sends how much to whom: a matrix, with the largest pairs beside it.

import { action, byId, choices, make, setChoice, setText, surface, syncList, withId } from "./dom.js";
import { duration, exactCount, roughInstant, size } from "./format.js";
import { Grid, drawMatrix, holds, matrixOf } from "./matrix.js";
import { inTurn, visitPoint } from "./pick.js";
import { Scoped } from "./scoped.js";
import { factList, hideTooltip, showFacts } from "./tooltip.js";
import { keepInHistory, setOptions, view, zoomTo } from "./view.js";

/** @import { Matrix, Measure, Messages, Pair, Square } from "./matrix.js" */

const LISTED_PAIRS = 20;
const ZOOM = 8;

const messages = new Scoped("matrix");

/** @type {{answer: Messages, byThread: boolean, matrix: Matrix} | undefined} */
let summed;
/** @type {{matrix: Matrix, grid: Grid, chosen?: Square} | undefined} */
let shown;

/** @param {Messages} answer */
function matrixFor(answer) {
  const by = view.options["messages.by"];
  const byThread = by ? by === "thread" : answer.threads.every(({ process }) => process === answer.threads[0].process);
  if (summed?.answer !== answer || summed.byThread !== byThread) {
    summed = { answer, byThread, matrix: matrixOf(answer, byThread) };
  }
  setChoice("messages-by", byThread ? "thread" : "process");
  return summed.matrix;
}

/**
 * The square of this size whose middle is nearest to a pair.
 * @param {Matrix} matrix
 * @param {{from: number, to: number}} middle
 * @param {number} wanted
 * @returns {Square}
 */
function squareAround({ parties }, middle, wanted) {
  const size = Math.max(1, Math.min(wanted, parties.length));
  const [from, to] = [middle.from, middle.to].map((at) => Math.max(0, Math.min(at - (size >> 1), parties.length - size)));
  return { from, to, size };
}

/**
 * The URL names parties by host and id, since their places change with the range.
 * @param {Matrix} matrix
 */
function chosenPair({ parties }) {
  const [from, to] = ["from", "to"].map((end) => parties.findIndex(({ key }) => key === view.options[`messages.${end}`]));
  return from < 0 || to < 0 ? undefined : { from, to };
}

/**
 * @param {{from: number, to: number}} pair
 * @param {number} [size] Of a square around it to zoom to.
 */
function choose({ from, to }, size) {
  if (!shown) return;
  const { parties } = shown.matrix;
  setOptions({ "messages.from": parties[from].key, "messages.to": parties[to].key });
  if (!size) return;
  const square = squareAround(shown.matrix, { from, to }, size);
  keepInHistory();
  setOptions({ "messages.zoom": square.size < parties.length ? `${square.from}-${square.to}-${square.size}` : "" });
}

/** @param {Pair} pair */
function showSlowest({ slowest: { sender, at, latency } }) {
  inTurn(async () => {
    await visitPoint({ row: sender.row, ns: at, kind: "mark", isEnd: false });
    zoomTo({ from: at, to: at + latency });
  });
}

/**
 * Zooms into a cell that sums several pairs, and leads from one pair to the timeline.
 * @param {Square} cell
 */
function enter(cell) {
  if (!shown) return;
  const { grid, matrix } = shown;
  const [largest] = largestOf(matrix.pairs.filter((pair) => holds(cell, pair)));
  if (cell.size > 1) choose(largest ?? cell, Math.max(grid.mostCells >> 1, Math.ceil(grid.square.size / ZOOM)));
  else if (largest) showSlowest(largest);
}

function zoomOut() {
  if (shown) choose(shown.chosen ?? shown.grid.square, shown.grid.square.size * ZOOM);
}

/** @returns {Measure} */
const measure = () => (view.options["messages.measure"] === "count" ? "count" : "bytes");

/** @param {Pair[]} pairs */
function largestOf(pairs) {
  const key = measure();
  return pairs.sort((a, b) => b[key] - a[key] || b.count - a.count || a.from - b.from || a.to - b.to).slice(0, LISTED_PAIRS);
}

/** @param {Pair[]} pairs */
function totalOf(pairs) {
  const total = { count: 0, bytes: 0, latency: 0 };
  for (const { count, bytes, latency } of pairs) {
    total.count += count;
    total.bytes += bytes;
    total.latency += latency;
  }
  return total;
}

/**
 * @param {Matrix} matrix
 * @param {Square} cell
 * @param {Square} square
 */
function describe({ parties, pairs }, cell, square) {
  const inside = pairs.filter((pair) => holds(cell, pair) && holds(square, pair));
  const { count, bytes, latency } = totalOf(inside);
  const [from, to] = /** @type {const} */ (["from", "to"]).map((end) => {
    const last = Math.min(cell[end] + cell.size, square[end] + square.size) - 1;
    return parties[cell[end]].label + (last > cell[end] ? ` … ${parties[last].label}` : "");
  });
  const facts = !count ? [["messages", "0"]] : [["messages", exactCount(count)],
    ["bytes", `${exactCount(bytes)}${bytes < 1024 ? "" : ` (${size(bytes)})`}`], ["mean size", size(bytes / count)],
    ["mean latency", duration(latency / count)]];
  return { title: `${from} → ${to}`, facts, inside };
}

/** @param {NonNullable<typeof shown>} state */
function listPairs({ matrix, grid, chosen }) {
  const { parties, pairs } = matrix;
  const cell = chosen && describe(matrix, chosen, grid.square);
  const parts = cell ? [make("strong", "", cell.title), factList(cell.facts)] : [];
  if (chosen && cell?.inside.length) {
    const { latency, at } = cell.inside[0].slowest;
    parts.push(action("link", () => enter(chosen),
      chosen.size > 1 ? "Zoom in" : `Show the slowest: ${duration(latency)} at ${roughInstant(at, Math.max(latency, at / 1000))}`));
  }
  syncList(byId("pair"), parts);

  const inView = pairs.filter((pair) => holds(grid.square, pair));
  setText("pairs-title", inView.length > LISTED_PAIRS ? `Largest of ${exactCount(inView.length, "pair")}` : "Pair");
  syncList(byId("pairs"), largestOf(inView).map((pair) => {
    const name = `${parties[pair.from].label} → ${parties[pair.to].label}`;
    const button = action("plain", () => choose(pair, grid.group > 1 ? grid.mostCells >> 1 : 0), name);
    const row = make("tr", chosen?.size === 1 && holds(chosen, pair) ? "chosen" : "", make("td", "", button),
      make("td", "", exactCount(pair.count)), Object.assign(make("td", "", size(pair.bytes)), { title: exactCount(pair.bytes, "byte") }));
    row.dataset.key = name;
    return row;
  }));
}

/** @param {Messages} answer */
function omissionsOf(answer) {
  /** @type {[number, string, string?][]} */
  const omitted = [[answer.collectives, "collective call"], [answer.flows, "flow"],
    [answer.unmatched_sends, "send", " with no receive"], [answer.unmatched_receives, "receive", " with no send"],
    [answer.left_out, "message", " of further pairs"], [answer.dropped, "dropped event"]];
  const counted = omitted.filter(([count]) => count).map(([count, noun, rest = ""]) => exactCount(count, noun) + rest);
  return "These are point-to-point messages, without collectives and one-sided transfers." +
    (counted.length ? ` Left out here: ${counted.join(", ")}.` : "") +
    (answer.guesses ? ` ${exactCount(answer.guesses, "message")} may be paired wrongly.` : "");
}

/**
 * @param {Matrix} matrix
 * @param {Grid} grid
 */
function summaryOf({ parties, pairs, noun }, { group }) {
  const { count, bytes } = totalOf(pairs);
  const many = noun === "process" ? "processes" : `${noun}s`;
  return `${exactCount(count, "message")}, ${size(bytes)}, ${exactCount(parties.length)} ${parties.length > 1 ? many : noun}` +
    (group > 1 ? `; a cell sums ${group} × ${group} pairs` : "");
}

/** What the picture and the list were last made from, since that is slow for many pairs. */
let drawnFrom = /** @type {unknown[]} */ ([]);

function render() {
  messages.follow();
  const { answer, current } = messages;
  const { text, stale } = messages.standing();
  const [canvas, matrix] = [byId("matrix"), answer && matrixFor(answer)];
  setChoice("messages-measure", measure());
  setText("messages-state", current ? "" : text);
  setText("messages-notes", answer ? omissionsOf(answer) : "");
  for (const id of ["messages-summary", "messages-body", "messages-none", "messages-notes"]) byId(id).classList.toggle("stale", stale);
  byId("messages-body").hidden = !matrix?.pairs.length;
  setText("messages-none", answer ? "No message was sent in this range." : "").hidden = !byId("messages-body").hidden;
  if (!matrix?.pairs.length) {
    [shown, drawnFrom] = [undefined, []];
    surface("matrix");
    setText("messages-summary", "");
    byId("messages-out").hidden = true;
    return;
  }
  const inputs = [matrix, view.options, canvas.clientWidth, canvas.clientHeight, document.documentElement.dataset.theme];
  if (inputs.every((input, at) => input === drawnFrom[at])) return;
  drawnFrom = inputs;

  const [, from = 0, to = 0, wanted = matrix.parties.length] =
    /^(\d{1,7})-(\d{1,7})-(\d{1,7})$/.exec(view.options["messages.zoom"] ?? "")?.map(Number) ?? [];
  const grid = new Grid(squareAround(matrix, { from: from + (wanted >> 1), to: to + (wanted >> 1) }, wanted), canvas);
  const pair = chosenPair(matrix);
  const [row, column] = pair && holds(grid.square, pair) ? grid.placeOf(pair) : [-1, -1];
  shown = { matrix, grid, chosen: grid.cellAt(row, column) };
  byId("messages-out").hidden = grid.square.size === matrix.parties.length;
  setText("messages-summary", summaryOf(matrix, grid));
  drawMatrix(grid, matrix, measure(), shown.chosen);
  listPairs(shown);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!shown || event.altKey || (!step && event.key !== "Enter")) return;
  event.preventDefault();
  const { grid, matrix } = shown;
  const pair = chosenPair(matrix);
  if (!pair || !holds(grid.square, pair)) return choose(grid.square);
  const [[row, column], [down, right]] = [grid.placeOf(pair), step ?? [0, 0]];
  const cell = grid.cellAt(row + down, column + right);
  if (cell) (step ? choose : enter)(cell);
}

function makeCanvas() {
  const canvas = Object.assign(make("canvas", ""), { id: "matrix", tabIndex: 0, role: "application",
    ariaLabel: "Senders in rows, receivers in columns. The arrow keys choose a cell." });
  canvas.addEventListener("keydown", onKey);
  canvas.addEventListener("pointerleave", hideTooltip);
  canvas.addEventListener("pointermove", (event) => {
    const cell = shown?.grid.cellUnder(event);
    canvas.style.cursor = cell ? "pointer" : "";
    if (!shown || !cell) return hideTooltip();
    const { title, facts } = describe(shown.matrix, cell, shown.grid.square);
    showFacts(event, [title], facts);
  });
  canvas.addEventListener("click", (event) => {
    const cell = shown?.grid.cellUnder(event);
    hideTooltip();
    if (cell) (cell.size > 1 || event.detail > 1 ? enter : choose)(cell);
  });
  return canvas;
}

/** @param {HTMLElement} panel */
function setUp(panel) {
  const unchosen = { "messages.zoom": "", "messages.from": "", "messages.to": "" };
  panel.append(
    make("div", "toolbar",
      choices("messages-measure", { bytes: "Bytes", count: "Count" }, (value) => setOptions({ "messages.measure": value })),
      choices("messages-by", { process: "Processes", thread: "Threads" }, (value) => setOptions({ ...unchosen, "messages.by": value })),
      Object.assign(action("", zoomOut, "Zoom out"), { id: "messages-out", hidden: true }),
      withId("messages-summary", make("span", "")), Object.assign(withId("messages-state", make("span", "state")), { role: "status" })),
    withId("messages-body", make("div", "split", makeCanvas(),
      make("aside", "", Object.assign(withId("pair", make("div", "")), { ariaLive: "polite" }),
        make("table", "", make("thead", "", make("tr", "", withId("pairs-title", make("th", "")), make("th", "", "Count"), make("th", "", "Bytes"))),
          withId("pairs", make("tbody", "")))))),
    withId("messages-none", make("p", "empty")), withId("messages-notes", make("p", "notes")));
}

/** @type {import("./views.js").View} */
export const messagesView = {
  id: "messages",
  title: "Messages",
  setUp,
  render,
  keys: [[["backspace"], zoomOut]],
  help: [
    ["Click, or the arrow keys in the matrix", "Choose a cell"],
    ["Double click, Enter", "Zoom into the cell, or show its slowest message"],
    ["Backspace", "Zoom out"],
  ],
};
