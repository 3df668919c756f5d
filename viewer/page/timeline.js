// Draws the tracks. While the next frame is on its way, the last one is stretched to fit.

import { ask } from "./api.js";
import { drawArrows } from "./arrows.js";
import { LABEL_COLOR, colorOf, palette } from "./colors.js";
import { drawCpuStates } from "./cpu.js";
import { Derived } from "./derived.js";
import { pickedDetails } from "./details.js";
import { byId, setText, snapped, surface } from "./dom.js";
import { valueRange } from "./format.js";
import { Frame, valuesAt } from "./frame.js";
import { blocksBetween, layout } from "./layout.js";
import { legend, updateLegend } from "./legend.js";
import { labelsOf } from "./name_labels.js";
import { rangeOf } from "./pick.js";
import { placedRow } from "./place.js";
import { drawSelection, ticksOf } from "./ruler.js";
import { summaryVersionOf } from "./trace.js";
import { extent, scaleOf, view } from "./view.js";

/** @import { Palette } from "./colors.js" */
/** @import { Surface } from "./dom.js" */
/** @import { Cells, Plot } from "./frame.js" */
/** @import { PlacedBand } from "./layout.js" */
/** @typedef {Surface & {colors: Palette, frame: Frame, x: (ns: number) => number}} Scene */

const NARROWEST_LABEL = 24;
const LETTER_WIDTH = 6;
// The server's limits.
const MOST_ROWS = 256;
const MOST_PIXELS = 4096;

export const picture = new Derived(async (/** @type {Record<string, string | number>} */ query, signal) => {
  const answer = await ask("timeline", query, signal);
  if (answer.legend_version > legend.version) await updateLegend();
  return new Frame(answer);
});

let cxx = { names: 0, labels: labelsOf([]) };

/**
 * As much of a name as fits. Of a C++ name, that which tells it from the others.
 * @param {string} name
 * @param {number} room
 */
function labelFor(name, room) {
  const letters = room / LETTER_WIDTH;
  if (cxx.names !== legend.names.length) {
    const texts = legend.names.map(({ text }) => text).filter((text) => text.includes("::"));
    cxx = { names: legend.names.length, labels: labelsOf(texts) };
  }
  const { scope = "", head = name, tail = "", least = name } = cxx.labels.get(name) ?? {};
  return ([name, scope + head + tail, head + tail].find((text) => text.length <= letters) ?? least).slice(0, 2 * letters);
}

/**
 * @param {Scene} scene
 * @param {PlacedBand} band
 * @param {Cells} cells
 */
function drawCells({ context, width, colors, frame, x }, band, cells) {
  const first = Math.max(0, frame.columnAt(view.from));
  const end = Math.min(frame.answer.columns, frame.columnAt(view.to) + 1);
  const [left, right] = [x(frame.timeOf(first)), x(frame.timeOf(end))];
  if (end <= first) return;
  context.drawImage(frame.image, first, cells.line, end - first, 1,
    left, band.top, right - left, band.height - 1);
  // A lone column may be narrower than a pixel, and would then be left out.
  for (const column of cells.specks.filter((at) => at >= first && at < end)) {
    const pixel = Math.max(0, Math.min(Math.floor(x(frame.timeOf(column))), width - 1));
    context.drawImage(frame.image, column, cells.line, 1, 1, pixel, band.top, 1, band.height - 1);
  }
  if (band.kind === "mark") return;

  for (const run of cells.runs) {
    const from = Math.round(x(frame.timeOf(run.first)));
    const room = Math.min(width, x(frame.timeOf(run.first + run.count))) - Math.max(0, from);
    if (room < 4) continue;
    context.fillStyle = colors.page;
    context.fillRect(from, band.top, 1, band.height - 1);
    if (room < NARROWEST_LABEL || !frame.matches[run.name]) continue;
    context.save();
    context.beginPath();
    context.rect(Math.max(0, from), band.top, room - 3, band.height);
    context.clip();
    context.fillStyle = LABEL_COLOR;
    context.fillText(labelFor(legend.names[run.name].text, room), Math.max(0, from) + 4,
      band.top + band.height / 2);
    context.restore();
  }
}

/**
 * Hatches a box.
 * @param {CanvasRenderingContext2D} context
 * @param {string} color
 * @param {(path: Path2D) => void} outline
 */
function hatch(context, color, outline) {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
  const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.strokeStyle = color;
  pen.stroke(new Path2D("M-1 7L7 -1M-1 1L1 -1M5 7L7 5"));
  const path = new Path2D();
  outline(path);
  context.fillStyle = context.createPattern(tile, "repeat") ?? color;
  context.fill(path);
}

/**
 * @param {Scene} scene
 * @param {PlacedBand} band
 * @param {Cells} cells
 */
function drawGaps({ context, colors, frame, x }, band, { shades }) {
  const columnWidth = x(frame.timeOf(1)) - x(frame.timeOf(0));
  hatch(context, colors.alarm, (path) => shades.forEach((shade, column) => {
    if (shade) path.rect(x(frame.timeOf(column)), band.top, Math.max(2, columnWidth), band.height);
  }));
}

/**
 * @param {Scene} scene
 * @param {PlacedBand} band
 * @param {Plot} plot
 */
