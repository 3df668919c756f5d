// The step time below a heat map, with the moments at which it changed.

import { duration, exactCount, instant, shortName } from "./format.js";

/** @import { Worker } from "./api.js" */
/** @import { HeatScene } from "./heatmap.js" */
/** @import { Range } from "./view.js" */
/**
 * As in the report; see docs/report.md.
 * @typedef {{shape: string, at_ns: number, until_ns: number | null, before_ns: number, after_ns: number,
 *   every_steps?: number}} Change
 * @typedef {{from_ns: number, count: number, step_ns: number}} Point
 * @typedef {{name: string, worker: Worker, to_ns: number, step_ns: number, times: Point[], changes: Change[]}} Steps
 */

const TEXT_HEIGHT = 15;

/** @param {Point} point */
const endOf = ({ from_ns: from, count, step_ns: step }) => from + count * step;

/**
 * Stalls have no moment to mark: their `at_ns` is only the oldest that the analysis has kept.
 * @param {Change} change
 */
const isStalls = ({ shape }) => shape === "stalls";

/** @param {Change} change */
export function changeText(change) {
  const { shape, before_ns: before, after_ns: after, every_steps: every } = change;
  if (isStalls(change)) return `stalls every ${exactCount(every ?? 0, "step")}`;
  return `${shape === "drift" ? "drifts: " : ""}${duration(before)} → ${duration(after)}`;
}

/**
 * A text without as much of its middle as it takes to fit.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
export function fitted(context, text, room) {
  let shown = text;
  for (let half = Math.min(text.length >> 1, 40); half > 0 && context.measureText(shown).width > room; half--) {
    shown = `${text.slice(0, half)}…${text.slice(-half)}`;
  }
  return shown;
}

/**
 * @param {Steps[]} jobs
 * @param {Range} range
 */
export function stepFacts(jobs, { from, to }) {
  const facts = jobs.flatMap(({ name, worker, times, changes }) => {
    const points = times.filter((point) => point.from_ns < to && endOf(point) > from);
    const count = points.reduce((sum, point) => sum + point.count, 0);
    const total = points.reduce((sum, point) => sum + point.count * point.step_ns, 0);
    if (!count) return [];
    return [["a step takes", duration(total / count)], ["mean of", exactCount(Math.round(count), "step")],
      ["marked by", `${name} on ${worker.label}`],
      ...changes.filter((change) => change.at_ns < endOf(points[points.length - 1]) &&
          (isStalls(change) ? change.until_ns ?? Infinity : change.at_ns) >= points[0].from_ns)
        .map((change) => [isStalls(change) ? "here it" : `at ${instant(change.at_ns, change.before_ns)}`, changeText(change)])];
  });
  return facts.length ? facts : [["steps", "none were found here"]];
}

/**
 * @param {HeatScene} scene
 * @param {number} top
 * @param {number} bottom
 */
function drawChanges({ context, colors, heat, x, gutter, width }, top, bottom) {
  let free = gutter;
  context.font = "600 11px system-ui, sans-serif";
  context.fillStyle = colors.alarm;
  const placed = heat.steps.flatMap(({ changes, to_ns: end }) => changes.map((change) =>
    ({ change, at: Math.round(isStalls(change) ? Math.min(width, x(change.until_ns ?? end)) : x(change.at_ns)) })));
  for (const { change, at } of placed.sort((a, b) => a.at - b.at)) {
    const text = changeText(change);
    const room = context.measureText(text).width + 8;
    const left = isStalls(change) || at + room > width ? Math.max(gutter, at - room) : at;
    if (at < gutter || x(change.at_ns) > width) continue;
    if (!isStalls(change)) {
      context.fillRect(at, top, 1, bottom - top);
      context.fill(new Path2D(`M${at + 0.5} ${top - 5}l4 6h-8z`));
    }
    if (left < free) continue;
    context.fillText(text, left + 6, top + TEXT_HEIGHT / 2 + 1);
    free = left + room;
  }
}

/**
 * @param {HeatScene} scene
 * @param {number} top
 * @param {number} height
 */
export function drawSteps(scene, top, height) {
  const { context, colors, heat: { steps }, x, gutter, width } = scene;
  const inView = steps.map(({ times }) => times.filter((point) => x(endOf(point)) > gutter && x(point.from_ns) < width));
  const most = Math.max(1, ...inView.map((points) => Math.max(...points.map((point) => point.step_ns))));
  const bottom = top + height;
  /** @param {number} ns */
  const y = (ns) => bottom - ((height - TEXT_HEIGHT - 2) * ns) / most;

  context.font = "600 12px system-ui, sans-serif";
  context.fillStyle = colors.text;
  context.fillText("Step time", 12, top + TEXT_HEIGHT / 2);
  context.font = "11px system-ui, sans-serif";
  context.fillStyle = colors.quiet;
  if (!inView.flat().length) {
    context.fillText("No repeating step was found here.", gutter, top + TEXT_HEIGHT / 2);
    return;
  }
  const names = [...new Set(steps.map(({ name }) => shortName(name)))].join(", ");
  context.fillText(fitted(context, names, gutter - 30), 12, top + 2.4 * TEXT_HEIGHT);
  context.textAlign = "right";
  context.fillText(duration(most), gutter - 6, y(most));
  context.fillText("0", gutter - 6, bottom - 4);
  context.textAlign = "left";

  const [line, area] = [new Path2D(), new Path2D()];
  for (const points of inView.filter(({ length }) => length)) {
    const corners = points.flatMap((point) =>
      [point.from_ns, endOf(point)].map((ns) => `${Math.max(gutter, Math.min(width, x(ns)))} ${y(point.step_ns)}`));
    line.addPath(new Path2D(`M${corners.join("L")}`));
    area.addPath(new Path2D(`M${corners.join("L")}V${bottom}H${Math.max(gutter, x(points[0].from_ns))}z`));
  }
  context.fillStyle = colors.line;
  for (const level of [most, 0]) context.fillRect(gutter, Math.round(y(level)), width, 1);
  context.fillStyle = context.strokeStyle = colors.accent;
  context.lineWidth = 1.5;
  context.stroke(line);
  context.globalAlpha = 0.14;
  context.fill(area);
  context.globalAlpha = 1;
  drawChanges(scene, top, bottom);
}
