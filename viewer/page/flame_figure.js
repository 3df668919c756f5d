// A flame graph with its list, its mouse and its keys. It needs no server, so a saved report has it too.
//
// Its options in the URL: flame.name is the chosen name, flame.frame the frame with the cursor,
// flame.zoom the frame that fills the width, and flame.callers the name whose callers are drawn.

import { action, byId, make, setText, syncList } from "./dom.js";
import { ROW_HEIGHT, boxesOf, drawFlame } from "./flame_canvas.js";
import { aboutName, flameSwatch, hottestNames } from "./flame_list.js";
import { widthOf } from "./flame_tree.js";
import { percent, timeFacts } from "./flame_words.js";
import { count, duration, exactCount } from "./format.js";
import { hideTooltip, showFacts } from "./tooltip.js";
import { changeView, keepInHistory, requestRender, setOptions, view } from "./view.js";

/** @import { Boxes, Scene } from "./flame_canvas.js" */
/** @import { FlameFrame, FlameName, FlameTree } from "./flame_tree.js" */
/** @import { Keys } from "./views.js" */

export const NO_PLACE = { "flame.name": "", "flame.frame": "", "flame.zoom": "", "flame.callers": "" };

/** @type {Scene | null} */
let scene = null;
/** @type {Boxes} */
let boxes = [];
/** What the scene was made from, and what was last scrolled to. */
const made = { options: "", place: "" };

const idOf = (/** @type {FlameFrame | null | undefined} */ frame) => frame?.id.toString(36) ?? "";

/**
 * @param {FlameTree} tree
 * @returns {Scene}
 */
function sceneOf(tree) {
  const named = (/** @type {string} */ key) => tree.names.find(({ text }) => text === view.options[key]);
  const [callee, chosen] = [named("flame.callers"), named("flame.name")];
  const frames = callee ? tree.inverted(callee) : tree.frames;
  const framed = (/** @type {string} */ key) => frames.find(({ id }) => id === parseInt(view.options[key], 36));
  const zoomed = framed("flame.zoom") ?? frames[0];
  const [widest] = frames.slice(frames.indexOf(zoomed), zoomed.end).filter(({ name }) => name === chosen)
    .sort((a, b) => widthOf(b) - widthOf(a));
  const wanted = view.query.trim().toLowerCase();
  const matches = wanted ? new Set(tree.names.filter(({ text }) => text.toLowerCase().includes(wanted))) : undefined;
  return { tree, frames, zoomed, chosen, matches, cursor: framed("flame.frame") ?? widest };
}

/** The scene as of the last key, which may not have been drawn yet. */
function currentScene(tree = scene?.tree) {
  const options = JSON.stringify([view.options, view.query]);
  if (tree && (tree !== scene?.tree || options !== made.options)) scene = sceneOf(tree);
  made.options = options;
  return scene;
}

/** @param {FlameFrame | null | undefined} frame */
function moveTo(frame) {
  if (frame) setOptions({ "flame.frame": idOf(frame), "flame.name": frame === scene?.tree.root ? "" : frame.name.text });
}

/** @param {FlameFrame | null | undefined} frame */
function zoomInto(frame) {
  if (!frame || frame === scene?.zoomed) return;
  keepInHistory();
  setOptions({ "flame.zoom": frame.parent ? idOf(frame) : "" });
}

/** @param {FlameName} name */
function choose(name) {
  const isInView = boxes.some(({ frame }) => frame.name === name);
  keepInHistory();
  setOptions({ ...(isInView ? {} : NO_PLACE), "flame.name": name.text, "flame.frame": "" });
}

function toggleCallers() {
  const name = view.options["flame.name"] ?? "";
  keepInHistory();
  setOptions({ ...NO_PLACE, "flame.name": name, "flame.callers": name === view.options["flame.callers"] ? "" : name });
}

/**
 * @param {number} down 1 or -1 for a callee or the caller.
 * @param {number} across 1 or -1 for a neighbour in the row.
 */
