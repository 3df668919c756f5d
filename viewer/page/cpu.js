// The strip below a thread's spans. Each column is a stack of the time that it ran, was pre-empted
// and was blocked, in the overview's colours.

import { snapped } from "./dom.js";
import { SHADE_FULL } from "./frame.js";

/** @import { Block } from "./layout.js" */
/** @import { Scene } from "./timeline.js" */

/** By a band's `detail`, less one. */
const STATES = [
  { text: "running", color: "--heat-working" },
  { text: "pre-empted", color: "--heat-pre-empted" },
  { text: "blocked", color: "--heat-waiting" },
];
const NARROWEST_LABEL = 64;

/**
 * The colour of a name in the legend, if it is one of these.
 * @param {string} name
 */
export function cpuColorOf(name) {
  const state = STATES.find(({ text }) => name === `CPU: ${text}`);
  return state && `var(${state.color})`;
}

/**
 * It fills boxes on whole pixels, since a path of this many pieces is slow to draw without a GPU.
 * @param {Scene} scene
 * @param {Block} block
 * @param {string[]} colors By state.
 * @returns {[state: number, x: number, y: number][]} The places that have room for a label.
 */
function drawStrip({ context, frame, width, x }, block, colors) {
  const bands = block.bands.filter(({ kind, id }) => kind === "cpu" && frame.cells.has(id));
  if (!bands.length) return [];
  const [top, height] = [bands[0].top, bands[0].height - 1];
  const shades = bands.map(({ id }) => frame.cells.get(id)?.shades ?? []);
  /** @param {number} column */
  const edgeOf = (column) => snapped(x(frame.timeOf(column)));
  /** @type {ReturnType<typeof drawStrip>} */
  const labels = [];
  for (let first = 0, end = 1; first < frame.answer.columns; first = end++) {
    // A column that gets no pixel of its own shares the next one's.
    while (end < frame.answer.columns && edgeOf(end) === edgeOf(first)) end++;
    const shares = shades.map((all) => {
      let sum = 0;
      for (let column = first; column < end; column++) sum += all[column] & SHADE_FULL;
      return sum / (end - first);
    });
    while (end < frame.answer.columns && shades.every((all, at) => (all[end] & SHADE_FULL) === shares[at])) end++;
    const [left, right] = [first, end].map((column) => Math.max(0, Math.min(width, edgeOf(column))));
    const whole = Math.max(SHADE_FULL, shares.reduce((sum, share) => sum + share));
    let y = top + height;
    shares.forEach((share, at) => {
      const [state, rise] = [bands[at].detail - 1, (height * share) / whole];
      if (!share || left >= right) return;
      context.fillStyle = colors[state];
      context.fillRect(left, (y -= rise), right - left, rise);
      if (share === whole && right - left >= NARROWEST_LABEL) labels.push([state, left + 4, top + height / 2]);
    });
  }
  return labels;
}

/**
 * @param {Scene} scene
 * @param {Block[]} blocks
 */
export function drawCpuStates(scene, blocks) {
  const { context, colors } = scene;
  const stateColors = STATES.map(({ color }) => getComputedStyle(context.canvas).getPropertyValue(color));
  context.save();
  const labels = blocks.flatMap((block) => drawStrip(scene, block, stateColors));
  context.font = "9px system-ui, sans-serif";
  for (const [state, x, y] of labels) {
    context.fillStyle = STATES[state].text === "blocked" ? colors.text : colors.page;
    context.fillText(STATES[state].text, x, y + 0.5);
  }
  context.restore();
}
