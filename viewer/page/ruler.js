// The two strips above the tracks: the whole run, and the times in view.

import { surface } from "./dom.js";
import { duration, instant } from "./format.js";
import { extent, scaleOf, view } from "./view.js";

/** @import { Timeline } from "./api.js" */
/** @import { Palette } from "./colors.js" */
/** @import { Surface } from "./dom.js" */

const TICK_DISTANCE = 120;
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200].map((s) => s * 1e9);

/** @param {number} width */
export function ticksOf(width) {
  const least = Math.max(1, ((view.to - view.from) * TICK_DISTANCE) / Math.max(width, 1));
  const decade = 10 ** Math.floor(Math.log10(least));
  const steps = least > 10e9 ? CLOCK_STEPS : [1, 2, 5, 10].map((factor) => factor * decade);
  const step = steps.find((size) => size >= least) ?? Math.ceil(least / 86400e9) * 86400e9;
  const first = Math.ceil(view.from / step);
  const length = Math.floor(view.to / step) - first + 1;
  return { step, times: Array.from({ length }, (_, index) => (first + index) * step) };
}

/**
 * @param {Surface} canvas
 * @param {string} color
 * @param {number} left
 * @param {number} right
 */
function highlight({ context, height }, color, left, right) {
  context.fillStyle = color;
  context.globalAlpha = 0.12;
  context.fillRect(left, 0, right - left, height);
  context.globalAlpha = 1;
  for (const edge of [left, right - 1]) context.fillRect(Math.round(edge), 0, 1, height);
}

/**
 * @param {Surface} canvas
 * @param {Palette} colors
 */
export function drawSelection(canvas, colors) {
  if (!view.selection) return;
  const x = scaleOf(view, canvas.width);
  highlight(canvas, colors.accent, Math.max(-2, x(view.selection.from)),
    Math.min(canvas.width + 2, x(view.selection.to)));
}

/** @param {Palette} colors */
export function drawRuler(colors) {
  const canvas = surface("ruler");
  const { context, width, height } = canvas;
  const x = scaleOf(view, width);
  const { step, times } = ticksOf(width);
  context.fillStyle = colors.quiet;
  for (const tick of times) {
    context.fillRect(Math.round(x(tick)), height - 8, 1, 8);
    context.fillText(instant(tick, step), x(tick) + 4, height / 2);
  }
  drawSelection(canvas, colors);
}

export function describeExtent() {
  const shown = `${duration(view.to - view.from)} shown`;
  const { selection } = view;
  return selection ? `${shown}, ${duration(selection.to - selection.from)} selected` : shown;
}

/**
 * @param {Timeline | null} whole
 * @param {Palette} colors
 */
export function drawOverview(whole, colors) {
  const canvas = surface("overview");
  const { context, width, height } = canvas;
  const x = scaleOf(extent, width);
  if (whole) {
    const most = Math.max(1, ...whole.events);
    const area = new Path2D();
    area.moveTo(x(whole.origin_ns), height);
    whole.events.forEach((events, column) => {
      const y = height - ((height - 4) * events) / most;
      for (const edge of [column, column + 1]) area.lineTo(x(whole.origin_ns + edge * whole.column_ns), y);
    });
    area.lineTo(x(whole.origin_ns + whole.columns * whole.column_ns), height);
    context.fillStyle = colors.quiet;
    context.globalAlpha = 0.4;
    context.fill(area);
  }
  highlight(canvas, colors.accent, x(view.from), Math.max(x(view.to), x(view.from) + 2));
}
