// Draws the rows of a flame graph that are in view, and finds the frame at a place.

import { LABEL_COLOR, palette } from "./colors.js";
import { surface } from "./dom.js";
import { widthOf } from "./flame_tree.js";
import { changeText, fillOf, percent } from "./flame_words.js";

/** @import { Label } from "./name_labels.js" */
/** @import { FlameFrame, FlameName, FlameTree } from "./flame_tree.js" */

/**
 * @typedef {object} Scene
 * @property {FlameTree} tree
 * @property {FlameFrame[]} frames Each before its children.
 * @property {FlameFrame} zoomed It fills the width.
 * @property {FlameFrame} [cursor]
 * @property {FlameName} [chosen]
 * @property {Set<FlameName>} [matches] Of the search.
 */

export const ROW_HEIGHT = 20;
const LEAST_WIDTH = 0.4;
const LEAST_LABELLED = 26;
const PADDING = 4;
const LONGEST_CUT_LABEL = 300;

/**
 * The frames that can be seen, with their places across `width`. Below each, `shown` is the width of
 * its children that can be seen, and `gap` that of the others.
 * @param {Scene} scene
 * @param {number} width
 */
export function boxesOf({ frames, zoomed }, width) {
  const scale = width / (widthOf(zoomed) || 1);
  const boxes = [];
  for (let frame = zoomed.parent; frame; frame = frame.parent) boxes.push({ frame, x: 0, size: width, shown: 0, gap: 0 });
  for (let at = frames.indexOf(zoomed); at < zoomed.end;) {
    const frame = frames[at];
    const size = widthOf(frame) * scale;
    if (size < LEAST_WIDTH) {
      at = frame.end;
      continue;
    }
    const shown = frame.children.map((child) => widthOf(child) * scale).reduce((sum, one) => sum + (one < LEAST_WIDTH ? 0 : one), 0);
    boxes.push({ frame, x: (frame.left - zoomed.left) * scale, size, shown, gap: size - shown - (frame.self + frame.baseSelf) * scale });
    at++;
  }
  return boxes;
}

/** @typedef {ReturnType<typeof boxesOf>} Boxes */

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Label} label
 * @param {number} room
 */
function fit(context, { scope, head, tail, least }, room) {
  const fits = (/** @type {string} */ text) => context.measureText(text).width <= room;
  /** @type {(start: string, end: string, fewest: number) => string} */
  const cut = (start, end, fewest) => {
    const letters = [...start].slice(0, LONGEST_CUT_LABEL);
    const text = (/** @type {number} */ count) => `${letters.slice(0, count).join("")}…${end}`;
    let count = Math.floor((letters.length * room) / context.measureText(text(Infinity)).width);
    while (count >= fewest && !fits(text(count))) count--;
    return count >= fewest ? text(count) : "";
  };
  return [scope + head + tail, head + tail].find(fits) ?? (cut(head, tail, 6) || (fits(least) ? least : cut(least, "", 2)));
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {FlameTree} tree
 * @param {Boxes[number]} box
 * @param {number} middle
 */
function drawLabel(context, tree, { frame, x, size }, middle) {
  const [{ label }, room] = [frame.name, size - 2 * PADDING];
  const figure = !tree.compares ? percent(frame.total, tree.root.total)
    : tree.change(frame.total, frame.base) ? changeText(frame.total, frame.base) : "";
  const figureRoom = context.measureText(figure).width + 3 * PADDING;
  const hasFigure = context.measureText(label.head + label.tail).width + figureRoom <= room;
  context.fillText(fit(context, label, hasFigure ? room - figureRoom : room), x + PADDING, middle);
  context.globalAlpha *= 0.75;
  if (hasFigure) context.fillText(figure, x + size + 2 * PADDING - figureRoom, middle);
}

/**
 * @param {string} id Of the canvas.
 * @param {Scene} scene
 * @param {Boxes} boxes
 * @param {number} scroll
 */
export function drawFlame(id, { tree, zoomed, cursor, chosen, matches }, boxes, scroll) {
  const { context, height } = surface(id);
  const colors = palette();
  const inView = boxes.map((box) => ({ ...box, y: box.frame.depth * ROW_HEIGHT - scroll }))
    .filter(({ y }) => y > -2 * ROW_HEIGHT && y < height);
  context.font = "12px system-ui, sans-serif";
  for (const box of inView) {
    const { frame, x, y, size, shown, gap } = box;
    const isFaded = matches?.size ? !matches.has(frame.name) : frame.depth < zoomed.depth;
    context.globalAlpha = isFaded ? 0.25 : 1;
    context.fillStyle = fillOf(tree, frame.name, frame);
    context.beginPath();
    context.roundRect(x, y, size > 2 ? size - 1 : size, ROW_HEIGHT - 1, 2);
    context.fill();
    context.globalAlpha = 1;
    context.fillStyle = isFaded ? colors.text : LABEL_COLOR;
    if (size >= LEAST_LABELLED) drawLabel(context, tree, box, y + ROW_HEIGHT / 2);

    context.fillStyle = colors.quiet;
    context.globalAlpha = 0.5;
    for (let at = 0; at + 1 < gap; at += 3) context.fillRect(x + shown + at, y + ROW_HEIGHT, 1, ROW_HEIGHT - 1);
  }
  context.globalAlpha = 1;
  context.strokeStyle = colors.text;
  for (const { frame, x, y, size } of inView.filter(({ frame }) => frame === cursor || frame.name === chosen)) {
    const line = (context.lineWidth = frame === cursor ? 2 : 1);
    context.strokeRect(x + line / 2, y + line / 2, Math.max(size - 1 - line, 1), ROW_HEIGHT - 1 - line);
  }
}
