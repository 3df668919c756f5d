// The findings and the profile of the selection, or else of the times in view.

import { ask } from "./api.js";
import { legend } from "./legend.js";
import { byId, make } from "./dom.js";
import { count, duration, instant } from "./format.js";
import { scrollFor } from "./labels.js";
import { swatchOf } from "./tooltip.js";
import { changeView, fragmentOf, view, withMargin } from "./view.js";

/** @import { Finding, Report, SpanTotal } from "./api.js" */
/** @import { Range } from "./view.js" */

/** A larger range takes long enough that the user should ask for it. */
const MOST_EVENTS_UNASKED = 20e6;
const SETTLE_MS = 400;
const LIVE_PERIOD_MS = 2000;
const MOST_SPANS = 100;

let timer = 0;
let pending = new AbortController();
let wantedKey = "";
/** The place of the finding that was clicked last. Going there keeps the list that it is in. */
let visitedKey = "";

/** @param {Range} range */
function keyOf({ from, to }) {
  return `${from}-${to}`;
}

/** @param {Finding} finding */
function findingItem({ text, from_ns: from, to_ns: to, worker }) {
  const selection = { from, to: Math.max(to, from + 1) };
  const row = legend.rows.find(({ host, pid, tid }) =>
    host === worker?.host && pid === worker.pid && tid === worker.tid);
  const link = make("a", "", `Show ${duration(to - from)} at ${instant(from, (to - from) / 10)}`);
  link.href = fragmentOf({
    ...view, ...withMargin(selection), selection, whole: false, follow: false, scroll: scrollFor(row?.id),
  });
  link.addEventListener("click", () => (visitedKey = keyOf(selection)));
  return make("li", "", text, " ", link);
}

/**
 * @param {SpanTotal} span
 * @param {number} allSelf
 */
function profileRow(span, allSelf) {
  const name = legend.names.find(({ text }) => text === span.name) ?? { text: span.name, activity: "" };
  const button = make("button", "plain", swatchOf(name), span.name);
  button.title = span.name;
  button.addEventListener("click", () => changeView({ query: view.query === span.name ? "" : span.name }));
  const share = span.self_ns / (allSelf || 1);
  const bar = make("span", "share");
  bar.style.width = `${80 * share}px`;
  const cells = [button, count(span.count), duration(span.total_ns), duration(span.self_ns)];
  return make("tr", "", ...cells.map((cell) => make("td", "", cell)),
    make("td", "", bar, `${(100 * share).toFixed(1)}%`));
}

/** @param {Report} report */
function show({ findings, spans, notes, unknown }) {
  const remarks = [...(findings.length ? [] : ["No findings in this range."]), ...(unknown.findings ?? []), ...notes];
  byId("findings").replaceChildren(...findings.map(findingItem),
    ...remarks.map((text) => make("li", "quiet", text)));
  const allSelf = spans.reduce((sum, span) => sum + span.self_ns, 0);
  spans.sort((a, b) => b.self_ns - a.self_ns);
  byId("profile").replaceChildren(...spans.slice(0, MOST_SPANS).map((span) => profileRow(span, allSelf)));
}

async function analyze() {
  const { from, to } = view.selection ?? view;
  const range = `${instant(from, (to - from) / 100)} to ${instant(to, (to - from) / 100)}`;
  pending.abort();
  const { signal } = (pending = new AbortController());
  byId("analyze").hidden = true;
  byId("report-range").textContent = `analysing ${range}…`;
  try {
    show(await ask("report", { from, to }, signal));
    byId("panel").classList.remove("stale");
    byId("report-range").textContent = range;
  } catch (error) {
    if (signal.aborted) return;
    byId("report-range").textContent = String(error);
    byId("analyze").hidden = false;
  }
}

/**
 * Brings the report up to date once the range has come to rest.
 * @param {(range: Range) => number} eventsIn
 * @param {boolean} moving The range follows a running job, so it never rests.
 */
export function updateReport(eventsIn, moving) {
  const key = keyOf(view.selection ?? view);
  if (byId("panel").hidden || key === wantedKey || key === visitedKey) return;
  if (moving && timer) return;
  wantedKey = key;
  clearTimeout(timer);
  timer = window.setTimeout(() => {
    timer = 0;
    if (eventsIn(view.selection ?? view) <= MOST_EVENTS_UNASKED) {
      analyze();
    } else if (!moving || !byId("profile").hasChildNodes()) {
      if (!moving) pending.abort();
      byId("panel").classList.add("stale");
      byId("report-range").textContent = "a large range takes a while";
      byId("analyze").hidden = false;
    }
  }, moving ? LIVE_PERIOD_MS : SETTLE_MS);
}

export function toggleReport() {
  byId("panel").hidden = !byId("panel").hidden;
  byId("panel-toggle").setAttribute("aria-expanded", String(!byId("panel").hidden));
  changeView({});
}

export function setUpReport() {
  byId("analyze").addEventListener("click", analyze);
  byId("panel-toggle").setAttribute("aria-expanded", "true");
  byId("panel-toggle").addEventListener("click", toggleReport);
}
