// What stands beside a flame graph: its caption, and the hottest names, or one name with its callers and callees.

import { colorOf } from "./colors.js";
import { action, make } from "./dom.js";
import { widthOf } from "./flame_tree.js";
import { changeColor, fillOf, percent, signed, timeFacts } from "./flame_words.js";
import { duration, exactCount, exactDuration } from "./format.js";
import { factList } from "./tooltip.js";

/** @import { FlameName, FlameTree, Times } from "./flame_tree.js" */
/** @typedef {(name: FlameName) => void} Choose */

const MOST_ROWS = 100;

/** @param {string} color */
function swatch(color) {
  const made = make("span", "swatch");
  made.style.background = color;
  return made;
}

/**
 * @param {FlameTree} tree
 * @param {FlameName} name
 * @param {Times} times
 */
export function flameSwatch(tree, name, times) {
  return swatch(fillOf(tree, name, times));
}

/**
 * What the whole width stands for, and what the colours say.
 * @param {FlameTree} tree
 */
export function captionOf({ flame: { of, sides }, root, names, compares }) {
  const key = (/** @type {string} */ color, /** @type {string} */ text) => make("span", "flame-key", swatch(color), text);
  if (compares) {
    return [key(changeColor(1), "more"), key(changeColor(-1), "less"),
      key(changeColor(0), of === "samples" ? "alike, or too few samples to tell" : "alike")];
  }
  if (of === "spans") return [make("span", "", `${duration(root.total)} in spans, summed over threads`)];
  const waiting = names.find(({ activity }) => activity === "waiting");
  return [make("span", "", `${duration(root.total)} of CPU time, from ${exactCount(sides[0].samples, "sample")}`),
    ...(waiting ? [key(colorOf(waiting), "not work")] : [])];
}

/**
 * @param {FlameTree} tree
 * @param {FlameName} name
 * @param {Times} times
 * @param {Choose} choose
 */
export function nameCell(tree, name, times, choose) {
  const button = action("plain", () => choose(name), flameSwatch(tree, name, times),
    make("span", "name-head", name.label.head), make("span", "name-tail", name.label.tail));
  return make("td", "name", Object.assign(button, { title: name.text }));
}

/**
 * @param {FlameTree} tree
 * @param {string[]} headings
 * @param {[FlameName, Times][]} entries Their totals are listed.
 * @param {number} whole What shares are of.
 * @param {Choose} choose
 */
function table(tree, headings, entries, whole, choose) {
  const size = (/** @type {Times} */ { total, base }) => Math.abs(total - base);
  const shown = entries.sort(([, a], [, b]) => size(b) - size(a)).slice(0, MOST_ROWS);
  const rows = shown.map(([name, times]) => {
    const { total, base } = times;
    const time = Object.assign(make("td", "", duration(Math.round(total))), { title: exactDuration(Math.round(total)) });
    const isChance = tree.compares && !tree.change(total, base);
    return make("tr", "", nameCell(tree, name, times, choose), time,
      make("td", isChance ? "quiet" : "", tree.compares ? signed(total - base) : percent(total, whole)));
  });
  const head = make("tr", "", ...[...headings, tree.compares ? "Change" : "Share"].map((text) => make("th", "", text)));
  const more = entries.length > MOST_ROWS ? [make("p", "quiet", `These are ${MOST_ROWS} of ${exactCount(entries.length)}.`)] : [];
  return [keyed(headings[0], make("table", "", make("thead", "", head), make("tbody", "", ...rows))), ...more];
}

/**
 * @param {string} key
 * @param {HTMLElement} element
 */
function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

/**
 * @param {FlameTree} tree
 * @param {Set<FlameName> | undefined} matches
 * @param {Choose} choose
 */
export function hottestNames(tree, matches, choose) {
  /** @type {[FlameName, Times][]} */
  const entries = (matches?.size ? [...matches] : tree.names.filter(({ self, baseSelf }) => self || baseSelf))
    .map((name) => [name, { ...name, total: name.self, base: name.baseSelf }]);
  return table(tree, [tree.flame.of === "spans" ? "Span" : "Function", "Self"], entries, tree.root.total, choose);
}

/**
 * @param {FlameTree} tree
 * @param {FlameName} name
 * @param {HTMLElement[]} buttons
 * @param {Choose} choose
 */
export function aboutName(tree, name, buttons, choose) {
  const facts = timeFacts(tree, name);
  const listed = tree.sumBy((frame) => frame.name === name).get(true);
  const unlisted = 1 - (listed ? widthOf(listed) : 0) / widthOf(name);
  if (name.overhead) facts.push(["not work", percent(name.overhead, 1)]);
  if (name.line) facts.push(["mostly at", name.line]);

  /** @type {[string, Map<FlameName, Times>][]} */
  const neighbours = [["Called by", tree.callersOf(name)], ["Calls", tree.calleesOf(name)]];
  const remark = `${percent(unlisted, 1)} of its time is in frames that are left out, and so not in these lists.`;
  return [
    keyed("name", make("div", "flame-name", make("strong", "", flameSwatch(tree, name, name), name.text), factList(facts))),
    keyed("buttons", make("div", "toolbar", ...buttons)),
    ...neighbours.flatMap(([heading, sums]) => (sums.size ? table(tree, [heading, "Time"], [...sums], name.total, choose) : [])),
    ...(unlisted > 1e-9 ? [make("p", "quiet", remark)] : []),
  ];
}
