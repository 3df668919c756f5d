// A finding as an item of a list, with links to the views that show it.

import { action, make } from "./dom.js";
import { durationsOptions } from "./durations.js";
import { flameOptions } from "./flame.js";
import { duration, instant, roughInstant, size } from "./format.js";
import { reveal } from "./labels.js";
import { legend } from "./legend.js";
import { workerKey } from "./place.js";
import { changeView, goTo, scope, setOptions, showRange, view, zoomTo } from "./view.js";

/** @import { Finding, Report } from "./api.js" */
/** @typedef {"timeline" | "overview" | "flame" | "messages" | "durations"} Tab */

/** @type {[string[], Tab[]][]} Kinds of finding and their views, the most telling first. */
const TABS = [
  [["late"], ["timeline", "overview", "flame", "messages"]],
  [["imbalance", "serial", "slow_stage", "last_to_finish", "preempted"], ["overview", "timeline", "flame"]],
  [["outlier"], ["flame", "overview", "durations"]],
  [["idle", "critical_path"], ["overview", "timeline"]],
  [["lock", "blocked", "waiting", "io", "runtime", "gpu_wait"], ["timeline", "durations", "overview"]],
  [["communicating"], ["durations", "messages", "timeline"]],
  [["slowdown"], ["overview", "timeline", "flame"]],
  [["hung"], ["timeline", "overview"]],
  [["hot_spot"], ["flame", "durations"]],
];

/** @param {Finding} finding */
function rowOf({ worker, gpu }) {
  const rows = legend.rows.filter(({ host, pid, gone }) => !gone && (!worker || (host === worker.host && pid === worker.pid)));
  const device = /GPU \d+/.exec(gpu ?? "")?.[0];
  return (device && rows.find(({ label }) => label.startsWith(`${device} `))) || (worker && rows.find(({ tid }) => tid === worker.tid));
}

/** @param {Finding} finding */
const placeOf = ({ from_ns: from, to_ns: to }) => ({ from, to: Math.max(to, from + 1) });

/** @param {Finding} finding */
const marking = ({ worker }) => ({ "place.worker": worker ? workerKey(worker) : "" });

/**
 * The report's range stays selected, so that the list stays while its findings are visited.
 * @param {Finding} finding
 */
function visitTimeline(finding) {
  const [place, row] = [placeOf(finding), rowOf(finding)];
  goTo("timeline", marking(finding));
  changeView({ selection: scope(), place });
  zoomTo(place);
  if (row) reveal(row.id);
}

/**
 * The other views show the report's whole range. An alarm of a running job may lie outside it.
 * @param {Finding} finding
 * @param {Tab} tab
 * @param {Record<string, string>} options
 */
function visit(finding, tab, options) {
  const [place, { from, to }] = [placeOf(finding), scope()];
  goTo(tab, { ...marking(finding), ...options });
  changeView({ place });
  if (place.from < from || place.from >= to) changeView({ selection: null, whole: true, follow: false });
  else if (view.selection) showRange(from, to);
}

/**
 * Compares a worker with the others of its job, or the slow steps with the time before them.
 * @param {Finding} finding
 * @param {string} name
 */
function visitFlame(finding, name) {
  const worker = finding.kind === "hot_spot" ? undefined : finding.worker;
  visit(finding, "flame", flameOptions({ name, of: finding.function ? "samples" : "spans", worker }));
  if (worker?.job) changeView({ job: worker.job });
  if (finding.shape !== "sudden") return;
  setOptions({ "flame.versus": "before" });
  changeView({ selection: placeOf(finding), place: null });
}

/**
 * There is none if that view would have nothing to show.
 * @param {Finding} finding
 * @param {Tab} tab
 * @param {Report} [report]
 */
function linksTo(finding, tab, report) {
  const { kind, name, span, from_ns: from, to_ns: to } = finding;
  /** @type {(title: string, options?: Record<string, string>) => HTMLElement[]} */
  const link = (title, options = {}) => [action("link", () => visit(finding, tab, options), title)];
  // The name of a finding about waiting is the wait, which the culprit's graph does not hold.
  const code = finding.function ?? span ?? (["hot_spot", "outlier", "slowdown"].includes(kind) ? name : undefined);
  switch (tab) {
    case "timeline":
      return [action("link", () => visitTimeline(finding), `Timeline: ${duration(to - from)} at ${roughInstant(from, (to - from) / 10)}`)];
    case "overview":
      return link("Overview");
    case "flame":
      return code ? [action("link", () => visitFlame(finding, code), "Flame graph")] : [];
    case "messages":
      return report?.matrix.length ? link("Messages") : [];
    case "durations":
      // The name may be that of a state or a function.
      return name && report?.spans.some((span) => span.name === name) ? link("Durations", durationsOptions(name)) : [];
  }
}

/**
 * No view has the resident memory, so its finding shows it.
 * @param {Finding} finding
 */
function memoryChart({ readings }) {
  if (!readings) return [];
  const most = Math.max(...readings.map(({ bytes }) => bytes));
  return [make("span", "memory", ...readings.map(({ at_ns: at, bytes }, index) => {
    const bar = Object.assign(make("span", ""), { title: `${size(bytes)} at ${instant(at, 1e8)}` });
    bar.style.cssText = `height: ${(100 * bytes) / most}%; flex-grow: ${(at - (readings[index - 1]?.at_ns ?? at)) / 1e6}`;
    return bar;
  }))];
}

/**
 * @param {Finding} finding
 * @param {Report} [report] The one that it is from. An alarm of a running job has none.
 */
export function findingItem(finding, report) {
  const { text, kind, share, gpu, worker } = finding;
  const cost = share > 0 && !gpu ? ` [${(100 * share).toFixed(0)}% of the workers' time]` : "";
  const links = (TABS.find(([kinds]) => kinds.includes(kind))?.[1] ?? []).flatMap((tab) => linksTo(finding, tab, report));
  const item = make("li", "", text, make("span", "quiet", cost), " ", ...memoryChart(finding),
    make("span", "leads", ...(links.length ? links : linksTo(finding, "timeline"))));
  item.dataset.key = `${kind} ${finding.name} ${worker?.label}`;
  return item;
}
