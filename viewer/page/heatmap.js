// Draws a heat map, as analysis/heat_map.h gives it, and says what lies where. It asks no server,
// so `report --html` has it too.

import { decode } from "./base64.js";
import { palette } from "./colors.js";
import { make } from "./dom.js";
import { duration, exactCount, instant, rangeText } from "./format.js";
import { drawSteps, fitted, stepFacts } from "./steps.js";

/** @import { Worker } from "./api.js" */
/** @import { Palette } from "./colors.js" */
/** @import { Steps } from "./steps.js" */
/** @import { Range } from "./view.js" */
/**
 * @typedef {{ns: number[], shares: string}} Cells The sum of each of PARTS, and in base64 a byte for
 *   each part of each column.
 * @typedef {Cells & Worker & {row: number, rank?: number, oddest_column: number}} HeatRow
 * @typedef {HeatRow & {first_row: number, rows: number, is_marked: boolean}} Line It shows one of its rows.
 *
 * @typedef {object} Heat
 * @property {number} from_ns
 * @property {number} to_ns The last column may be cut short.
 * @property {number} column_ns
 * @property {number} columns
 * @property {number} rows
 * @property {number} helpers
 * @property {"thread" | "process"} noun
 * @property {boolean} has_sampler
 * @property {Cells} all
 * @property {Line[]} lines
 * @property {HeatRow[]} standouts
 * @property {number} standout_count
 * @property {Steps[]} steps
 *
 * @typedef {{line: number, column: number}} Spot Line -1 is the sum of all, and the one after the last is the steps.
 * @typedef {{context: CanvasRenderingContext2D, colors: Palette, heat: Heat, x: (ns: number) => number,
 *   gutter: number, width: number}} HeatScene
 */

const PARTS = ["working", "runtime", "waiting", "pre-empted", "unknown"];
/** From the bottom of a stack. */
const STACKED = [0, 1, 3, 4, 2];
const FULL_SHARE = 250;

const SUM_HEIGHT = 34;
const STEPS_HEIGHT = 70;
const GAP = 6;
const THINNEST_LINE = 3;
const THICKEST_LINE = 64;
const STACKED_LINE = 9;
const LABEL_HEIGHT = 13;
const BAR_WIDTH = 36;

/** @type {WeakMap<Cells, Uint8Array>} */
const decoded = new WeakMap();

/** @param {Cells} cells */
function sharesOf(cells) {
  if (!decoded.has(cells)) decoded.set(cells, new Uint8Array(decode(cells.shares)));
  return /** @type {Uint8Array} */ (decoded.get(cells));
}

/**
 * @param {Cells} cells
 * @param {number} column
 */
function sharesAt(cells, column) {
  return sharesOf(cells).subarray(column * PARTS.length, (column + 1) * PARTS.length);
}

/**
 * One pixel for each cell. It is paler where less was recorded.
 * @param {Heat} heat
 * @param {string[]} partColors
 */
function mix({ columns, lines }, partColors) {
  const rgbs = partColors.map((color) => [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16)));
  const pixels = new ImageData(columns, lines.length);
  lines.map(sharesOf).forEach((shares, line) => {
    for (let column = 0; column < columns; column++) {
      let red = 0, green = 0, blue = 0, whole = 0;
      for (let part = 0; part < PARTS.length; part++) {
        const share = shares[column * PARTS.length + part];
        red += share * rgbs[part][0];
        green += share * rgbs[part][1];
        blue += share * rgbs[part][2];
        whole += share;
      }
      pixels.data.set([red / whole, green / whole, blue / whole, (255 * whole) / FULL_SHARE], 4 * (line * columns + column));
    }
  });
  const image = Object.assign(make("canvas", ""), { width: columns, height: lines.length });
  image.getContext("2d")?.putImageData(pixels, 0, 0);
  return image;
}

/** @param {ArrayLike<number>} parts */
const sumOf = (parts) => Array.from(parts).reduce((sum, part) => sum + part, 0);

/**
 * @param {Heat} heat
 * @param {number} column
 */
