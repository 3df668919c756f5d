// Arrows for messages, flows and tasks, as long as they can be told apart.

import { layout } from "./layout.js";

/** @import { Scene } from "./timeline.js" */
/** @typedef {{x0: number, y0: number, x1: number, y1: number}} Line */

const HEAD = 7;
const SAG = 7;
/** With more than this many, those that only pass through the view are left out. */
const FEW = 40;
const CROWD_PIXELS = 8;
const MOST_IN_CROWD = 6;

/**
 * @param {Scene} scene
 * @returns {Line[]}
 */
function linesOf({ frame, x, width }) {
  const { arrows } = frame.answer;
  const lines = arrows.flatMap((arrow) => {
    const [from, to] = [layout.homes.get(arrow.from_row), layout.homes.get(arrow.to_row)];
    if (!from || !to) return [];
    const inset = from === to ? 4 : 11;
    const [y0, y1] = [from, to].map((block) => block.top + block.height - inset);
    return [{ x0: x(arrow.from_ns), y0, x1: x(arrow.to_ns), y1 }];
  });
  return lines.filter(({ x0, x1 }) => arrows.length <= FEW || [x0, x1].some((at) => at >= 0 && at <= width));
}

/** @param {Line[]} lines */
function isCrowded(lines) {
  const places = new Set(lines.map(({ x1, y1 }) => `${Math.floor(x1 / CROWD_PIXELS)} ${y1}`));
  return lines.length > FEW && lines.length > MOST_IN_CROWD * places.size;
}

/**
 * Returns a hint about those that it did not draw.
 * @param {Scene} scene
 */
export function drawArrows(scene) {
  const { context, colors, frame } = scene;
  const lines = linesOf(scene);
  if (frame.answer.arrow_cover === "none" || isCrowded(lines)) return "Zoom in to see arrows";

  const [shafts, heads] = [new Path2D(), new Path2D()];
  for (const { x0, y0, x1, y1 } of lines) {
    // Within a thread it hangs below the spans, to keep off their labels.
    const [bendX, bendY] = [(x0 + x1) / 2, y0 === y1 ? y0 + 2 * SAG : (y0 + y1) / 2];
    const angle = Math.atan2(y1 - bendY, x1 - bendX);
    shafts.moveTo(x0, y0);
    shafts.quadraticCurveTo(bendX, bendY, x1, y1);
    heads.moveTo(x1, y1);
    for (const side of [-0.4, 0.4]) {
      heads.lineTo(x1 - HEAD * Math.cos(angle + side), y1 - HEAD * Math.sin(angle + side));
    }
  }
  context.fillStyle = context.strokeStyle = colors.text;
  context.globalAlpha = Math.max(0.12, Math.min(0.7, 20 / lines.length));
  context.stroke(shafts);
  context.fill(heads);
  context.globalAlpha = 1;
  return frame.answer.arrow_cover === "some" ? "Some long arrows are left out" : "";
}
