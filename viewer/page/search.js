// Search: matching names stay bright, and Enter goes from one of their events to the next.

import { ask } from "./api.js";
import { byId, setText } from "./dom.js";
import { exactCount } from "./format.js";
import { isInJob, legend, matchingNames, updateLegend } from "./legend.js";
import { goToDetail, inTurn } from "./pick.js";
import { shownView } from "./tabs.js";
import { changeView, extent, requestRender, view } from "./view.js";

/** @import { Answers } from "./api.js" */

const MOST_PASSED = 100;

const input = /** @type {HTMLInputElement} */ (byId("query"));

/** Of the last step. It holds for as long as the search and the picked match stay. */
let outcome = { text: "", query: "", picked: view.picked };

/**
 * The server searches all jobs, so the matches of others are passed over here.
 * @param {string} text
 * @param {string} side
 * @param {Record<string, number>} start
 * @returns {Promise<Answers["find"] & {gaveUp?: boolean}>}
 */
async function find(text, side, start) {
  if (!view.job) return ask("find", { text, ...start });
  for (let passed = 0; passed < MOST_PASSED; passed++) {
    const { found } = await ask("find", { text, ...start });
    if (!found || found.begin_ns < extent.from || found.begin_ns >= extent.to) return {};
    if (!legend.bands[found.band]) await updateLegend();
    if (isInJob(legend.rows[legend.bands[found.band].row])) return { found };
    start = { [side]: found.begin_ns, band: found.band, name: found.name };
  }
  return { gaveUp: true };
}

/** @param {boolean} backward */
async function step(backward) {
  const { query, picked } = view;
  const [text, side] = [query.trim(), backward ? "before" : "after"];
  const { search } = shownView();
  if (!text) return;
  if (search) return search(backward);
  /** @param {{from: number, to: number}} range */
  const edgeOf = ({ from, to }) => ({ [side]: backward ? to + 1 : from - 1 });
  const start = picked && matchingNames(text)[picked.name]
    ? { [side]: picked.at, band: picked.band, name: picked.name } : edgeOf(view.selection ?? view);
  let answer = await find(text, side, start);
  const wraps = !answer.found && !answer.gaveUp;
  if (wraps) answer = await find(text, side, edgeOf(extent));
  const { found, number, matches = 0 } = answer;
  if (found) await goToDetail(found);
  const place = number ? `${exactCount(number)} of ${exactCount(matches)}` : wraps ? "wrapped around" : "";
  outcome = { text: found ? place : answer.gaveUp ? "only other jobs match nearby" : "no match", query, picked: view.picked };
  requestRender();
}

export function renderSearch() {
  const names = view.query.trim() ? matchingNames(view.query).filter(Boolean).length : -1;
  const holds = outcome.query === view.query && outcome.picked === view.picked;
  if (input.value !== view.query) input.value = view.query;
  setText("matches", shownView().matches?.() ??
    (names < 0 ? "" : !names ? "no such name" : (holds && outcome.text) || exactCount(names, "name")));
}

export function setUpSearch() {
  input.addEventListener("input", () => changeView({ query: input.value }));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape") byId(view.tab === "timeline" ? "scroller" : `tab-${shownView().id}`).focus();
    if (event.key !== "Enter") return;
    event.preventDefault();
    inTurn(() => step(event.shiftKey));
  });
  byId("previous").addEventListener("click", () => inTurn(() => step(true)));
  byId("search").addEventListener("submit", (event) => {
    event.preventDefault();
    inTurn(() => step(false));
  });
}
