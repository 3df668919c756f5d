// Search: matching names stay bright, and Enter goes from one of their events to the next.

import { ask } from "./api.js";
import { legend, matchingNames, updateLegend } from "./legend.js";
import { byId } from "./dom.js";
import { scrollFor } from "./labels.js";
import { updateLayout } from "./layout.js";
import { showError } from "./status.js";
import { changeView, onViewChange, view, zoomTo } from "./view.js";

/** @import { Detail } from "./api.js" */

const input = /** @type {HTMLInputElement} */ (byId("query"));

/** @param {Detail} detail */
export async function goToDetail({ band, begin_ns: from, end_ns: to = view.to }) {
  await updateLegend();
  updateLayout();
  const selection = { from, to: Math.max(to, from + 1) };
  changeView({ selection, scroll: scrollFor(legend.bands[band].row) });
  zoomTo(selection);
}

/** @param {boolean} backward */
async function step(backward) {
  if (!view.query) return;
  const start = view.selection?.from ?? (backward ? view.to + 1 : view.from - 1);
  const { found } = await ask("find", { text: view.query, [backward ? "before" : "after"]: start });
  if (found) await goToDetail(found);
  else byId("matches").textContent = backward ? "no earlier match" : "no later match";
}

export function setUpSearch() {
  let described = "";
  onViewChange(() => {
    if (view.query === described) return;
    input.value = described = view.query;
    const names = matchingNames(view.query).filter(Boolean).length;
    byId("matches").textContent = view.query && `${names} ${names === 1 ? "name" : "names"}`;
  });
  input.addEventListener("input", () => changeView({ query: input.value }));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape") byId("scroller").focus();
    if (event.key !== "Enter") return;
    event.preventDefault();
    step(event.shiftKey).catch(showError);
  });
  byId("previous").addEventListener("click", () => step(true).catch(showError));
  byId("search").addEventListener("submit", (event) => {
    event.preventDefault();
    step(false).catch(showError);
  });
}
