// The column of labels. Only those in view are in the document.

import { byId, make } from "./dom.js";
import { bandsBetween, layout } from "./layout.js";
import { changeView, view } from "./view.js";

/** @import { Band } from "./layout.js" */

/** @type {Band[]} */
let shown = [];

/** @param {string} key */
function switchFold(key) {
  const switched = new Set(view.switched);
  if (!switched.delete(key)) switched.add(key);
  changeView({ switched });
}

/** @param {Band} band */
function labelOf(band) {
  const folds = band.kind !== "plot";
  const label = make(folds ? "button" : "div", `label ${band.kind}`, band.label);
  label.title = band.label;
  label.dataset.key = band.key;
  label.style.top = `${band.top}px`;
  if (folds) {
    label.setAttribute("aria-expanded", String(band.open));
    label.addEventListener("click", () => switchFold(band.key));
  }
  return label;
}

/** @param {number} height */
export function drawLabels(height) {
  const bands = bandsBetween(view.scroll - height, view.scroll + 2 * height);
  if (bands[0] === shown[0] && bands.at(-1) === shown.at(-1)) return;
  shown = bands;
  const focused = document.activeElement?.getAttribute("data-key");
  const labels = bands.map(labelOf);
  byId("labels").replaceChildren(...labels);
  labels.find((label) => label.dataset.key === focused)?.focus({ preventScroll: true });
}

/**
 * The scroll position that has a row in view.
 * @param {number | undefined} row
 */
export function scrollFor(row) {
  const band = layout.homes.get(row ?? -1);
  const { clientHeight } = byId("scroller");
  if (!band) return view.scroll;
  const inView = band.top >= view.scroll && band.top + band.height <= view.scroll + clientHeight;
  return inView ? view.scroll : Math.max(0, band.top - clientHeight / 4);
}
