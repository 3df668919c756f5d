// Where each host, process, thread and band lies, from top to bottom.

import { isInJob, legend } from "./legend.js";
import { view } from "./view.js";

/** @import { Band } from "./api.js" */
/**
 * @typedef {Band & {id: number}} NumberedBand
 * @typedef {NumberedBand & {top: number, height: number}} PlacedBand
 *
 * @typedef {object} Block
 * @property {"host" | "process" | "thread" | "plot" | "more"} kind
 * @property {string} key
 * @property {string} label
 * @property {boolean} open
 * @property {number} row -1 for a heading.
 * @property {number} top
 * @property {number} height
 * @property {PlacedBand[]} bands
 */

const HEADING = 22;
const PADDING = 3;
const HEIGHTS = { mark: 7, state: 14, span: 17, interval: 17, cpu: 12, plot: 34, gap: 0 };
const ORDER = Object.keys(HEIGHTS);
/** With more plots than this in all, each thread shows only its first until asked. */
const FEW_PLOTS = 8;

export const layout = {
  /** @type {Block[]} */
  blocks: [],
  /** @type {Map<number, Block>} For each row, its thread's block or the heading that hides it. */
  homes: new Map(),
  height: 0,
  plots: 0,
  builtFor: { version: -1, switched: view.switched, processes: legend.processes },
};

/**
 * @param {Block["kind"]} kind
 * @param {string} key
 * @param {string} label
 */
function addBlock(kind, key, label, row = -1, height = HEADING) {
  const open = view.switched.has(key) === (kind === "more");
  /** @type {Block} */
  const block = { kind, key, label, open, row, top: layout.height, height, bands: [] };
  layout.blocks.push(block);
  layout.height += height;
  return block;
}

/**
 * @param {number} row
 * @param {string} key
 * @param {NumberedBand[]} plots
 */
function addPlots(row, key, plots) {
  const namesOf = (isGauge = true) =>
    new Set(plots.filter((band) => band.is_gauge === isGauge).map((band) => band.detail));
  const [gauges, counters] = [namesOf(true), namesOf(false)];
  /** @param {NumberedBand} band */
  const addPlot = (band) => {
    const shared = gauges.has(band.detail) && counters.has(band.detail);
    const kind = !shared ? "" : band.is_gauge ? " (gauge)" : " (counter)";
    const block = addBlock("plot", `${band.id}`, legend.names[band.detail].text + kind, row, HEIGHTS.plot);
    block.bands.push({ ...band, top: block.top + PADDING, height: block.height - 2 * PADDING });
  };
  const rest = layout.plots > FEW_PLOTS && plots.length > 2 ? plots.splice(1) : [];
  plots.forEach(addPlot);
  if (rest.length && addBlock("more", `${key}/plots`, `${rest.length} more`).open) {
    rest.forEach(addPlot);
  }
}

/**
 * @param {number} row
 * @param {string} key
 * @param {NumberedBand[]} bands
 */
function addThread(row, key, bands) {
  const block = addBlock("thread", key, legend.rows[row].label, row);
  let top = block.top + PADDING;
  bands.sort((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind) || a.detail - b.detail);
  for (const band of bands) {
    const height = HEIGHTS[band.kind];
    if (["gap", "plot", "cpu"].includes(band.kind)) continue;
    if (!block.open && (band.kind === "mark" || block.bands.length)) continue;
    block.bands.push({ ...band, top, height });
    top += height;
  }
  // The CPU states share one strip.
  const states = bands.filter(({ kind }) => kind === "cpu");
  const height = block.bands.length ? HEIGHTS.cpu : HEIGHTS.span;
  if (states.length && (block.open || !block.bands.length)) {
    block.bands.push(...states.map((band) => ({ ...band, top, height })));
    top += height;
  }
  block.height = Math.max(HEADING, top + PADDING - block.top);
  layout.height = block.top + block.height;
  const gaps = bands.find((band) => band.kind === "gap");
  if (gaps) block.bands.push({ ...gaps, top: block.top, height: block.height });
  if (block.open) addPlots(row, key, bands.filter((band) => band.kind === "plot"));
  return block;
}

/**
 * The keys of a row's host, process and thread.
 * @param {number} row
 */
export function foldKeysOf(row) {
  const { host, process, pid, tid, label } = legend.rows[row];
  return [host, `${host}/${process}`, `${host}/${pid}/${tid ?? label}`];
}

export function updateLayout() {
  const { processes, version, switched } = layout.builtFor;
  if (processes === legend.processes && version === legend.version && switched === view.switched) return;
  layout.builtFor = { processes: legend.processes, version: legend.version, switched: view.switched };
  Object.assign(layout, { blocks: [], homes: new Map(), height: 0 });
  layout.plots = legend.bands.filter((band) => band.kind === "plot").length;

  const bandsOf = legend.rows.map(() => /** @type {NumberedBand[]} */ ([]));
  for (const band of legend.bands) bandsOf[band.row].push(band);
  const byName = new Intl.Collator("en", { numeric: true });
  const rows = legend.rows.filter((row) => bandsOf[row.id].length && !row.gone && isInJob(row));
  // Processes without a rank, such as launchers, come after the ranks.
  rows.sort((a, b) => byName.compare(a.host, b.host) || (a.rank >>> 0) - (b.rank >>> 0) || a.pid - b.pid ||
    a.process.localeCompare(b.process) || (a.tid ?? Infinity) - (b.tid ?? Infinity) ||
    byName.compare(a.label, b.label));

  let host, process;
  for (const row of rows) {
    const [, processKey, threadKey] = foldKeysOf(row.id);
    if (host?.key !== row.host) host = addBlock("host", row.host, row.host);
    if (host.open && process?.key !== processKey) {
      process = addBlock("process", processKey, row.process);
    }
    const hiding = host.open ? process : host;
    layout.homes.set(row.id, hiding?.open === false ? hiding :
      addThread(row.id, threadKey, bandsOf[row.id]));
  }
}

/**
 * @param {number} top
 * @param {number} bottom
 */
export function blocksBetween(top, bottom) {
  return layout.blocks.filter((block) => block.top + block.height > top && block.top <= bottom);
}
