// The strip below a thread's spans. Each column is a stack of the time that it ran, was pre-empted
// and was blocked, in the overview's colours.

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
 * @param {Scene} scene
 * @param {Block} block
 * @param {Path2D[]} paths By state.
 * @returns {[state: number, x: number, y: number][]} The places that have room for a label.
 */
function addStrip({ frame, width, x }, block, paths) {
  const bands = block.bands.filter(({ kind, id }) => kind === "cpu" && frame.cells.has(id));
  if (!bands.length) return [];
  const [top, height] = [bands[0].top, bands[0].height - 1];
  const shades = bands.map(({ id }) => frame.cells.get(id)?.shades ?? []);
  /** @param {number} column */
  const sharesAt = (column) => shades.map((all) => all[column] & SHADE_FULL);
  /** @type {ReturnType<typeof addStrip>} */
  const labels = [];
  for (let first = 0, end = 1; first < frame.answer.columns; first = end++) {
    const shares = sharesAt(first);
    while (end < frame.answer.columns && shades.every((all, at) => (all[end] & SHADE_FULL) === shares[at])) end++;
    const [left, right] = [first, end].map((column) => Math.max(0, Math.min(width, x(frame.timeOf(column)))));
    const whole = Math.max(SHADE_FULL, shares.reduce((sum, share) => sum + share));
    let y = top + height;
    shares.forEach((share, at) => {
      const [state, rise] = [bands[at].detail - 1, (height * share) / whole];
      if (share && left < right) paths[state].rect(left, (y -= rise), right - left, rise);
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
  const paths = STATES.map(() => new Path2D());
  const labels = blocks.flatMap((block) => addStrip(scene, block, paths));
  context.save();
  STATES.forEach(({ color }, state) => {
    context.fillStyle = getComputedStyle(context.canvas).getPropertyValue(color);
    context.fill(paths[state]);
  });
  context.font = "9px system-ui, sans-serif";
  for (const [state, x, y] of labels) {
    context.fillStyle = STATES[state].text === "blocked" ? colors.text : colors.page;
    context.fillText(STATES[state].text, x, y + 0.5);
  }
  context.restore();
}
