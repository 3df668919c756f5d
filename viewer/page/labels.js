// The column of labels. Only those in view are in the document.

import { byId, make } from "./dom.js";
import { blocksBetween, layout } from "./layout.js";
import { changeView, view } from "./view.js";

/** @import { Block } from "./layout.js" */

/** @type {Block[]} */
let shown = [];

/** @param {string} key */
function switchFold(key) {
  const switched = new Set(view.switched);
  if (!switched.delete(key)) switched.add(key);
  changeView({ switched });
}

/** @param {Block} block */
function labelOf(block) {
  const folds = block.kind !== "plot";
  const label = make(folds ? "button" : "div", `label ${block.kind}`, block.label);
  label.title = block.label;
  label.dataset.key = block.key;
  label.style.top = `${block.top}px`;
  if (folds) {
    label.setAttribute("aria-expanded", String(block.open));
    label.addEventListener("click", () => switchFold(block.key));
  }
  return label;
}

/** @param {number} height */
export function drawLabels(height) {
  const blocks = blocksBetween(view.scroll - height, view.scroll + 2 * height);
  if (blocks[0] === shown[0] && blocks.at(-1) === shown.at(-1)) return;
  shown = blocks;
  const focused = document.activeElement?.getAttribute("data-key");
  const labels = blocks.map(labelOf);
  byId("labels").replaceChildren(...labels);
  labels.find((label) => label.dataset.key === focused)?.focus({ preventScroll: true });
}

/**
 * The scroll position that has a row in view.
 * @param {number | undefined} row
 */
export function scrollFor(row) {
  const block = layout.homes.get(row ?? -1);
  const { clientHeight } = byId("scroller");
  if (!block) return view.scroll;
  const inView = block.top >= view.scroll && block.top + block.height <= view.scroll + clientHeight;
  return inView ? view.scroll : Math.max(0, block.top - clientHeight / 4);
}
