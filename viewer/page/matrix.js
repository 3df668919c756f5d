// The communication matrix: its figures by rank or thread, and its picture.

import { decode } from "./base64.js";
import { palette } from "./colors.js";
import { surface } from "./dom.js";
import { count, size } from "./format.js";

/**
 * @typedef {{process: number, job: number, rank: number, pid: number, tid: number, host: string, title: string,
 *   name: string, row: number | null}} Thread `title` is that of its process.
 *
 * @typedef {object} Messages
 * @property {Thread[]} threads
 * @property {string} pairs Doubles in base64. For each pair of threads: the two, its messages, their bytes, their
 *   latency in all, and the latency and the start of the slowest.
 * @property {number} left_out Messages of the pairs beyond the server's limit.
 * @property {number} guesses
 * @property {number} flows
 * @property {number} collectives
 * @property {number} unmatched_sends
 * @property {number} unmatched_receives
 * @property {number} dropped
 *
 * @typedef {{key: string, label: string, tick: string}} Party A process or a thread.
 * @typedef {{from: number, to: number, count: number, bytes: number, latency: number,
 *   slowest: {latency: number, at: number, sender: Thread}}} Pair Of parties.
 * @typedef {{parties: Party[], pairs: Pair[], noun: string}} Matrix
 * @typedef {{from: number, to: number, size: number}} Square So many senders and receivers, from these on.
 * @typedef {"bytes" | "count"} Measure
 */

const PAIR_LENGTH = 7;
const MARGIN = { left: 84, top: 38, right: 68, bottom: 8 };
const SMALLEST_CELL = 4;
const LARGEST_CELL = 84;
const LONGEST_TICK = 9;
const PALEST = 0.14;
/** Figures that differ by more get a logarithmic scale. */
const LINEAR_RANGE = 100;

/**
 * @param {Thread} thread
 * @param {boolean} byThread
 * @param {boolean} namesDiffer The threads' names are short, and tell them apart.
 * @returns {Party}
 */
function partyOf({ job, rank, pid, tid, host, title, name }, byThread, namesDiffer) {
  const key = `${host}/${pid}${byThread ? `/${tid}` : ""}`;
  if (byThread && namesDiffer && rank < 0) return { key, label: name, tick: name };
  if (byThread) return { key, label: `${name} (${tid})${rank < 0 ? "" : `, ${title}`}`, tick: String(tid) };
  if (rank < 0) return { key, label: `${title} (${pid})`, tick: String(pid) };
  return { key, label: title, tick: job ? `${job.toString(16).padStart(8, "0").slice(0, 4)}:${rank}` : String(rank) };
}

/**
 * @param {Messages} messages
 * @param {boolean} byThread
 * @returns {Matrix}
 */
export function matrixOf({ threads, pairs: packed }, byThread) {
  /** @type {Party[]} */
  const parties = [];
  /** @type {Map<Thread, number>} */
  const places = new Map();
  const namesDiffer = threads.every(({ name }) => name.length <= LONGEST_TICK) &&
    new Set(threads.map(({ name }) => name)).size === threads.length;
  [...threads].sort((a, b) => a.job - b.job || a.rank - b.rank || a.process - b.process || a.tid - b.tid)
    .forEach((thread, at, sorted) => {
      if (byThread || thread.process !== sorted[at - 1]?.process) parties.push(partyOf(thread, byThread, namesDiffer));
      places.set(thread, parties.length - 1);
    });

  const figures = new Float64Array(decode(packed));
  /** @type {Map<number, Pair>} */
  const pairs = new Map();
  for (let at = 0; at < figures.length; at += PAIR_LENGTH) {
    const [sender, receiver, messages, bytes, latency, worst, worstAt] = figures.subarray(at, at + PAIR_LENGTH);
    const [from, to] = [places.get(threads[sender]) ?? 0, places.get(threads[receiver]) ?? 0];
    const slowest = { latency: worst, at: worstAt, sender: threads[sender] };
    const pair = pairs.get(from * parties.length + to) ?? { from, to, count: 0, bytes: 0, latency: 0, slowest };
    pair.count += messages;
    pair.bytes += bytes;
    pair.latency += latency;
    if (worst > pair.slowest.latency) pair.slowest = slowest;
    pairs.set(from * parties.length + to, pair);
  }
  const noun = byThread ? "thread" : threads.every(({ rank }) => rank >= 0) ? "rank" : "process";
  return { parties, pairs: [...pairs.values()], noun };
}

/**
 * @param {Square} square
 * @param {{from: number, to: number}} pair
 */
export function holds(square, { from, to }) {
  return from >= square.from && from < square.from + square.size && to >= square.to && to < square.to + square.size;
}

/** Where the cells of a square lie on a canvas. Where there is no room for all, a cell sums several parties. */
export class Grid {
  /**
   * @param {Square} square
   * @param {HTMLElement} canvas
   */
  constructor(square, { clientWidth, clientHeight }) {
    const [width, height] = [clientWidth - MARGIN.left - MARGIN.right, clientHeight - MARGIN.top - MARGIN.bottom];
    this.square = square;
    this.mostCells = Math.max(8, Math.floor(Math.min(width, height) / SMALLEST_CELL));
    this.group = Math.ceil(square.size / this.mostCells);
    this.cells = Math.ceil(square.size / this.group);
    this.high = Math.max(1, Math.min(LARGEST_CELL, Math.min(width, height) / this.cells));
    // Few cells are widened, to hold their figures.
    this.wide = Math.max(1, Math.min(width / this.cells, this.high * (this.high >= 14 ? 2.5 : 1), 1.5 * LARGEST_CELL));
  }

