// The column of labels. Only those in view are in the document.

import { byId, make } from "./dom.js";
import { shortName } from "./format.js";
import { blocksBetween, foldKeysOf, layout, updateLayout } from "./layout.js";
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
  const label = make(folds ? "button" : "div", `label ${block.kind}`, shortName(block.label));
  label.title = block.label;
  label.dataset.key = block.key;
  label.style.top = `${block.top}px`;
  if (folds) {
    label.setAttribute("aria-expanded", String(block.open));
    label.addEventListener("click", () => switchFold(block.key));
  }
  return label;
}

export function renderLabels() {
  const scroller = byId("scroller");
  const height = scroller.clientHeight;
  updateLayout();
  byId("tracks").style.height = `${layout.height}px`;
  byId("timeline").style.height = `${height}px`;
  // Until there are rows, the position from the URL is kept for them.
  const scroll = Math.max(0, Math.min(view.scroll, layout.height ? layout.height - height : Infinity));
  if (scroll !== view.scroll) changeView({ scroll });
  if (Math.abs(scroller.scrollTop - scroll) >= 1) scroller.scrollTop = scroll;

  const blocks = blocksBetween(view.scroll - height, view.scroll + 2 * height);
  if (blocks[0] === shown[0] && blocks.at(-1) === shown.at(-1)) return;
  shown = blocks;
  const focused = document.activeElement?.getAttribute("data-key");
  const labels = blocks.map(labelOf);
  byId("labels").replaceChildren(...labels);
  labels.find((label) => label.dataset.key === focused)?.focus({ preventScroll: true });
}

/**
 * Unfolds a row, and scrolls to it or to one of its bands.
 * @param {number} row
 * @param {number} [band]
 */
export function reveal(row, band) {
  const folds = foldKeysOf(row);
  if (folds.some((key) => view.switched.has(key))) {
    changeView({ switched: new Set([...view.switched].filter((key) => !folds.includes(key))) });
  }
  updateLayout();
  const target = layout.blocks.flatMap((block) => block.bands).find(({ id }) => id === band) ?? layout.homes.get(row);
  const { clientHeight } = byId("scroller");
  if (target && (target.top < view.scroll || target.top + target.height > view.scroll + clientHeight)) {
    changeView({ scroll: Math.max(0, target.top - clientHeight / 3) });
  }
}
