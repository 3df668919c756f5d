// What the user is looking at. All of it is kept in the URL's fragment, and every change of
// it renders the page.

/** @import { Status } from "./api.js" */
/** @typedef {{from: number, to: number}} Range */

const MIN_SPAN_NS = 20;
const FOLLOW_SPAN_NS = 10e9;

export const view = {
  /** The `id` of the view that is shown; see views.js. */
  tab: "timeline",
  /** @type {Record<string, string>} The views' own choices. Each key has a dot, as in "flame.zoom". */
  options: {},
  /** The id of the job to which everything is narrowed, if any. */
  job: "",
  from: 0,
  to: 1,
  /** The range is the whole run, however long that gets. */
  whole: true,
  follow: false,
  /** @type {Range | null} */
  selection: null,
  /** @type {Range | null} Where the finding lies that was visited last. */
  place: null,
  /** @type {{band: number, name: number, at: number} | null} The span, task or event whose details are shown. */
  picked: null,
  query: "",
  arrows: true,
  report: true,
  /** @type {Set<string>} Keys of the hosts, processes and threads whose fold was switched. */
  switched: new Set(),
  scroll: 0,
};

/** The times that the trace holds, or the chosen job. */
export const extent = { from: 0, to: 1 };

let traceExtent = { ...extent };
/** @type {Range | undefined} */
let jobExtent;

let render = () => {};
let renderPending = false;
let saveTimer = 0;

/** @param {() => void} renderAll */
export function onRender(renderAll) {
  render = renderAll;
}

export function requestRender() {
  if (renderPending) return;
  renderPending = true;
  requestAnimationFrame(() => {
    renderPending = false;
    render();
  });
}

/** @param {Partial<typeof view>} changes */
export function changeView(changes) {
  Object.assign(view, changes);
  if (view.whole) {
    Object.assign(view, extent);
  } else if (view.follow) {
    const span = view.to - view.from;
    view.from = Math.max(extent.from, extent.to - span);
    view.to = view.from + span;
  }
  requestRender();
  // Browsers limit how often the address may change.
  saveTimer ||= window.setTimeout(saveToUrl, 200);
}

/** @param {Record<string, string>} changes An empty value removes the option. */
export function setOptions(changes) {
  changeView({ options: Object.fromEntries(Object.entries({ ...view.options, ...changes }).filter(([, value]) => value)) });
}

/**
 * Shows a view, so that Back returns.
 * @param {string} tab
 * @param {Record<string, string>} options
 */
export function goTo(tab, options = {}) {
  keepInHistory();
  setOptions(options);
  changeView({ tab });
}

export function unselect() {
  changeView({ selection: null, place: null, picked: null });
}

/** The range that figures are about. */
export function scope() {
  const { from, to } = view.selection ?? view;
  return { from, to };
}

/** Names the scope in a question. One that moves with the job keeps its name, so that a slow answer still arrives. */
export function scopeKey() {
  if (!view.selection && view.whole) return "whole";
  if (!view.selection && view.follow) return `last ${view.to - view.from}`;
  return `${scope().from}-${scope().to}`;
}

/** @param {Range | undefined} job */
export function limitExtent(job) {
  jobExtent = job;
  extent.from = Math.max(traceExtent.from, job?.from ?? 0);
  extent.to = Math.max(Math.min(traceExtent.to, job?.to ?? Infinity), extent.from + MIN_SPAN_NS);
  changeView({}); // A view that follows comes to rest at the very end.
}

/** @param {Status} status */
export function setExtent(status) {
  traceExtent = { from: status.first_ns, to: status.end_ns };
  limitExtent(jobExtent);
  changeView({ follow: view.follow && status.state !== "complete" });
}

/**
 * Shows a range, moved and cut to fit the trace.
 * @param {number} from
 * @param {number} to
 */
export function showRange(from, to, follow = false) {
  const longest = extent.to - extent.from;
  const span = Math.min(Math.max(Math.round(to - from), MIN_SPAN_NS), longest);
  const start = Math.max(extent.from, Math.min(Math.round(from), extent.to - span));
  changeView({ from: start, to: start + span, whole: span >= longest, follow });
}