  /** @param {{from: number, to: number}} pair */
  placeOf({ from, to }) {
    return [from - this.square.from, to - this.square.to].map((offset) => Math.floor(offset / this.group));
  }

  /**
   * @param {number} row
   * @param {number} column
   * @returns {Square | undefined}
   */
  cellAt(row, column) {
    if (Math.min(row, column) < 0 || Math.max(row, column) >= this.cells) return undefined;
    return { from: this.square.from + row * this.group, to: this.square.to + column * this.group, size: this.group };
  }

  /** @param {MouseEvent} event */
  cellUnder({ offsetX, offsetY }) {
    return this.cellAt(Math.floor((offsetY - MARGIN.top) / this.high), Math.floor((offsetX - MARGIN.left) / this.wide));
  }

  /**
   * @param {number} row
   * @param {number} column
   * @returns {[number, number, number, number]}
   */
  boxOf(row, column, cells = 1) {
    const [left, right] = [column, column + cells].map((at) => Math.round(MARGIN.left + at * this.wide));
    const [top, bottom] = [row, row + cells].map((at) => Math.round(MARGIN.top + at * this.high));
    return [left, top, right - left, bottom - top];
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Grid} grid
 * @param {Matrix} matrix
 */
function drawAxes(context, grid, { parties, noun }) {
  const { square, group, cells, wide, high } = grid;
  const widest = context.measureText(parties[parties.length - 1].tick).width;
  /** @param {number} room In cells. */
  const every = (room) => 2 ** Math.max(0, Math.ceil(Math.log2(room)));
  const [left, top, width, height] = grid.boxOf(0, 0, cells);
  context.textAlign = "right";
  for (let at = 0; at < cells; at += every(16 / high)) {
    context.fillText(parties[square.from + at * group].tick, left - 6, top + (at + 0.5) * high, left - 30);
  }
  context.textAlign = "center";
  for (let at = 0; at < cells; at += every((widest + 12) / wide)) {
    context.fillText(parties[square.to + at * group].tick, left + (at + 0.5) * wide, top - 9);
  }
  context.fillText(`Receiving ${noun}`, left + width / 2, 10);
  context.save();
  context.rotate(-Math.PI / 2);
  context.fillText(`Sending ${noun}`, -top - height / 2, Math.max(14, left - widest - 22));
  context.restore();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Grid} grid
 * @param {string[]} labels For the top, the middle and the bottom.
 */
function drawScale(context, grid, labels) {
  const colors = palette();
  const [left, top, width, all] = grid.boxOf(0, 0, grid.cells);
  const height = Math.min(all, 140);
  context.fillStyle = colors.accent;
  for (let y = 0; y < height; y++) {
    context.globalAlpha = 1 - ((1 - PALEST) * y) / height;
    context.fillRect(left + width + 8, top + y, 6, 1);
  }
  Object.assign(context, { globalAlpha: 1, fillStyle: colors.quiet, textAlign: "left" });
  labels.forEach((label, at) => context.fillText(label, left + width + 17, top + 5 + (at * (height - 10)) / 2, MARGIN.right - 18));
}

/**
 * @param {Grid} grid
 * @param {Matrix} matrix
 * @param {Measure} measure
 * @param {Square | undefined} chosen
 */
export function drawMatrix(grid, matrix, measure, chosen) {
  const [{ context }, colors] = [surface("matrix"), palette()];
  const write = measure === "bytes" ? size : count;
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (const pair of matrix.pairs) {
    if (!holds(grid.square, pair)) continue;
    const [row, column] = grid.placeOf(pair);
    sums.set(row * grid.cells + column, (sums.get(row * grid.cells + column) ?? 0) + pair[measure]);
  }
  let [least, most] = [Infinity, 0];
  for (const sum of sums.values()) [least, most] = [Math.min(least, sum || Infinity), Math.max(most, sum)];
  const isLogarithmic = most > LINEAR_RANGE * least;
  /** @param {number} sum */
  const strengthOf = (sum) => (!sum ? 0 : isLogarithmic ? Math.log(sum / least) / Math.log(most / least) : sum / most);

  const gap = grid.high >= 10 ? 1 : 0;
  context.strokeStyle = colors.line;
  const [left, top, width, height] = grid.boxOf(0, 0, grid.cells);
  context.strokeRect(left - 0.5, top - 0.5, width + 1 - gap, height + 1 - gap);
  context.textAlign = "center";
  for (const [place, sum] of sums) {
    const [x, y, wide, high] = grid.boxOf(Math.floor(place / grid.cells), place % grid.cells);
    const alpha = PALEST + (1 - PALEST) * strengthOf(sum);
    Object.assign(context, { globalAlpha: alpha, fillStyle: colors.accent }).fillRect(x, y, wide - gap, high - gap);
    Object.assign(context, { globalAlpha: 1, fillStyle: alpha > 0.68 ? colors.page : colors.text });
    if (grid.wide >= 50 && grid.high >= 14) context.fillText(write(sum), x + wide / 2, y + high / 2);
  }
  context.fillStyle = colors.quiet;
  drawAxes(context, grid, matrix);
  const marks = isLogarithmic ? [most, Math.sqrt(most * least), least] : [most, most / 2, 0];
  if (most) drawScale(context, grid, marks.map((mark) => write(mark)));
  if (!chosen) return;
  const [row, column] = grid.placeOf(chosen);
  const [x, y, wide, high] = grid.boxOf(row, column);
  Object.assign(context, { strokeStyle: colors.text, lineWidth: 2 }).strokeRect(x - 1, y - 1, wide + 2 - gap, high + 2 - gap);
}
