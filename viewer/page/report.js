// The findings and the profile of the selection, or else of the times in view.

import { ask } from "./api.js";
import { Derived } from "./derived.js";
import { action, byId, make, setText, syncList } from "./dom.js";
import { findingItem } from "./findings.js";
import { duration, exactCount, exactDuration, instant, shortName } from "./format.js";
import { legend } from "./legend.js";
import { eventsIn } from "./ruler.js";
import { swatchOf } from "./tooltip.js";
import { trace, versionOf } from "./trace.js";
import { changeView, requestRender, view } from "./view.js";

/** @import { Report, SpanTotal } from "./api.js" */

/** A larger range takes long enough that the user should ask for it. */
const MOST_EVENTS_UNASKED = 20e6;
const SPANS_AT_ONCE = 100;
const LONG_NAME = 60;

const report = new Derived(async (_, signal) => {
  const { from, to } = view.selection ?? view;
  const end = Math.max(from, Math.min(to, trace.status?.end_ns ?? to));
  return { ...(await ask("report", { from, to }, signal)), range: { from, to: end } };
}, { settleMs: 400, restMs: 2000, cancels: true });

/** The question for which the user has pressed the button. */
let allowed = "";
let spanLimit = SPANS_AT_ONCE;
/** @type {Report | null} */
let listed = null;

/** A range that moves with the job stays one question, so that a slow report still arrives. */
function question() {
  if (!view.selection && view.whole) return "whole";
  if (!view.selection && view.follow) return `last ${view.to - view.from}`;
  const { from, to } = view.selection ?? view;
  return `${from}-${to}`;
}

/**
 * @param {SpanTotal} span
 * @param {string} label
 * @param {number} allSelf
 */
function profileRow(span, label, allSelf) {
  const name = legend.names.find(({ text }) => text === span.name) ?? { text: span.name, activity: "" };
  const button = action("plain", () => changeView({ query: view.query === span.name ? "" : span.name }),
    swatchOf(name), label);
  button.title = span.name;
  const share = span.self_ns / (allSelf || 1);
  const bar = make("span", "share");
  bar.style.width = `${50 * share}px`;
  const times = [span.total_ns, span.self_ns].map((ns) =>
    Object.assign(make("td", "", duration(ns)), { title: exactDuration(ns) }));
  const row = make("tr", "", make("td", "", button), make("td", "", exactCount(span.count)), ...times,
    make("td", "", bar, `${(100 * share).toFixed(1)}%`));
  row.dataset.key = span.name;
  return row;
}

/** @param {Report} report */
function list({ findings, spans, notes, unknown }) {
  const remarks = [...(findings.length ? [] : ["No findings in this range."]), ...(unknown.findings ?? []), ...notes];
  const allSelf = spans.reduce((sum, span) => sum + span.self_ns, 0);
  const shown = spans.sort((a, b) => b.self_ns - a.self_ns).slice(0, spanLimit);
  const labels = shown.map(({ name }) => (name.length > LONG_NAME ? shortName(name) : name));
  const rows = shown.map((span, at) => {
    const isUnique = labels.indexOf(labels[at]) === labels.lastIndexOf(labels[at]);
    return profileRow(span, isUnique ? labels[at] : span.name, allSelf);
  });
  setText("more-spans", `${exactCount(shown.length)} of ${exactCount(spans.length)} names. Show more`)
    .hidden = shown.length === spans.length;
  syncList(byId("findings"), [...findings.map(findingItem), ...remarks.map((text) => make("li", "quiet", text))]);
  syncList(byId("profile"), rows);
}

export function renderReport() {
  const range = view.selection ?? view;
  const isSmall = eventsIn(range) <= MOST_EVENTS_UNASKED;
  report.want(question(), versionOf(range), view.report && (isSmall || allowed === question()));
  if (report.busy) allowed = "";

  const { answer, current, fits, error, busy } = report;
  const waits = !current && !isSmall && !busy && allowed !== question();
  const keepsUp = fits && !error && !waits && trace.status?.state === "live";
  const { from, to } = answer?.range ?? range;
  const covered = `${instant(from, (to - from) / 1000)} to ${instant(to, (to - from) / 1000)}`;
  const state = error || (waits ? "a large range takes a while" : keepsUp ? "updating…" : "analysing…");
  const text = current ? covered : fits ? `${covered} (${keepsUp ? "" : "out of date: "}${state})` : state;
  setText("report-range", view.report ? text : "");
  byId("analyze").hidden = !waits || !view.report;
  byId("panel-toggle").setAttribute("aria-expanded", String(view.report));
  byId("panel").hidden = !view.report;
  byId("panel").classList.toggle("stale", !current && !keepsUp);
  if (answer && answer !== listed) list((listed = answer));
}

export function toggleReport() {
  changeView({ report: !view.report });
}

export function setUpReport() {
  byId("panel-toggle").addEventListener("click", toggleReport);
  byId("analyze").addEventListener("click", () => {
    allowed = question();
    requestRender();
  });
  byId("more-spans").addEventListener("click", () => {
    spanLimit *= 4;
    if (listed) list(listed);
  });
}
