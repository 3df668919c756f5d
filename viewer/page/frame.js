// One answer of the timeline route, decoded and ready to draw at any scale.

import { decode } from "./base64.js";
import { legend, matchingNames } from "./legend.js";
import { rgbOf } from "./colors.js";

/** @import { Timeline } from "./api.js" */
/**
 * @typedef {{first: number, count: number, name: number}} Run Columns that show one span.
 * @typedef {{names: Uint16Array, shades: Uint8Array, runs: Run[], specks: number[], line: number}} Cells
 * @typedef {{lows: Float64Array, highs: Float64Array, lasts: Float64Array, others: Uint8Array}} Plot
 */

// As in raster.h.
export const SHADE_FULL = 15;
const SHADE_EDGE = 0x80;
const PLOT_NAN = -1.7976931348623155e308;
const PLOT_OTHERS = ["NaN", "-Infinity", "Infinity"];

const SHORTEST_RUN = 3;
const FADED = 0.16;

/**
 * @param {Uint16Array} names
 * @param {Uint8Array} shades
 */
function findRuns(names, shades) {
  /** @type {Run[]} */
  const runs = [];
  for (let first = 0, end = 1; first < names.length; first = end++) {
    if (!shades[first]) continue;
    while (shades[end] && shades[end] < SHADE_EDGE && names[end] === names[first]) end++;
    if (end - first >= SHORTEST_RUN) runs.push({ first, count: end - first, name: names[first] });
  }
  return runs;
}

/**
 * What a column of a plot holds: its finite extremes, and the names of the values that are not finite.
 * @param {Plot} plot
 * @param {number} column
 */
export function valuesAt({ lows, highs, lasts, others }, column) {
  return {
    finite: [lows[column], highs[column], lasts[column]].filter((value) => Number.isFinite(value) && value !== PLOT_NAN),
    others: PLOT_OTHERS.filter((_, bit) => others[column] & (1 << bit)),
  };
}

export class Frame {
  /** @param {Timeline} answer */
  constructor(answer) {
    const { columns } = answer;
    this.answer = answer;
    /** @type {Map<number, Cells>} */
    this.cells = new Map();
    /** @type {Map<number, Plot>} */
    this.plots = new Map();
    /** One line of pixels for each band of cells. */
    this.image = document.createElement("canvas");
    /** @type {string | null} */
    this.paintedQuery = null;
    /** @type {boolean[]} */
    this.matches = [];
    /** No column shows a name that is searched for, so nothing is faded. */
    this.lacksMatch = false;

    for (const { band, data } of answer.bands) {
      const buffer = decode(data);
      if (legend.bands[band].kind === "plot") {
        const [lows, highs, lasts] = [0, 8, 16].map((at) => new Float64Array(buffer, at * columns, columns));
        this.plots.set(band, { lows, highs, lasts, others: new Uint8Array(buffer, 24 * columns, columns) });
      } else {
        const names = new Uint16Array(buffer, 0, columns);
        const shades = new Uint8Array(buffer, 2 * columns, columns);
        const specks = [];
        for (let at = 0; at < columns; at++) {
          if (shades[at] && !shades[at - 1] && !shades[at + 1]) specks.push(at);
        }
        this.cells.set(band, { names, shades, runs: findRuns(names, shades), specks, line: this.cells.size });
      }
    }
  }

  /** @param {number} column */
  timeOf(column) {
    return this.answer.origin_ns + column * this.answer.column_ns;
  }

  /** @param {number} ns */
  columnAt(ns) {
    return Math.floor((ns - this.answer.origin_ns) / this.answer.column_ns);
  }

  /**
   * Paints the image, with the names that do not hold `query` faded.
   * @param {string} query
   */
  paint(query) {
    if (query === this.paintedQuery) return;
    this.paintedQuery = query;
    this.matches = matchingNames(query);
    this.lacksMatch = query.trim() !== "" && ![...this.cells].some(([band, { names, shades }]) =>
      legend.bands[band].kind !== "cpu" && names.some((name, column) => shades[column] && this.matches[name]));
    if (this.lacksMatch) this.matches = matchingNames("");
    const sought = query.trim() && !this.lacksMatch ? 1 : 0;
    const { columns } = this.answer;
    const pixels = new ImageData(columns, this.cells.size || 1);
    /** @type {Uint8ClampedArray[]} */
    const colors = [];
    for (const { names, shades, line } of this.cells.values()) {
      for (let column = 0; column < columns; column++) {
        if (!shades[column]) continue;
        const name = names[column];
        const at = 4 * (line * columns + column);
        const strength = 0.35 + (0.65 * (shades[column] & SHADE_FULL)) / SHADE_FULL;
        pixels.data.set((colors[name] ??= rgbOf(legend.names[name])), at);
        pixels.data[at + 3] = 255 * (this.matches[name] ? Math.max(sought, strength) : strength * FADED);
      }
    }
    this.image.width = pixels.width;
    this.image.height = pixels.height;
    this.image.getContext("2d")?.putImageData(pixels, 0, 0);
  }
}
