// Details of what is under the pointer: at once from the frame, then exactly from the server.

import { ask } from "./api.js";
import { legend } from "./legend.js";
import { colorOf } from "./colors.js";
import { byId, make } from "./dom.js";
import { duration, instant, number } from "./format.js";
import { blocksBetween } from "./layout.js";
import { view } from "./view.js";

/** @import { Detail, Name } from "./api.js" */
/** @import { Frame } from "./frame.js" */
/** @typedef {{band: number, name: number, from: number, to: number}} Hit */

const SETTLE_MS = 60;
const NEARBY = [0, -1, 1, -2, 2];

let timer = 0;
let pending = new AbortController();

/** @param {Name} name */
export function swatchOf(name) {
  const swatch = make("span", "swatch");
  swatch.style.background = colorOf(name);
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
function factsOf({ kind, band, begin_ns: begin, end_ns: end, truncated, fields }) {
  const facts = [["kind", kind], [end === begin ? "at" : "began", instant(begin, 1)]];
  if (end === undefined) facts.push(["lasted", "no end seen yet"]);
  else if (end > begin) facts.push(["lasted", duration(end - begin) + (truncated ? " (its end was lost)" : "")]);
  const row = legend.rows[legend.bands[band].row];
  const { cpu, ...own } = fields;
  return [...facts, ...Object.entries(own), ...(cpu ? [["cpu", cpu]] : []), ["on", `${row.label}, ${row.process}`]];
}

/**
 * @param {MouseEvent} event
 * @param {number} nameId
 * @param {string[][]} facts
 */
function show(event, nameId, facts) {
  const tooltip = byId("tooltip");
  const name = legend.names[nameId];
  const list = make("dl", "", ...facts.flatMap(([key, value]) => [make("dt", "", key), make("dd", "", value)]));
  tooltip.replaceChildren(make("strong", "", swatchOf(name), name.text), list);
  tooltip.hidden = false;
  tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8)}px`;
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
    const [low, high] = [plot.lows, plot.highs].map((values) => number(values[frame.columnAt(hit.from)]));
    const value = low === high ? low : `${low} to ${high}`;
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