function drawPlot({ context, colors, frame, x }, band, plot) {
  const columns = Array.from(plot.lasts, (_, column) => valuesAt(plot, column));
  const values = columns.flatMap(({ finite }) => finite);
  const others = new Set(columns.flatMap((column) => column.others));
  if (!values.length && !others.size) return;
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const bottom = band.top + band.height;
  /** @param {number} value */
  const y = (value) => bottom - band.height * (high > low ? (value - low) / (high - low) : 0.5);

  // Boxes on whole pixels, since a path of this many pieces is slow to draw without a GPU.
  const edgeOf = (/** @type {number} */ column) => snapped(x(frame.timeOf(column)));
  const levels = columns.map(({ finite }) => finite.map((value) => Math.round(y(value))));
  context.fillStyle = colorOf(legend.names[band.detail]);
  for (let first = 0, end = 1; first < columns.length; first = end++) {
    const last = levels[first].at(-1);
    if (last === undefined) continue;
    while (levels[end]?.length && levels[end].every((level) => level === last)) end++;
    const [left, right] = [edgeOf(first), edgeOf(end)];
    const reached = [...levels[first], levels[first - 1]?.at(-1) ?? last];
    const top = Math.min(...reached);
    context.globalAlpha = 0.3;
    context.fillRect(left, last, right - left, bottom - last);
    context.globalAlpha = 1;
    context.fillRect(left, last, right - left, 1);
    context.fillRect(left, top, 1, Math.max(...reached) - top + 1);
  }
  const broken = new Path2D();
  columns.forEach(({ others }, column) => {
    if (others.length) broken.rect(edgeOf(column), band.top, Math.max(2, edgeOf(column + 1) - edgeOf(column)), band.height);
  });
  context.globalAlpha = 0.6;
  context.fillStyle = colors.alarm;
  context.fill(broken);

  const range = [...(values.length ? [valueRange(low, high)] : []), ...others].join(", ");
  context.globalAlpha = 0.8;
  context.fillStyle = colors.page;
  context.fillRect(2, band.top, context.measureText(range).width + 6, 13);
  context.globalAlpha = 1;
  context.fillStyle = colors.quiet;
  context.fillText(range, 5, band.top + 7);
}

/**
 * @param {Scene} scene
 * @param {PlacedBand[]} bands
 */
function outlinePicked({ context, colors, width, x }, bands) {
  const detail = pickedDetails()?.detail;
  const band = bands.find(({ id }) => id === detail?.band);
  if (!detail || !band) return;
  const { from, to } = rangeOf(detail);
  const [left, right] = [from, to].map((ns) => Math.max(-9, Math.min(width + 9, x(ns))));
  context.save();
  context.strokeStyle = colors.text;
  context.lineWidth = 2;
  context.strokeRect(left - 1, band.top - 1, right - left + 2, band.height + 1);
  context.restore();
}

/**
 * Asks for the rows in view, and for a few around them.
 * @param {Surface} canvas
 */
function wantPicture({ width, height }) {
  const blocks = blocksBetween(view.scroll - height / 4, view.scroll + 1.25 * height);
  const rows = [...new Set(blocks.map((block) => block.row))].filter((row) => row >= 0);
  picture.want({
    from: view.from, to: view.to, width: Math.max(16, Math.min(MOST_PIXELS, width)), rows: rows.slice(0, MOST_ROWS).join(),
  }, summaryVersionOf(view));
}

export function renderTimeline() {
  const [frame, colors] = [picture.answer, palette()];
  const canvas = surface("timeline");
  const { context, width, height } = canvas;
  wantPicture(canvas);
  const x = scaleOf(view, width);
  const blocks = blocksBetween(view.scroll, view.scroll + height);

  context.fillStyle = colors.raised;
  for (const tick of ticksOf(width).times) context.fillRect(Math.round(x(tick)), 0, 1, height);
  context.save();
  context.translate(0, -Math.round(view.scroll));
  context.imageSmoothingEnabled = false;
  for (const block of blocks) {
    context.fillStyle = colors.raised;
    if (block.kind === "host" || block.kind === "process") context.fillRect(0, block.top, width, block.height);
    else context.fillRect(0, block.top + block.height - 1, width, 1);
  }
  const placed = layout.homes.get(placedRow()?.id ?? -1);
  if (placed) {
    context.fillStyle = colors.alarm;
    for (const y of [placed.top, placed.top + placed.height - 2]) context.fillRect(0, y, width, 2);
  }
  const hints = [picture.error || (picture.slow ? "Loading…" : "")];
  if (frame) {
    const scene = { ...canvas, colors, frame, x };
    frame.paint(view.query);
    const bands = blocks.flatMap((block) => block.bands);
    for (const band of bands) {
      const [cells, plot] = [frame.cells.get(band.id), frame.plots.get(band.id)];
      if (plot) drawPlot(scene, band, plot);
      if (cells && band.kind !== "cpu") (band.kind === "gap" ? drawGaps : drawCells)(scene, band, cells);
    }
    drawCpuStates(scene, blocks);
    outlinePicked(scene, bands);
    hints.push(drawArrows(scene));
    if (frame.lacksMatch) hints.push("No match shows here: Enter goes to the next");
  }
  context.restore();

  const ready = frame?.answer.ready_ns ?? Infinity;
  if (ready < Math.min(view.to, extent.to)) {
    hatch(context, colors.line, (path) => path.rect(Math.max(0, x(ready)), 0, width, height));
  }
  drawSelection(canvas, colors);
  setText("hint", hints.filter(Boolean).join(" · "));
  byId("timeline").classList.toggle("stale", Boolean(picture.error) || picture.slow);
}
