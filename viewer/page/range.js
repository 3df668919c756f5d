// The range that all views share: its times beside the tabs, and a dialog to type another.

import { ask } from "./api.js";
import { byId, setText } from "./dom.js";
import { duration, instant, rangeText } from "./format.js";
import { changeView, extent, keepInHistory, scope, view, zoomTo } from "./view.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("range"));
const [fromInput, untilInput] = ["range-from", "range-until"].map((id) => /** @type {HTMLInputElement} */ (byId(id)));

export function askForRange() {
  const { from, to } = scope();
  [fromInput.value, untilInput.value] = [instant(from, 1), instant(to - 1, 1)];
  setText("range-error", "");
  dialog.showModal();
  fromInput.select();
}

/** The server reads the times, so they mean what they mean to `--from` and `--until`. */
async function select() {
  const { from_ns: from, last_ns: last = extent.to - 1 } = await ask("range", { from: fromInput.value, until: untilInput.value });
  if (last < extent.from || from >= extent.to) {
    throw new Error(`That lies outside the ${view.job ? "job" : "trace"}, which runs from ${rangeText(extent)}.`);
  }
  const selection = { from, to: last + 1 };
  dialog.close();
  keepInHistory();
  changeView({ selection, place: null });
  zoomTo({ from: Math.max(from, extent.from), to: Math.min(selection.to, extent.to) });
}

export function renderRange() {
  const range = scope();
  setText("scope-kind", view.selection ? "Selected" : !view.whole ? "In view" : view.job ? "Whole job" : "Whole run");
  setText("scope-range", `${rangeText(range)} (${duration(range.to - range.from)})`);
  byId("scope").classList.toggle("selected", Boolean(view.selection));
  byId("unselect").hidden = !view.selection;
}

export function setUpRange() {
  byId("scope-range").addEventListener("click", askForRange);
  byId("unselect").addEventListener("click", () => changeView({ selection: null, place: null }));
  byId("range-cancel").addEventListener("click", () => dialog.close());
  dialog.addEventListener("submit", (event) => {
    event.preventDefault();
    select().catch((error) => setText("range-error", error.message));
  });
}