export function timesOf({ from_ns: from, to_ns: to, column_ns: step }, column) {
  return { from: from + column * step, to: Math.min(to, from + (column + 1) * step) };
}

/**
 * @param {Heat} heat
 * @param {number} rows
 */
export function countRows({ noun }, rows) {
  return `${exactCount(rows)} ${noun}${rows === 1 ? "" : noun === "process" ? "es" : "s"}`;
}

/** @param {number} height Of the canvas. */
export function linesThatFit(height) {
  return Math.max(8, Math.floor((height - SUM_HEIGHT - STEPS_HEIGHT - 3 * GAP) / THINNEST_LINE));
}

/** @param {Heat} heat */
export function keyOf({ all, has_sampler: sampled }) {
  const whole = sumOf(all.ns);
  return PARTS.flatMap((name, part) => {
    if (!whole || (!all.ns[part] && !["working", "waiting", sampled && "pre-empted"].includes(name))) return [];
    const item = make("span", "", make("span", `swatch heat-${name}`), `${name} `,
      make("span", "quiet", `${((100 * all.ns[part]) / whole).toFixed(1)}%`));
    item.dataset.key = name;
    return [item];
  });
}

export class HeatMap {
  canvas = make("canvas", "heat-canvas");
  /** @type {Heat | null} */
  heat = null;
  #range = { from: 0, to: 1 };
  #gutter = 0;
  #lineHeight = 1;
  #stepsHeight = STEPS_HEIGHT;
  /** @type {string[]} */
  #partColors = [];
  /** @type {{heat: Heat, colors: string, image: HTMLCanvasElement} | null} */
  #mixed = null;

  /** @param {number} line */
  #topOf(line) {
    if (line < 0) return GAP;
    const isSteps = line >= (this.heat?.lines.length ?? 0);
    return SUM_HEIGHT + (isSteps ? 3 : 2) * GAP + Math.round(line * this.#lineHeight);
  }

  /** @param {number} line */
  #heightOf(line) {
    if (line < 0) return SUM_HEIGHT;
    if (line >= (this.heat?.lines.length ?? 0)) return this.#stepsHeight;
    return Math.round((line + 1) * this.#lineHeight) - Math.round(line * this.#lineHeight);
  }

