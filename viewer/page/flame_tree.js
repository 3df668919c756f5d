// A flame graph's frames, and all that is worked out from them.

import { hash } from "./colors.js";
import { labelsOf } from "./name_labels.js";

/** @import { Label } from "./name_labels.js" */
/**
 * @typedef {object} Side A selection. A comparison has two, and the second is the baseline.
 * @property {number} selected_ns
 * @property {number} samples
 * @property {number} lost_samples
 * @property {number} dropped
 * @property {number} ranks
 * @property {number} threads Without those that have next to no time in the graph.
 * @property {number} running_ns
 * @property {number} preempted_ns
 * @property {number} blocked_ns
 *
 * @typedef {object} Flame The server's answer. A list of times has the total and the self time of each side.
 * @property {"samples" | "spans"} of
 * @property {Side[]} sides
 * @property {number[]} times
 * @property {{text: string, times: number[], line?: string, activity?: string, overhead_ns?: number}[]} names
 * @property {number[][]} frames The depth, the name and the times. Each comes before its children.
 * @property {number} frames_left_out The smallest. The times of the others, and of the names, count them all the same.
 * @property {number} [path_limit] If there were more paths than this.
 * @property {{rank: number, tid: number, name: string}[]} workers
 *
 * @typedef {{total: number, self: number, base: number, baseSelf: number}} Times After scaling.
 * @typedef {Times & {text: string, label: Label, activity: string, line: string, overhead: number}} FlameName
 * @typedef {Times & Placing} FlameFrame
 *
 * @typedef {object} Placing
 * @property {FlameName} name
 * @property {number} id Follows from its path alone.
 * @property {number} depth
 * @property {FlameFrame | null} parent
 * @property {FlameFrame[]} children
 * @property {number} left In the units of widthOf().
 * @property {number} end The place in the list of frames after its last descendant.
 */

const MOST_CALLER_LEVELS = 100;
const NEARLY_ALL = 0.95;
const LEAST_CHANGE = 0.01;

/**
 * In a comparison both sides count, so that what only one of them has is seen too.
 * @param {Times} times
 */
export function widthOf({ total, base }) {
  return total + base;
}

/**
 * @param {FlameFrame | null} parent
 * @param {FlameName} name
 * @param {Times} times
 */
function addFrame(parent, name, { total, self, base, baseSelf }) {
  const id = hash(`${parent?.id} ${name.text}`);
  /** @type {FlameFrame} */
  const frame = { total, self, base, baseSelf, name, id, depth: parent ? parent.depth + 1 : 0, parent, children: [], left: 0, end: 0 };
  parent?.children.push(frame);
  return frame;
}

/**
 * Places the frames, the widest first, and lists each before its children. It is a loop, since
 * stacks may be thousands deep.
 * @param {FlameFrame} root
 */
function arrange(root) {
  const frames = [];
  const waiting = [root];
  for (let frame; (frame = waiting.pop());) {
    let { left } = frame;
    frame.end = frames.push(frame);
    frame.children.sort((a, b) => widthOf(b) - widthOf(a));
    for (const child of frame.children) [child.left, left] = [left, left + widthOf(child)];
    for (let at = frame.children.length; at-- > 0;) waiting.push(frame.children[at]);
  }
  for (const { parent, end } of [...frames].reverse()) if (parent) parent.end = Math.max(parent.end, end);
  return frames;
}

/**
 * @param {Times} sum
 * @param {Times} times
 */
function addTotals(sum, { total, base }) {
  sum.total += total;
  sum.base += base;
}

const noTimes = () => ({ total: 0, self: 0, base: 0, baseSelf: 0 });

