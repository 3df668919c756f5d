// Where each host, process, thread and lane lies, from top to bottom.

import { legend } from "./legend.js";
import { view } from "./view.js";

/** @import { Lane } from "./api.js" */
/**
 * @typedef {Lane & {id: number}} NumberedLane
 * @typedef {NumberedLane & {top: number, height: number}} PlacedLane
 *
 * @typedef {object} Band
 * @property {"host" | "process" | "thread" | "plot" | "more"} kind
 * @property {string} key
 * @property {string} label
 * @property {boolean} open
 * @property {number} row -1 for a heading.
 * @property {number} top
 * @property {number} height
 * @property {PlacedLane[]} lanes
 */

const HEADING = 22;
const PADDING = 3;
const HEIGHTS = { mark: 7, state: 14, span: 17, interval: 17, plot: 34, gap: 0 };
const ORDER = Object.keys(HEIGHTS);
/** With more plots than this in all, each thread shows only its first until asked. */
const FEW_PLOTS = 8;

export const layout = {
  /** @type {Band[]} */
  bands: [],
  /** @type {Map<number, Band>} For each row, its thread's band or the heading that hides it. */
  homes: new Map(),
  height: 0,
  plots: 0,
  builtFor: { version: -1, switched: view.switched },
};

/**
 * @param {Band["kind"]} kind
 * @param {string} key
 * @param {string} label
 */
function addBand(kind, key, label, row = -1, height = HEADING) {
  const open = view.switched.has(key) === (kind === "more");
  /** @type {Band} */
  const band = { kind, key, label, open, row, top: layout.height, height, lanes: [] };
  layout.bands.push(band);
  layout.height += height;
  return band;
}

/**
 * @param {number} row
 * @param {string} key
 * @param {NumberedLane[]} plots
 */
function addPlots(row, key, plots) {
  const namesOf = (isGauge = true) =>
    new Set(plots.filter((lane) => lane.is_gauge === isGauge).map((lane) => lane.detail));
  const [gauges, counters] = [namesOf(true), namesOf(false)];
  /** @param {NumberedLane} lane */
  const addPlot = (lane) => {
    const shared = gauges.has(lane.detail) && counters.has(lane.detail);
    const kind = !shared ? "" : lane.is_gauge ? " (gauge)" : " (counter)";
    const band = addBand("plot", `${lane.id}`, legend.names[lane.detail].text + kind, row, HEIGHTS.plot);
    band.lanes.push({ ...lane, top: band.top + PADDING, height: band.height - 2 * PADDING });
  };
  const rest = layout.plots > FEW_PLOTS && plots.length > 2 ? plots.splice(1) : [];
  plots.forEach(addPlot);
  if (rest.length && addBand("more", `${key}/plots`, `${rest.length} more`).open) {
    rest.forEach(addPlot);
  }
}

/**
 * @param {number} row
 * @param {string} key
 * @param {NumberedLane[]} lanes
 */
function addThread(row, key, lanes) {
  const band = addBand("thread", key, legend.rows[row].label, row);
  let top = band.top + PADDING;
  lanes.sort((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind) || a.detail - b.detail);
  for (const lane of lanes) {
    const height = HEIGHTS[lane.kind];
    if (lane.kind === "gap" || lane.kind === "plot") continue;
    if (!band.open && (lane.kind === "mark" || band.lanes.length)) continue;
    band.lanes.push({ ...lane, top, height });
    top += height;
  }
  band.height = Math.max(HEADING, top + PADDING - band.top);
  layout.height = band.top + band.height;
  const gaps = lanes.find((lane) => lane.kind === "gap");
  if (gaps) band.lanes.push({ ...gaps, top: band.top, height: band.height });
  if (band.open) addPlots(row, key, lanes.filter((lane) => lane.kind === "plot"));
  return band;
}

export function updateLayout() {
  const { version, switched } = layout.builtFor;
  if (version === legend.version && switched === view.switched) return;
  layout.builtFor = { version: legend.version, switched: view.switched };
  Object.assign(layout, { bands: [], homes: new Map(), height: 0 });
  layout.plots = legend.lanes.filter((lane) => lane.kind === "plot").length;

  const lanesOf = legend.rows.map(() => /** @type {NumberedLane[]} */ ([]));
  for (const lane of legend.lanes) lanesOf[lane.row].push(lane);
  const byName = new Intl.Collator("en", { numeric: true });
  const rows = legend.rows.filter((row) => lanesOf[row.id].length);
  rows.sort((a, b) => byName.compare(a.host, b.host) || a.rank - b.rank || a.pid - b.pid ||
    a.process.localeCompare(b.process) || (a.tid ?? Infinity) - (b.tid ?? Infinity));

  let host, process;
  for (const row of rows) {
    const processKey = `${row.host}/${row.process}`;
    if (host?.key !== row.host) host = addBand("host", row.host, row.host);
    if (host.open && process?.key !== processKey) {
      process = addBand("process", processKey, row.process);
    }
    const hiding = host.open ? process : host;
    const threadKey = `${row.host}/${row.pid}/${row.tid ?? row.label}`;
    layout.homes.set(row.id, hiding?.open === false ? hiding :
      addThread(row.id, threadKey, lanesOf[row.id]));
  }
}

/**
 * @param {number} top
 * @param {number} bottom
 */
export function bandsBetween(top, bottom) {
  return layout.bands.filter((band) => band.top + band.height > top && band.top <= bottom);
}