/** @param {Range} range */
function withMargin({ from, to }) {
  const margin = Math.max((to - from) / 3, 100);
  return { from: Math.max(0, Math.round(from - margin)), to: Math.round(to + margin) };
}

/** @param {Range} range */
export function zoomTo(range) {
  const { from, to } = withMargin(range);
  showRange(from, to);
}

/**
 * @param {number} factor Above 1 zooms out.
 * @param {number} anchor The share of the width that stays in place.
 */
export function zoom(factor, anchor) {
  const span = view.to - view.from;
  const next = Math.max(span * factor, MIN_SPAN_NS);
  const from = view.from + (span - next) * anchor;
  showRange(from, from + next, view.follow);
}

/** @param {number} share Of the width. */
export function pan(share) {
  const shift = (view.to - view.from) * share;
  showRange(view.from + shift, view.to + shift);
}

export function toggleFollow() {
  const to = view.whole ? view.from + FOLLOW_SPAN_NS : view.to;
  changeView(view.follow ? { follow: false } : { follow: true, whole: false, to });
}

/**
 * The function from a time to its distance from the left edge.
 * @param {Range} range
 * @param {number} width
 */
export function scaleOf({ from, to }, width) {
  return (/** @type {number} */ ns) => ((ns - from) / (to - from)) * width;
}

/** @param {typeof view} shown */
function fragmentOf(shown) {
  const parts = new URLSearchParams({ ...(shown.tab === "timeline" ? {} : { tab: shown.tab }), ...shown.options });
  if (shown.job) parts.set("job", shown.job);
  // While following, only the length counts, and an address that kept changing would disturb Back.
  if (!shown.whole) parts.set("range", shown.follow ? `0-${shown.to - shown.from}` : `${shown.from}-${shown.to}`);
  if (shown.follow) parts.set("follow", "1");
  if (shown.selection) parts.set("select", `${shown.selection.from}-${shown.selection.to}`);
  if (shown.place) parts.set("place", `${shown.place.from}-${shown.place.to}`);
  if (shown.picked) parts.set("pick", `${shown.picked.band}-${shown.picked.name}-${shown.picked.at}`);
  if (!shown.report) parts.set("report", "0");
  if (shown.query) parts.set("search", shown.query);
  if (!shown.arrows) parts.set("arrows", "0");
  if (shown.scroll) parts.set("scroll", String(Math.round(shown.scroll)));
  for (const key of shown.switched) parts.append("fold", key);
  return `#${parts}`;
}

function saveToUrl() {
  clearTimeout(saveTimer);
  saveTimer = 0;
  if (fragmentOf(view) !== (location.hash || "#")) history.replaceState(null, "", fragmentOf(view));
}

/** Makes Back return to the view as it is now. */
export function keepInHistory() {
  saveToUrl();
  history.pushState(null, "", fragmentOf(view));
}

/** @param {string | null} text */
export function parseRange(text) {
  const match = /^(\d{1,18})-(\d{1,18})$/.exec(text ?? "");
  const range = match && { from: Number(match[1]), to: Number(match[2]) };
  return range && range.from < range.to ? range : null;
}

export function loadFromUrl() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const follow = parts.has("follow");
  const range = parseRange(parts.get("range")) ?? (follow ? { from: 0, to: FOLLOW_SPAN_NS } : null);
  const picked = /^(\d{1,5})-(\d{1,5})-(\d{1,18})$/.exec(parts.get("pick") ?? "")?.map(Number);
  changeView({
    tab: parts.get("tab") ?? "timeline",
    options: Object.fromEntries([...parts].filter(([key]) => key.includes("."))),
    job: parts.get("job") ?? "",
    ...range,
    whole: !range,
    follow,
    selection: parseRange(parts.get("select")),
    place: parseRange(parts.get("place")),
    picked: picked ? { band: picked[1], name: picked[2], at: picked[3] } : null,
    report: parts.get("report") !== "0",
    query: parts.get("search") ?? "",
    arrows: parts.get("arrows") !== "0",
    switched: new Set(parts.getAll("fold")),
    scroll: Number(parts.get("scroll")) || 0,
  });
}