export class FlameTree {
  /**
   * @param {Flame} flame
   * @param {number[]} scales What each side's times are multiplied by.
   */
  constructor(flame, scales = [1, 1]) {
    /** @param {number[]} times */
    const scaled = ([total, self, base = 0, baseSelf = 0]) =>
      ({ total: total * scales[0], self: self * scales[0], base: base * scales[1], baseSelf: baseSelf * scales[1] });

    const labels = labelsOf([`all ${flame.of}`, ...flame.names.map(({ text }) => text)]);
    const named = (/** @type {string} */ text) => ({ text, label: /** @type {Label} */ (labels.get(text)) });

    this.flame = flame;
    this.compares = flame.sides.length > 1;
    /** @type {FlameName[]} */
    this.names = flame.names.map(({ text, times, line = "", activity, overhead_ns: ns = 0 }) => {
      const overhead = ns / (times[0] + (times[2] ?? 0));
      return { ...scaled(times), ...named(text), line, overhead, activity: activity ?? (overhead > NEARLY_ALL ? "waiting" : "working") };
    });
    const all = { ...scaled(flame.times), ...named(`all ${flame.of}`), line: "", overhead: 0, activity: "idle" };
    const path = [(this.root = addFrame(null, all, all))];
    for (const [depth, name, ...times] of flame.frames) path[depth] = addFrame(path[depth - 1], this.names[name], scaled(times));
    this.frames = arrange(this.root);
    /** The time that one sample of each side stands for. */
    this.periods = flame.sides.map(({ samples }, side) =>
      (flame.of === "samples" && samples ? (scales[side] * flame.times[2 * side]) / samples : 0));
  }

  /**
   * From -1 to 1. It is 0 where chance could have made the difference: up to twice the standard
   * deviation of that many samples.
   * @param {number} time
   * @param {number} base
   */
  change(time, base) {
    const noise = 2 * Math.sqrt(time * this.periods[0] + base * this.periods[1]);
    const share = (time - base) / Math.max(time, base);
    return Math.abs(time - base) > noise && Math.abs(share) >= LEAST_CHANGE ? share : 0;
  }

  /**
   * Sums the frames of each group, but none that lies within another of its group.
   * @template Group
   * @param {(frame: FlameFrame) => Group | null | undefined | false} groupOf
   */
  sumBy(groupOf) {
    /** @type {Map<Group, Times & {end: number, frames: FlameFrame[]}>} */
    const sums = new Map();
    this.frames.forEach((frame, at) => {
      const group = at > 0 && groupOf(frame);
      if (!group) return;
      const sum = sums.get(group) ?? { ...noTimes(), end: 0, frames: [] };
      if (at < sum.end) return;
      addTotals(sum, frame);
      sum.end = frame.end;
      sum.frames.push(frame);
      sums.set(group, sum);
    });
    return sums;
  }

  /** @param {FlameName} name */
  callersOf(name) {
    return this.sumBy((frame) => frame.name === name && frame.depth > 1 && frame.parent?.name);
  }

  /** @param {FlameName} name */
  calleesOf(name) {
    return this.sumBy((frame) => frame.parent?.name === name && frame.name);
  }

  /**
   * The frames of a graph that has the name at its root, and below each frame its callers. Self
   * time there is the time without a caller.
   * @param {FlameName} name
   */
  inverted(name) {
    const root = addFrame(null, name, { ...noTimes(), total: name.total, base: name.base });
    /** @type {Map<FlameFrame, Map<FlameName, FlameFrame>>} */
    const children = new Map();
    for (const frame of this.sumBy((frame) => frame.name === name).get(true)?.frames ?? []) {
      let [below, caller] = [root, frame.parent];
      for (; caller?.parent && below.depth < MOST_CALLER_LEVELS; caller = caller.parent) {
        const known = children.get(below) ?? new Map();
        children.set(below, known);
        below = known.get(caller.name) ?? addFrame(below, caller.name, noTimes());
        known.set(caller.name, below);
        addTotals(below, frame);
      }
      if (caller === this.root) Object.assign(below, { self: below.self + frame.total, baseSelf: below.baseSelf + frame.base });
    }
    return arrange(root);
  }
}
