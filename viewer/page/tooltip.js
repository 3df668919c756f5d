// Details of what is under the pointer: at once from the frame, then exactly from the server.

import { ask } from "./api.js";
import { legend } from "./legend.js";
import { colorOf } from "./colors.js";
import { cpuColorOf } from "./cpu.js";
import { byId, make } from "./dom.js";
import { exactDuration, instant, valueRange } from "./format.js";
import { valuesAt } from "./frame.js";
import { blocksBetween } from "./layout.js";
import { view } from "./view.js";

/** @import { Arrow, Detail, Name } from "./api.js" */
/** @import { Frame } from "./frame.js" */
/** @typedef {{band: number, name: number, from: number, to: number}} Hit */

const SETTLE_MS = 60;
const NEARBY = [0, -1, 1, -2, 2];

let timer = 0;
let pending = new AbortController();

/** @param {Name} name */
export function swatchOf(name) {
  const swatch = make("span", "swatch");
  swatch.style.background = cpuColorOf(name.text) ?? colorOf(name);
  return swatch;
}

/**
 * The column under the pointer, or one close by that shows something.
 * @param {Frame} frame
 * @param {MouseEvent} event
 * @returns {Hit | undefined}
 */
export function hitAt(frame, event) {
  const y = event.offsetY + view.scroll;
  const time = view.from + (event.offsetX / byId("timeline").clientWidth) * (view.to - view.from);
  const bands = blocksBetween(y, y).flatMap((block) => block.bands);
  for (const band of bands.filter(({ top, height }) => y >= top && y < top + height).reverse()) {
    const [cells, plot] = [frame.cells.get(band.id), frame.plots.get(band.id)];
    for (const column of NEARBY.map((offset) => frame.columnAt(time) + offset)) {
      if (!cells?.shades[column] && Number.isNaN(plot?.lasts[column] ?? NaN)) continue;
      const name = cells ? cells.names[column] : band.detail;
      return { band: band.id, name, from: frame.timeOf(column), to: frame.timeOf(column + 1) };
    }
  }
  return undefined;
}

/** @param {Detail} detail */
export function factsOf({ kind, band, begin_ns: begin, end_ns: end, truncated, fields }) {
  const facts = [["kind", kind], [end === begin ? "at" : "began", instant(begin, 1)]];
  if (end === undefined) {
    facts.push(["lasted", "no end seen yet"]);
  } else if (end > begin) {
    facts.push(["ended", instant(end, 1) + (truncated ? " (its end was lost)" : "")],
      ["lasted", exactDuration(end - begin)]);
  }
  const row = legend.rows[legend.bands[band].row];
  const { cpu, ...own } = fields;
  return [...facts, ...Object.entries(own), ...(cpu ? [["cpu", cpu]] : []), ["on", `${row.label}, ${row.process}`]];
}

/** @param {string[][]} facts */
export function factList(facts) {
  return make("dl", "", ...facts.flatMap(([key, value]) => [make("dt", "", key), make("dd", "", value)]));
}

/**
 * @param {MouseEvent} event
 * @param {number} nameId
 * @param {string[][]} facts
 */
function show(event, nameId, facts) {
  const name = legend.names[nameId];
  showFacts(event, [swatchOf(name), name.text], facts);
}

/**
 * @param {{clientX: number, clientY: number}} event
 * @param {(Node | string)[]} title
 * @param {string[][]} facts
 */
export function showFacts(event, title, facts) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(make("strong", "", ...title), factList(facts));
  tooltip.hidden = false;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 8)}px`;
}

export function hideTooltip() {
  clearTimeout(timer);
  pending.abort();
  byId("tooltip").hidden = true;
}

/**
 * @param {Frame} frame
 * @param {MouseEvent} event
 */
export function showTooltip(frame, event) {
  hideTooltip();
  const hit = hitAt(frame, event);
  if (!hit) return;
  const plot = frame.plots.get(hit.band);
  if (plot) {
    const { finite, others } = valuesAt(plot, frame.columnAt(hit.from));
    const range = finite.length ? [valueRange(Math.min(...finite), Math.max(...finite))] : [];
    const value = [...range, ...others].join(", ");
    show(event, hit.name, [["value", value], ["at", instant(hit.from, hit.to - hit.from)]]);
    return;
  }
  show(event, hit.name, []);
  timer = window.setTimeout(async () => {
    pending = new AbortController();
    const answer = await ask("detail", hit, pending.signal).catch(() => undefined);
    if (answer?.found) show(event, answer.found.name, factsOf(answer.found));
  }, SETTLE_MS);
}

/**
 * @param {Arrow} arrow
 * @param {MouseEvent} event
 */
export function showArrowTooltip({ kind, name, from_row: from, from_ns: begin, to_row: to, to_ns: end }, event) {
  hideTooltip();
  show(event, name, [["kind", kind], ["from", `${legend.rows[from].label} at ${instant(begin, 1)}`],
    ["to", `${legend.rows[to].label} at ${instant(end, 1)}`], ["click", "goes to the far end"]]);
}
