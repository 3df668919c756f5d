// What was measured during the picked span: its counters, its thread's states and its samples.

import { ask } from "./api.js";
import { Derived } from "./derived.js";
import { action, byId, make, syncList } from "./dom.js";
import { NO_PLACE } from "./flame_figure.js";
import { nameCell } from "./flame_list.js";
import { FlameTree } from "./flame_tree.js";
import { percent } from "./flame_words.js";
import { duration, exactCount } from "./format.js";
import { legend } from "./legend.js";
import { rangeOf } from "./pick.js";
import { factList } from "./tooltip.js";
import { versionOf } from "./trace.js";
import { changeView, goTo } from "./view.js";

/** @import { Detail } from "./api.js" */
/** @import { Flame } from "./flame_tree.js" */
/** @typedef {{counters: Record<string, string>, samples?: Flame}} Inside How far each PAPI counter rose. */

const MOST_FUNCTIONS = 5;

const inside = new Derived(async (/** @type {{band: number, from: number, end?: number}} */ { band, from, end }, signal) => {
  const { to } = rangeOf({ begin_ns: from, end_ns: end });
  const { counters, samples } = await ask("inside", { band, from, to: to + 1 }, signal);
  return { counters, tree: samples && new FlameTree(samples) };
}, { settleMs: 100, restMs: 2000, cancels: true });

/**
 * The trace has a span's line only in its name. Failing that, its samples tell where it ran.
 * @param {string} name
 * @param {FlameTree | undefined} tree
 */
function sourceFacts(name, tree) {
  const [, place] = / \(([^()]+:\d+)\)(?: \([^()]+\))?$/.exec(name) ?? [];
  if (place) return [["source", place]];
  const own = tree?.names.find(({ text, line }) => line && text === name);
  if (own) return [["source", `mostly at ${own.line}`]];
  const deepest = tree?.frames.findLast((frame) => frame.total > tree.root.total / 2 && frame.name.line)?.name;
  return deepest ? [["source", `mostly in ${deepest.label.head}${deepest.label.tail}, at ${deepest.line}`]] : [];
}

/** @param {FlameTree} tree */
function stateFacts({ flame: { sides: [side] } }) {
  const states = { running: side.running_ns, "pre-empted": side.preempted_ns, blocked: side.blocked_ns };
  const known = side.running_ns + side.preempted_ns + side.blocked_ns;
  return Object.entries({ ...states, "not known": known && side.selected_ns - known })
    .filter(([, ns]) => ns > 0).map(([state, ns]) => [state, duration(ns)]);
}

/**
 * @param {Detail} detail
 * @param {FlameTree} tree
 */
function sampleItems(detail, tree) {
  const { samples } = tree.flame.sides[0];
  if (!samples) return [make("p", "quiet", "No sample fell inside it.")];
  const show = (name = "") => {
    const { from, to } = rangeOf(detail);
    goTo("flame", { ...NO_PLACE, "flame.name": name, "flame.of": "samples", "flame.versus": "",
      "flame.who": `thread ${legend.rows[legend.bands[detail.band].row].tid}` });
    changeView({ selection: { from, to: to + 1 }, query: "" });
  };
  const hottest = tree.names.filter(({ self }) => self).sort((a, b) => b.self - a.self).slice(0, MOST_FUNCTIONS);
  const rows = hottest.map((name) =>
    make("tr", "", nameCell(tree, name, name, () => show(name.text)), make("td", "", percent(name.self, tree.root.total))));
  return [make("p", "", `${exactCount(samples, "sample")} inside. `, action("link", () => show(), "Show the flame graph")),
    make("table", "", make("tbody", "", ...rows))];
}

/** @type {unknown[]} */
let listed = [];

/** @param {Detail} detail */
export function renderInside(detail) {
  const isSpan = ["span", "state"].includes(legend.bands[detail.band].kind);
  if (isSpan) inside.want({ band: detail.band, from: detail.begin_ns, end: detail.end_ns }, versionOf(rangeOf(detail)));
  const answer = isSpan && inside.fits ? inside.answer : null;
  const state = !isSpan ? "" : inside.error || (inside.slow && !answer ? "Reading its samples…" : "");
  if ([detail, answer, state].every((part, at) => part === listed[at])) return;

  listed = [detail, answer, state];
  const { counters = {}, tree } = answer ?? {};
  const rises = Object.entries(counters).map(([name, rise]) => [name, /^-?\d+$/.test(rise) ? BigInt(rise).toLocaleString("en") : rise]);
  syncList(byId("inside"),
    [factList([...sourceFacts(legend.names[detail.name].text, tree), ...rises, ...(tree ? stateFacts(tree) : [])])]);
  syncList(byId("inside-samples"), [...(tree ? sampleItems(detail, tree) : []), ...(state ? [make("p", "quiet", state)] : [])]);
}
