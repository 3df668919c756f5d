// Arrows for messages, flows and tasks, as long as they can be told apart.

import { pickedDetails } from "./details.js";
import { layout } from "./layout.js";
import { endOf } from "./pick.js";
import { requestRender, view } from "./view.js";

/** @import { Arrow } from "./api.js" */
/** @import { Scene } from "./timeline.js" */
/** @typedef {{arrow: Arrow, lit: boolean, x0: number, y0: number, x1: number, y1: number}} Line */

const HEAD = 7;
const SAG = 5;
const LEAD = 150;
/** With more than this many, even messages are left out if they only pass through the view. */
const FEW = 40;
const FAINT = 0.12;
const CROWD_PIXELS = 8;
const MOST_IN_CROWD = 6;
const REACH_PIXELS = 4;
/** A canvas draws nothing that reaches very far beyond it. */
const FAR_PIXELS = 1e5;

/** @type {Line[]} */
let drawn = [];
/** @type {Arrow | undefined} */
let hovered;

/**
 * The middle of the band on which one end of an arrow lies, or else of what hides that band.
 * @param {Scene} scene
 * @param {Arrow} arrow
 * @param {boolean} head
 */
function heightOf({ frame }, arrow, head) {
  const { row, ns, kind, name, isEnd } = endOf(arrow, head);
  const block = layout.homes.get(row);
  const bands = block?.bands.filter((band) => band.kind === kind) ?? [];
  const column = frame.columnAt(ns) + (isEnd ? -1 : 1);
  const filled = bands.filter(({ id }) => frame.cells.get(id)?.shades[column]);
  const named = filled.find(({ id }) => frame.cells.get(id)?.names[column] === name);
  const home = (head || isEnd ? named : filled.at(-1)) ?? bands[0] ?? block;
  return home && home.top + home.height / 2;
}

/**
 * @param {Line} line
 * @param {number} width
 */
function endsInView({ x0, x1 }, width) {
  return [x0, x1].some((at) => at >= 0 && at <= width);
}

/**
 * @param {Scene} scene
 * @param {Arrow[]} arrows
 * @param {boolean} lit
 * @returns {Line[]}
 */
function linesOf(scene, arrows, lit) {
  const { x, width } = scene;
  const lines = arrows.flatMap((arrow) => {
    const [y0, y1] = [heightOf(scene, arrow, false), heightOf(scene, arrow, true)];
    const [x0, x1] = [arrow.from_ns, arrow.to_ns].map((ns) => Math.max(-FAR_PIXELS, Math.min(FAR_PIXELS, x(ns))));
    return y0 === undefined || y1 === undefined ? [] : [{ arrow, lit, x0, y0, x1, y1 }];
  });
  return lines.filter((line) => lit || (arrows.length <= FEW && line.arrow.kind === "message") || endsInView(line, width));
}

/** @param {Line[]} lines */
function isCrowded(lines) {
  const places = new Set(lines.map(({ x1, y1 }) => `${Math.floor(x1 / CROWD_PIXELS)} ${y1}`));
  return lines.length > FEW && lines.length > MOST_IN_CROWD * places.size;
}

/** @param {Line[]} lines */
function pathsOf(lines) {
  const [shafts, heads] = [new Path2D(), new Path2D()];
  for (const { arrow, x0, y0, x1, y1 } of lines) {
    // Within a thread it hangs below the spans, the lower the longer it is, so that several part.
    const sag = arrow.from_row === arrow.to_row ? SAG * Math.log2(2 + Math.abs(x1 - x0)) : 0;
    const bendX = sag ? x1 - Math.max(-LEAD, Math.min(LEAD, (x1 - x0) / 2)) : (x0 + x1) / 2;
    const bendY = sag ? Math.max(y0, y1) + sag : (y0 + y1) / 2;
    const angle = Math.atan2(y1 - bendY, x1 - bendX);
    shafts.moveTo(x0, y0);
    shafts.quadraticCurveTo(bendX, bendY, x1, y1);
    heads.moveTo(x1, y1);
    for (const side of [-0.4, 0.4]) {
      heads.lineTo(x1 - HEAD * Math.cos(angle + side), y1 - HEAD * Math.sin(angle + side));
    }
    heads.closePath();
  }
  return { shafts, heads };
}

/**
 * A rim in the page's colour keeps them visible on spans of any colour.
 * @param {Scene} scene
 * @param {Line[]} lines
 * @param {{color: string, width: number, alpha: number}} pen
 */
function drawLines({ context, colors }, lines, { color, width, alpha }) {
  const { shafts, heads } = pathsOf(lines);
  context.save();
  Object.assign(context, { globalAlpha: alpha, strokeStyle: colors.page, lineWidth: width + 2 });
  if (lines.length <= FEW) [shafts, heads].forEach((path) => context.stroke(path));
  Object.assign(context, { strokeStyle: color, fillStyle: color, lineWidth: width });
  context.stroke(shafts);
  context.fill(heads);
  context.restore();
}

/**
 * Returns a hint about those that it did not draw. Those of the picked span are always drawn.
 * @param {Scene} scene
 */
export function drawArrows(scene) {
  const { arrows, arrow_cover: cover } = scene.frame.answer;
  const lit = linesOf(scene, pickedDetails()?.links.map(({ arrow }) => arrow) ?? [], true);
  const all = view.arrows ? linesOf(scene, arrows, false) : [];
  const tooMany = cover === "none" || isCrowded(all);
  const plain = tooMany ? [] : all;
  const alpha = Math.max(FAINT, Math.min(lit.length ? 0.25 : 0.8, 20 / plain.length));
  // Those that only pass through are nearly level, and would strike out the spans' names.
  drawLines(scene, plain.filter((line) => !endsInView(line, scene.width)), { color: scene.colors.text, width: 1, alpha: FAINT });
  drawLines(scene, plain.filter((line) => endsInView(line, scene.width)), { color: scene.colors.text, width: 1, alpha });
  drawLines(scene, lit, { color: scene.colors.accent, width: 2, alpha: 1 });
  drawLines(scene, plain.filter(({ arrow }) => arrow === hovered), { color: scene.colors.accent, width: 2, alpha: 1 });
  drawn = [...lit, ...plain];
  if (!view.arrows) return "Arrows are off: M shows them";
  return tooMany ? "Zoom in to see arrows" : cover === "some" ? "Some long arrows are left out" : "";
}

const probe = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
probe.lineWidth = 2 * REACH_PIXELS;

/** @param {Arrow | undefined} arrow */
export function hoverArrow(arrow) {
  if (arrow !== hovered) requestRender();
  hovered = arrow;
}

/**
 * The arrow under the pointer, and whether its head is the end that is further away. Where there
 * are many, only one that is lit is on top, so that the spans below can still be reached.
 * @param {MouseEvent} event
 */
export function arrowAt({ offsetX: x, offsetY }) {
  const y = offsetY + view.scroll;
  const line = drawn.find((line) => probe.isPointInStroke(pathsOf([line]).shafts, x, y));
  return line && { ...line, isOnTop: line.lit || drawn.length <= FEW,
    head: Math.hypot(line.x1 - x, line.y1 - y) > Math.hypot(line.x0 - x, line.y0 - y) };
}