function step(down, across) {
  const now = currentScene();
  if (!now) return;
  const { cursor, zoomed } = now;
  byId("flame-graph").focus({ preventScroll: true });
  if (!cursor) return moveTo(zoomed.children[0]);
  const row = boxesOf(now, Number.MAX_SAFE_INTEGER).map(({ frame }) => frame).filter(({ depth }) => depth === cursor.depth + down);
  if (across) moveTo(row[row.indexOf(cursor) + across]);
  else moveTo(row.find((frame) => frame.parent === cursor || frame === cursor.parent));
}

function zoomOut() {
  zoomInto(currentScene()?.zoomed.parent);
}

/** @type {Keys} */
export const FLAME_KEYS = [
  [["j", "arrowdown"], () => step(1, 0)],
  [["k", "arrowup"], () => step(-1, 0)],
  [["h", "arrowleft"], () => step(0, -1)],
  [["l", "arrowright"], () => step(0, 1)],
  [["z"], () => zoomInto(currentScene()?.cursor)],
  [["backspace"], zoomOut],
  [["u"], toggleCallers],
];

/**
 * Chooses the next of the names that match the search, from the one with most time down.
 * @param {boolean} backward
 */
export function stepThroughMatches(backward) {
  const { matches = [], chosen } = currentScene() ?? {};
  const names = [...matches].sort((a, b) => widthOf(b) - widthOf(a));
  const at = chosen ? names.indexOf(chosen) : -1;
  const next = names.at(backward ? Math.max(at, 0) - 1 : (at + 1) % names.length);
  if (next) choose(next);
}

/** What the search has found. */
export function matchesText() {
  const { tree, matches } = currentScene() ?? {};
  if (!tree || !matches) return "";
  const { total = 0 } = matches.size === 1 ? [...matches][0] : tree.sumBy(({ name }) => matches.has(name)).get(true) ?? {};
  const isWhole = !tree.flame.frames_left_out;
  if (!matches.size) return isWhole ? "no such name" : "not among the frames";
  return `${exactCount(matches.size, "name")}, ${isWhole || matches.size === 1 ? "" : "at least "}${percent(total, tree.root.total)}`;
}

/** @param {MouseEvent} event */
function frameAt({ offsetX, offsetY }) {
  const depth = Math.floor((offsetY + byId("flame-graph").scrollTop) / ROW_HEIGHT);
  return boxes.find(({ frame, x, size }) => frame.depth === depth && offsetX >= x && offsetX < x + Math.max(size, 1))?.frame;
}

/** @param {MouseEvent} event */
function hover(event) {
  const frame = frameAt(event);
  byId("flame-canvas").style.cursor = frame ? "pointer" : "";
  if (!frame || !scene) return hideTooltip();
  const { tree, frames } = scene;
  const line = frame.name.line ? [["mostly at", frame.name.line]] : [];
  showFacts(event, [flameSwatch(tree, frame.name, frame), frame.name.text],
    [...timeFacts(tree, frame, frames === tree.frames), ...line]);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const hasPlace = Object.keys(NO_PLACE).some((key) => view.options[key]);
  if (event.key === "Enter" && event.target === byId("flame-graph")) zoomInto(currentScene()?.cursor);
  else if (event.key === "Escape" && hasPlace) setOptions(NO_PLACE);
  else if (event.key === "Escape" && view.query) changeView({ query: "" });
  else return;
  event.preventDefault();
}

/** Its parts, to be put into a column. */
export function flameFigure() {
  const canvas = Object.assign(make("canvas", ""), { id: "flame-canvas", onpointermove: hover, onpointerleave: hideTooltip });
  const graph = Object.assign(make("div", "", Object.assign(make("div", "", canvas), { id: "flame-rows" })),
    { id: "flame-graph", tabIndex: 0, role: "application", onscroll: requestRender });
  const list = Object.assign(make("aside", ""), { id: "flame-list", tabIndex: -1, ariaLabel: "Names in the flame graph" });
  const body = Object.assign(make("div", "", graph, list), { id: "flame-body", onkeydown: onKey });
  canvas.addEventListener("click", (event) => {
    const frame = frameAt(event);
    if (frame) moveTo(frame);
    else setOptions({ "flame.name": "", "flame.frame": "" });
  });
  canvas.addEventListener("dblclick", (event) => zoomInto(frameAt(event)));
  new ResizeObserver(requestRender).observe(graph);
  return [body, Object.assign(make("p", "empty"), { id: "flame-empty" }), Object.assign(make("div", "quiet"), { id: "flame-foot" })];
}

