// How a flame graph's times are written and coloured.

import { colorOf } from "./colors.js";
import { duration, exactDuration } from "./format.js";

/** @import { FlameName, FlameTree, Times } from "./flame_tree.js" */

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  const value = whole ? (100 * part) / whole : 0;
  return value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`;
}

/** @param {number} ns */
export function signed(ns) {
  return Math.round(ns) ? (ns < 0 ? "−" : "+") + duration(Math.round(Math.abs(ns))) : "0";
}

/**
 * @param {number} time
 * @param {number} base
 */
export function changeText(time, base) {
  if (!time || !base) return time ? "only here" : base ? "only in the baseline" : "none";
  return time >= 2 * base ? `${(time / base).toFixed(1)}×` : `${time < base ? "−" : "+"}${percent(Math.abs(time - base), base)}`;
}

/**
 * Red for more than the baseline, and blue for less.
 * @param {number} change From -1 to 1.
 */
export function changeColor(change) {
  const strength = change ? 0.2 + 0.8 * Math.min(1, 1.5 * Math.abs(change)) : 0;
  return `oklch(${0.87 - 0.15 * strength} ${0.15 * strength} ${change > 0 ? 27 : 250})`;
}

/**
 * @param {FlameTree} tree
 * @param {FlameName} name
 * @param {Times} times
 */
export function fillOf(tree, name, { total, base }) {
  return tree.compares ? changeColor(tree.change(total, base)) : colorOf(name);
}

/**
 * @param {FlameTree} tree
 * @param {Times} times
 * @param {boolean} withSelf
 */
export function timeFacts(tree, { total, self, base, baseSelf }, withSelf = true) {
  /** @type {[string, number, number][]} */
  const rows = [["total", total, base], ["self", self, baseSelf]];
  return rows.slice(0, withSelf ? 2 : 1).flatMap(([key, time, other]) => {
    const write = tree.flame.of === "spans" && !tree.compares ? exactDuration : duration;
    if (!tree.compares) return [[key, `${write(time)} (${percent(time, tree.root.total)})`]];
    const doubt = time !== other && tree.flame.of === "samples" && !tree.change(time, other) ? ", which may be chance" : "";
    const change = time === other ? "the same" : `${signed(time - other)} (${changeText(time, other)})${doubt}`;
    return [[key, `${duration(Math.round(time))} against ${duration(Math.round(other))}: ${change}`]];
  });
}
