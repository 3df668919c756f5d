// The findings and the profile of the selection, or else of the times in view.

import { action, byId, make, setText, syncList } from "./dom.js";
import { durationsOptions } from "./durations.js";
import { findingItem } from "./findings.js";
import { duration, exactCount, exactDuration } from "./format.js";
import { listedAs } from "./name_labels.js";
import { eventsIn } from "./ruler.js";
import { Scoped } from "./scoped.js";
import { swatchOf } from "./tooltip.js";
import { changeView, goTo, requestRender, scope, scopeKey, view } from "./view.js";

/** @import { Report, SpanTotal } from "./api.js" */

/** A larger range takes long enough that the user should ask for it. */
const MOST_EVENTS_UNASKED = 20e6;
const SPANS_AT_ONCE = 100;

const report = new Scoped("report", 400);

/** The scope for which the user has pressed the button. */
let allowed = "";
let spanLimit = SPANS_AT_ONCE;
/** @type {Report | null} */
let listed = null;

/**
 * @param {SpanTotal} span
 * @param {string} label
 * @param {number} whole
 */
function profileRow(span, label, whole) {
  const button = action("plain", () => changeView({ query: view.query === span.name ? "" : span.name }),
    swatchOf({ text: span.name, activity: span.activity ?? "" }), label);
  button.title = span.name;
  const share = span.self_ns / (whole || 1);
  const bar = make("span", "share");
  bar.style.width = `${50 * share}px`;
  const times = [span.total_ns, span.self_ns].map((ns) =>
    Object.assign(make("td", "", duration(ns)), { title: exactDuration(ns) }));
  const count = action("link", () => goTo("durations", durationsOptions(span.name)), exactCount(span.count));
  count.title = "Show their durations";
  const row = make("tr", "", make("td", "", button), make("td", "", count), ...times,
    make("td", "", bar, `${(100 * share).toFixed(1)}%`));
  row.dataset.key = span.name;
  return row;
}

/** @param {Report} report */
function listFindings(report) {
  const { findings, notes, unknown } = report;
  const remarks = [...(findings.length ? [] : ["No findings in this range."]), ...(unknown.findings ?? []), ...notes];
  syncList(byId("findings"), [...findings.map((finding) => findingItem(finding, report)),
    ...remarks.map((text) => make("li", "quiet", text))]);
}

/** @param {Report} report */
function listProfile({ spans, trace }) {
  const allSelf = spans.reduce((sum, span) => sum + span.self_ns, 0);
  // The spans of threads that are no workers can add up to more.
  const whole = Math.max(trace.worker_ns, allSelf);
  byId("share-title").title = `Self time, as a share of ${whole > trace.worker_ns ? "the time in all spans" : "the workers' time"}`;
  const shown = spans.sort((a, b) => b.self_ns - a.self_ns).slice(0, spanLimit);
  const labels = listedAs(shown.map(({ name }) => name));
  const rows = shown.map((span, at) => profileRow(span, labels[at], whole));
  setText("more-spans", `${exactCount(shown.length)} of ${exactCount(spans.length)} names. Show more`)
    .hidden = shown.length === spans.length;
  syncList(byId("profile"), rows);
}

export function renderReport() {
  const mayAsk = eventsIn(scope()) <= MOST_EVENTS_UNASKED || allowed === scopeKey();
  report.follow({}, view.report && mayAsk);
  if (report.busy) allowed = "";

  const { answer, current, busy } = report;
  const waits = !current && !mayAsk && !busy;
  const { text, stale } = report.standing(waits ? "a large range takes a while" : "");
  setText("report-range", view.report ? text : "");
  byId("analyze").hidden = !waits || !view.report;
  byId("panel-toggle").setAttribute("aria-expanded", String(view.report));
  byId("panel").hidden = !view.report;
  byId("panel").classList.toggle("stale", stale);
  if (answer && view.report) listFindings(answer);
  if (answer && answer !== listed) listProfile((listed = answer));
}

export function toggleReport() {
  changeView({ report: !view.report });
}

export function setUpReport() {
  byId("panel-toggle").addEventListener("click", toggleReport);
  byId("analyze").addEventListener("click", () => {
    allowed = scopeKey();
    requestRender();
  });
  byId("more-spans").addEventListener("click", () => {
    spanLimit *= 4;
    if (listed) listProfile(listed);
  });
}
