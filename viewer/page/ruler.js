// The two strips above the tracks: the whole run, and the times in view.

import { ask } from "./api.js";
import { palette } from "./colors.js";
import { Derived } from "./derived.js";
import { byId, setText, surface } from "./dom.js";
import { duration, pastRound, tickLabel } from "./format.js";
import { legend, updateLegend } from "./legend.js";
import { summaryVersionOf, trace } from "./trace.js";
import { extent, scaleOf, view } from "./view.js";

/** @import { Range } from "./view.js" */
/** @import { Palette } from "./colors.js" */
/** @import { Surface } from "./dom.js" */

const TICK_DISTANCE = 120;
const LETTER_WIDTH = 6.5;
/** In seconds. Shorter and longer steps go by powers of ten. */
const CLOCK_STEPS = [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

const overview = new Derived(async (_, signal) => {
  const answer = await ask("timeline", { ...extent, width: 300, rows: "" }, signal);
  if (answer.legend_version > legend.version) await updateLegend();
  return answer;
}, { restMs: 1000 });

/**
 * An estimate, from the overview.
 * @param {Range} range
 */
export function eventsIn({ from, to }) {
  const { answer } = overview;
  const { events = 0, deleted_events: deleted = 0, first_ns: first = 0, end_ns: end = 1 } = trace.status ?? {};
  if (!answer || !overview.fits || to > answer.ready_ns) {
    return ((events - deleted) * (Math.min(to, extent.to) - Math.max(from, extent.from))) / Math.max(1, end - first);
  }
  const { origin_ns: origin, column_ns: step } = answer;
  return answer.events.reduce((sum, inColumn, column) => {
    const overlap = Math.min(to, origin + (column + 1) * step) - Math.max(from, origin + column * step);
    return sum + (inColumn * Math.max(0, overlap)) / step;
  }, 0);
}

/** @param {number} least */
function roundStep(least) {
  const onClock = least > 5e9 && CLOCK_STEPS.find((seconds) => seconds * 1e9 >= least);
  if (onClock) return onClock * 1e9;
  const unit = least > 5e9 ? 86400e9 : 1;
  const decade = unit * 10 ** Math.max(0, Math.floor(Math.log10(least / unit)));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
}

/** @param {number} width */
export function ticksOf(width) {
  const pixel = (view.to - view.from) / Math.max(width, 1);
  const label = tickLabel(view.to, roundStep(pixel * TICK_DISTANCE));
  const step = roundStep(pixel * Math.max(TICK_DISTANCE, LETTER_WIDTH * label.length + 16));
  const first = view.from + ((step - pastRound(view.from, step)) % step);
  const length = Math.max(0, Math.floor((view.to - first) / step) + 1);
  return { step, times: Array.from({ length }, (_, index) => first + index * step) };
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
  const x = scaleOf(view, canvas.width);
  /** @type {[Range | null, string][]} */
  const ranges = [[view.selection, colors.accent], [view.place, colors.alarm]];
  for (const [range, color] of ranges) {
    if (!range || range.to < view.from || range.from > view.to) continue;
    // A tint on everything would mark nothing, and change every colour.
    if (range.from < view.from && range.to > view.to) continue;
    highlight(canvas, color, Math.max(-2, x(range.from)), Math.min(canvas.width + 2, x(range.to)));
  }
}

export function renderRuler() {
  if (byId("ruler-strip").hidden) return;
  const colors = palette();
  const canvas = surface("ruler");
  const { context, width, height } = canvas;
  const x = scaleOf(view, width);
  const { step, times } = ticksOf(width);
  context.fillStyle = colors.quiet;
  for (const tick of times) {
    context.fillRect(Math.round(x(tick)), height - 8, 1, 8);
    const label = tickLabel(tick, step);
    if (x(tick) + 4 + context.measureText(label).width <= width) context.fillText(label, x(tick) + 4, height / 2);
  }
  drawSelection(canvas, colors);
  setText("extent", `${duration(view.to - view.from)} shown`);
}

export function renderOverview() {
  overview.want("whole", summaryVersionOf(extent));
  const [whole, colors] = [overview.answer, palette()];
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
  /** @type {[Range | null, string][]} */
  const ranges = [[view.whole ? null : view, colors.text], [view.selection, colors.accent]];
  for (const [range, color] of ranges) {
    if (range) highlight(canvas, color, x(range.from), Math.max(x(range.to), x(range.from) + 2));
  }
}