  /** @param {number} ns */
  #x = (ns) => this.#gutter +
    ((ns - this.#range.from) / (this.#range.to - this.#range.from)) * (this.canvas.clientWidth - this.#gutter);

  /** @param {Spot} spot */
  boxOf({ line, column }) {
    const { from, to } = this.heat ? timesOf(this.heat, column) : this.#range;
    return { left: this.#x(from), right: this.#x(to), top: this.#topOf(line), height: this.#heightOf(line) };
  }

  /**
   * The column of a spot among the labels is -1.
   * @param {{clientX: number, clientY: number}} pointer
   * @returns {Spot | null}
   */
  spotAt({ clientX, clientY }) {
    const { heat, canvas } = this;
    const box = canvas.getBoundingClientRect();
    const [x, y] = [clientX - box.left - this.#gutter, clientY - box.top];
    if (!heat) return null;
    const ns = this.#range.from + (x / (box.width - this.#gutter)) * (this.#range.to - this.#range.from);
    let line = -1;
    while (line < heat.lines.length && y >= this.#topOf(line + 1)) line++;
    if (y > this.#topOf(line) + this.#heightOf(line) || (x >= 0 && (ns < heat.from_ns || ns >= heat.to_ns))) return null;
    return { line, column: x < 0 ? -1 : Math.floor((ns - heat.from_ns) / heat.column_ns) };
  }

  /**
   * @param {Spot} spot
   * @returns {{title: string, facts: string[][]}}
   */
  describe({ line, column }) {
    const heat = /** @type {Heat} */ (this.heat);
    const times = column < 0 ? { from: heat.from_ns, to: heat.to_ns } : timesOf(heat, column);
    if (line >= heat.lines.length) return { title: "Step time", facts: stepFacts(heat.steps, times) };
    const row = heat.lines[line];
    const parts = column < 0 ? (row ?? heat.all).ns : [...sharesAt(row ?? heat.all, column)];
    const whole = sumOf(parts);
    /** @param {number} part */
    const amount = (part) => (column < 0 ? `${((100 * part) / whole).toFixed(1)}%, ${duration(part)}`
      : `${Math.round((100 * part) / whole)}%`);
    const facts = [["time", rangeText(times)], ...parts.flatMap((part, at) => (part ? [[PARTS[at], amount(part)]] : []))];
    if (!whole) facts.push(["recorded", "nothing"]);
    if (row) facts.push(["on", row.host]);
    if (row?.rows > 1) facts.push(["shown as", `${row.is_marked ? "one" : "the most unusual"} of this line's ${countRows(heat, row.rows)}`]);
    return { title: row?.label ?? `All ${countRows(heat, heat.rows)}`, facts };
  }

  /**
   * Each column is a stack of its parts.
   * @param {HeatScene} scene
   * @param {Cells} cells
   * @param {number} line
   */
  #drawStacks({ context, heat }, cells, line) {
    const [top, height] = [this.#topOf(line), this.#heightOf(line) - 1];
    const paths = PARTS.map(() => new Path2D());
    for (let column = 0; column < heat.columns; column++) {
      const { from, to } = timesOf(heat, column);
      const [left, right] = [Math.round(this.#x(from)), Math.round(this.#x(to))];
      const shares = sharesAt(cells, column);
      let y = top + height;
      for (const part of STACKED.filter((at) => shares[at])) {
        const rise = (height * shares[part]) / FULL_SHARE;
        paths[part].rect(left, (y -= rise), right - left, rise);
      }
    }
    paths.forEach((path, part) => {
      context.fillStyle = this.#partColors[part];
      context.fill(path);
    });
  }

  /**
   * Lines that are too thin for stacks get a mix of the colours.
   * @param {HeatScene} scene
   */
  #drawMixes({ context, heat }) {
    const colors = this.#partColors.join();
    if (this.#mixed?.heat !== heat || this.#mixed.colors !== colors) {
      this.#mixed = { heat, colors, image: mix(heat, this.#partColors) };
    }
    const { image } = this.#mixed;
    context.imageSmoothingEnabled = false;
    context.drawImage(image, 0, 0, (heat.to_ns - heat.from_ns) / heat.column_ns, image.height, this.#x(heat.from_ns),
      this.#topOf(0), this.#x(heat.to_ns) - this.#x(heat.from_ns), Math.round(image.height * this.#lineHeight));
  }

  /**
   * Beside the labels, each line's parts over all columns. That shows a small, steady difference.
   * @param {HeatScene} scene
   */
  #drawBars({ context, heat, gutter }) {
    [heat.all, ...heat.lines].forEach(({ ns }, at) => {
      const [top, room] = [this.#topOf(at - 1), this.#heightOf(at - 1)];
      const height = room < STACKED_LINE ? room : Math.min(10, room - 1);
      let left = gutter - BAR_WIDTH - GAP;
      for (const part of STACKED) {
        const width = (BAR_WIDTH * ns[part]) / sumOf(ns) || 0;
        context.fillStyle = this.#partColors[part];
        context.fillRect(left, top + Math.floor((room - height) / 2), width, height);
        left += width;
      }
    });
  }

  /**
   * Those that stand out come first, and others get the room that is left.
   * @param {HeatScene} scene
   */
  #drawLabels({ context, colors, heat, gutter }) {
    const right = gutter - BAR_WIDTH - 3 * GAP;
    const odd = heat.standouts.map(({ row }) => heat.lines.findIndex((line) => line.row === row)).filter((at) => at >= 0);
    const marked = heat.lines.flatMap((line, at) => (line.is_marked ? [at] : []));
    const distance = this.#lineHeight >= LABEL_HEIGHT ? LABEL_HEIGHT - 1 : 2 * LABEL_HEIGHT;
    /** @type {number[]} */
    const taken = [];
    for (const line of [-1, ...marked, ...odd, ...heat.lines.keys()]) {
      const [y, isOdd] = [this.#topOf(line) + this.#heightOf(line) / 2, [...marked, ...odd].includes(line)];
      if (taken.some((other) => Math.abs(other - y) < (isOdd ? LABEL_HEIGHT - 1 : distance))) continue;
      taken.push(y);
      context.font = `${isOdd || line < 0 ? "600 " : ""}12px system-ui, sans-serif`;
      context.fillStyle = odd.includes(line) ? colors.alarm : isOdd || line < 0 ? colors.text : colors.quiet;
      const label = heat.lines[line]?.label ?? `All ${countRows(heat, heat.rows)}`;
      context.fillText(fitted(context, label, right - 12), 12, y);
      if (isOdd) context.fill(new Path2D(`M${right + 2} ${y - 4}l8 4l-8 4z`));
    }
  }

  /**
   * @param {Heat | null} heat
   * @param {Range} range The times from the gutter to the right edge.
   * @param {number} gutter
   * @returns {HeatScene | null} For drawing more, in the area of the times.
   */
  draw(heat, range, gutter) {
    const { canvas } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    Object.assign(canvas, { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) });
    this.heat = heat?.lines.length ? heat : null;
    if (!heat || !this.heat) return null;

    const room = height - SUM_HEIGHT - 4 * GAP;
    this.#range = range;
    this.#gutter = gutter;
    this.#lineHeight = Math.max(1, Math.min(THICKEST_LINE, (room - STEPS_HEIGHT + GAP) / heat.lines.length));
    this.#stepsHeight = Math.min(2 * STEPS_HEIGHT, room - Math.round(heat.lines.length * this.#lineHeight));
    this.#partColors = PARTS.map((part) => getComputedStyle(canvas).getPropertyValue(`--heat-${part}`));

    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const scene = { context, colors: palette(), heat, x: this.#x, gutter, width };
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    this.#drawBars(scene);
    this.#drawLabels(scene);
    drawSteps(scene, this.#topOf(heat.lines.length), this.#stepsHeight);
    context.beginPath();
    context.rect(gutter, 0, width, height);
    context.clip();
    this.#drawStacks(scene, heat.all, -1);
    if (this.#lineHeight < STACKED_LINE) this.#drawMixes(scene);
    else heat.lines.forEach((cells, line) => this.#drawStacks(scene, cells, line));
    return scene;
  }
}

/**
 * A heat map that stands alone, with its key and its times.
 * @param {Heat} heat
 */
export function heatFigure(heat) {
  const map = new HeatMap();
  const range = { from: heat.from_ns, to: heat.to_ns };
  const odd = heat.standouts.map(({ label }) => label).join(", ");
  const usual = !heat.rows ? "No thread has any time here." : odd && `Most unlike the rest: ${odd}`;
  const readout = make("p", "heat-readout quiet", usual);
  const ticks = [0, 1, 2, 3, 4].map((quarter) =>
    make("span", "", instant(range.from + (quarter * (range.to - range.from)) / 4, (range.to - range.from) / 100)));
  const redraw = () => void map.draw(heat, range, parseFloat(getComputedStyle(map.canvas).getPropertyValue("--gutter")));
  Object.assign(map.canvas, { role: "img", ariaLabel: `${countRows(heat, heat.rows)} over time. ${usual}` });
  map.canvas.style.height =
    `${SUM_HEIGHT + STEPS_HEIGHT + 4 * GAP + Math.min(24 * heat.lines.length, 128 * THINNEST_LINE)}px`;
  map.canvas.addEventListener("pointermove", (event) => {
    const spot = map.spotAt(event);
    const { title, facts } = spot ? map.describe(spot) : { title: usual, facts: [] };
    readout.textContent = [title, ...facts.map((fact) => fact.join(" "))].join(" · ");
  });
  new ResizeObserver(redraw).observe(map.canvas);
  const figure = make("figure", "heat", make("div", "heat-key", ...keyOf(heat)), map.canvas,
    make("div", "heat-ticks quiet", ...ticks), readout);
  return Object.assign(figure, { redraw });
}
