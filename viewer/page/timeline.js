// Draws the tracks. While the next frame is on its way, the last one is stretched to fit.

import { drawArrows } from "./arrows.js";
import { legend } from "./legend.js";
import { LABEL_COLOR, colorOf } from "./colors.js";
import { byId, surface } from "./dom.js";
import { number } from "./format.js";
import { blocksBetween } from "./layout.js";
import { drawSelection, ticksOf } from "./ruler.js";
import { extent, scaleOf, view } from "./view.js";

/** @import { Palette } from "./colors.js" */
/** @import { Surface } from "./dom.js" */
/** @import { Cells, Frame, Plot } from "./frame.js" */
/** @import { PlacedBand } from "./layout.js" */
/** @typedef {Surface & {colors: Palette, frame: Frame, x: (ns: number) => number}} Scene */

const NARROWEST_LABEL = 24;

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
    context.fillText(legend.names[run.name].text.slice(0, room / 3), Math.max(0, from) + 4,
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
function drawPlot({ context, colors, frame, x }, band, { lows, highs, lasts }) {
  const known = [...lasts.keys()].filter((column) => !Number.isNaN(lasts[column]));
  if (!known.length) return;
  const low = Math.min(...known.map((column) => lows[column]));
  const high = Math.max(...known.map((column) => highs[column]));
  const bottom = band.top + band.height;
  /** @param {number} value */
  const y = (value) => bottom - band.height * (high > low ? (value - low) / (high - low) : 0.5);

  const line = new Path2D();
  for (const column of known) {
    const left = x(frame.timeOf(column));
    for (const values of [lows, highs, lasts]) line.lineTo(left, y(values[column]));
    line.lineTo(x(frame.timeOf(column + 1)), y(lasts[column]));
  }
  const area = new Path2D(line);
  area.lineTo(x(frame.timeOf(known[known.length - 1] + 1)), bottom);
  area.lineTo(x(frame.timeOf(known[0])), bottom);
  context.fillStyle = context.strokeStyle = colorOf(legend.names[band.detail]);
  context.stroke(line);
  context.globalAlpha = 0.3;
  context.fill(area);

  const range = high > low ? `${number(low)} to ${number(high)}` : number(low);
  context.globalAlpha = 0.8;
  context.fillStyle = colors.page;
  context.fillRect(2, band.top, context.measureText(range).width + 6, 13);
  context.globalAlpha = 1;
  context.fillStyle = colors.quiet;
  context.fillText(range, 5, band.top + 7);
}

/**
 * @param {Frame | null} frame
 * @param {Palette} colors
 */
export function drawTimeline(frame, colors) {
  const canvas = surface("timeline");
  const { context, width, height } = canvas;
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
  let hint = "";
  if (frame) {
    const scene = { ...canvas, colors, frame, x };
    frame.paint(view.query);
    for (const band of blocks.flatMap((block) => block.bands)) {
      const [cells, plot] = [frame.cells.get(band.id), frame.plots.get(band.id)];
      if (plot) drawPlot(scene, band, plot);
      if (cells) (band.kind === "gap" ? drawGaps : drawCells)(scene, band, cells);
    }
    if (view.arrows) hint = drawArrows(scene);
  }
  context.restore();

  const ready = frame?.answer.ready_ns ?? Infinity;
  if (ready < Math.min(view.to, extent.to)) {
    hatch(context, colors.line, (path) => path.rect(Math.max(0, x(ready)), 0, width, height));
  }
  drawSelection(canvas, colors);
  byId("hint").textContent = hint;
}