/** @param {Scene} shown */
function footOf({ tree, frames, zoomed, chosen }) {
  const { frames_left_out: leftOut, path_limit: limit, sides, of } = tree.flame;
  const lost = sides.reduce((sum, side) => sum + (of === "spans" ? side.dropped : side.lost_samples), 0);
  const wanted = view.options["flame.name"];
  const isInverted = frames !== tree.frames;
  const texts = [
    isInverted && "Callers: each frame calls the one above it.",
    wanted && !chosen && `“${wanted}” is not in this graph.`,
    leftOut && `The ${count(leftOut, "smallest frame")} are left out. A shorter range has fewer.`,
    limit && `After ${exactCount(limit)} paths, new ones count as “(other paths)”.`,
    lost && `${exactCount(lost)} ${of === "spans" ? "events were dropped" : "samples or context switches were lost"}, so time is missing.`,
  ].flatMap((text) => (text ? [text] : []));
  if (zoomed.parent && !tree.compares) texts.unshift(`Zoomed to ${duration(zoomed.total)}, ${percent(zoomed.total, tree.root.total)} of all.`);
  const back = action("link", () => {
    keepInHistory();
    setOptions({ "flame.zoom": "", "flame.callers": "", "flame.frame": "" });
    byId("flame-graph").focus();
  }, "Show the whole graph");
  return [...texts.map((text) => make("span", "", text)), ...(zoomed.parent || isInverted ? [back] : [])];
}

/** @param {Scene} shown */
function listOf({ tree, chosen, cursor, matches }) {
  if (!chosen) return hottestNames(tree, matches, choose);
  const drawsCallers = view.options["flame.callers"] === chosen.text;
  return aboutName(tree, chosen, [
    action("", () => setOptions({ "flame.name": "", "flame.frame": "" }), "‹ All"),
    ...(cursor ? [action("", () => zoomInto(cursor), "Zoom")] : []),
    action("", toggleCallers, drawsCallers ? "Draw callees" : "Draw callers"),
  ], choose);
}

/** @type {Scene | null} */
let listed = null;

/**
 * @param {FlameTree | null} tree
 * @param {string} ifEmpty
 */
export function renderFlame(tree, ifEmpty) {
  const shown = tree && tree.frames.length > 1 ? currentScene(tree) : (scene = null);
  const [graph, list] = [byId("flame-graph"), byId("flame-list")];
  setText("flame-empty", ifEmpty).hidden = Boolean(shown);
  byId("flame-body").hidden = byId("flame-foot").hidden = !shown;
  if (!shown) return;
  if (shown !== listed) {
    const hadFocus = list.contains(document.activeElement);
    if (shown.chosen?.text !== listed?.chosen?.text) list.scrollTop = 0;
    syncList(list, listOf(shown));
    syncList(byId("flame-foot"), footOf(shown));
    if (hadFocus && !list.contains(document.activeElement)) list.focus({ preventScroll: true });
    graph.ariaLabel = `Flame graph. ${shown.cursor?.name.text ?? "The arrow keys choose a frame."}`;
    listed = shown;
    if (shown.matches) requestRender(); // For those who show matchesText().
  }

  boxes = boxesOf(shown, byId("flame-rows").clientWidth);
  const deepest = boxes.reduce((depth, { frame, gap }) => Math.max(depth, frame.depth + Number(gap > 1)), shown.cursor?.depth ?? 0);
  byId("flame-rows").style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
  byId("flame-canvas").style.height = `${graph.clientHeight}px`;

  const place = `${idOf(shown.zoomed)} ${idOf(shown.cursor)}`;
  const top = (shown.cursor ?? shown.zoomed).depth * ROW_HEIGHT;
  if (!made.place.startsWith(`${idOf(shown.zoomed)} `)) graph.scrollTop = (shown.zoomed.depth - 2) * ROW_HEIGHT;
  if (place !== made.place && shown.cursor) {
    graph.scrollTop = Math.min(Math.max(graph.scrollTop, top + ROW_HEIGHT - graph.clientHeight), top);
  }
  made.place = place;
  drawFlame("flame-canvas", shown, boxes, graph.scrollTop);
}
