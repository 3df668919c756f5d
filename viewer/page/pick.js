// The ways to pick one span, task or event: by its place, by an arrow, and by the keys.

import { ask } from "./api.js";
import { reveal } from "./labels.js";
import { blocksBetween, layout } from "./layout.js";
import { legend, updateLegend } from "./legend.js";
import { showError } from "./status.js";
import { changeView, extent, keepInHistory, showRange, view, zoomTo } from "./view.js";

/** @import { Arrow, Detail } from "./api.js" */
/** @import { Frame } from "./frame.js" */

let queue = Promise.resolve();

/**
 * Each step starts from the one before, so none is lost however quickly keys are pressed.
 * @param {() => Promise<unknown>} step
 */
export function inTurn(step) {
  queue = queue.then(step).then(() => {}, showError);
}

/** @param {Pick<Detail, "begin_ns" | "end_ns">} detail */
export function rangeOf({ begin_ns: from, end_ns: to = extent.to }) {
  return { from, to: Math.max(to, from + 1) };
}

/** @param {Detail} detail */
export function pick({ band, name, begin_ns: at }) {
  changeView({ picked: { band, name, at: Math.max(at, extent.from) }, place: null });
}

/** @param {Detail} detail */
export async function goToDetail(detail) {
  await updateLegend();
  pick(detail);
  changeView({ tab: "timeline" });
  const { from, to } = rangeOf(detail);
  const half = Math.min(view.to - view.from, 1e6) / 2;
  // An event of one moment has no length to zoom to.
  if (to - from > 1) zoomTo({ from, to });
  else showRange(from - half, from + half);
  reveal(legend.bands[detail.band].row, detail.band);
}

export async function pickedDetail(picked = view.picked, signal = new AbortController().signal) {
  if (!picked) return undefined;
  const { band, name, at } = picked;
  return (await ask("detail", { band, name, from: at, to: at + 1 }, signal)).found;
}

/**
 * The row and the time of one end of an arrow, and the kind of band on which it lies.
 * @param {Arrow} arrow
 * @param {boolean} head
 */
export function endOf(arrow, head) {
  const kinds = { message: ["mark", "mark"], creation: ["mark", "span"], dependence: ["span", "span"],
    launch: ["span", "interval"] }[arrow.kind];
  return head ? { row: arrow.to_row, ns: arrow.to_ns, kind: kinds[1], name: arrow.name, isEnd: false }
    : { row: arrow.from_row, ns: arrow.from_ns, kind: kinds[0], name: arrow.from_name, isEnd: arrow.kind === "dependence" };
}

/**
 * @param {Arrow} arrow
 * @param {boolean} head
 */
export function follow(arrow, head) {
  return visitPoint(endOf(arrow, head));
}

/**
 * Goes to what begins, or ends, at this very time.
 * @param {{row: number | null, ns: number, kind: string, isEnd: boolean}} point
 */
export async function visitPoint({ row, ns, kind, isEnd }) {
  await updateLegend();
  const from = Math.max(0, isEnd ? ns - 1 : ns);
  for (const band of legend.bands.filter((band) => band.row === row && band.kind === kind)) {
    const { found } = await ask("detail", { band: band.id, from, to: from + 1 });
    if (!found || (isEnd ? found.end_ns : found.begin_ns) !== ns) continue;
    keepInHistory();
    return goToDetail(found);
  }
  throw new Error("That place is not in the timeline.");
}

/**
 * Picks the next thing in view on the picked band, or the one before.
 * @param {Frame} frame
 * @param {number} direction 1 or -1.
 */
export async function pickAlong(frame, direction) {
  const detail = await pickedDetail();
  if (!detail) return pickAcross(frame, 1);
  const { from, to } = rangeOf(detail);
  const shades = frame.cells.get(detail.band)?.shades ?? [];
  const last = shades.length - 1;
  const start = Math.max(0, Math.min(last, frame.columnAt(direction > 0 ? to : from - 1)));
  for (let column = start; column >= 0 && column <= last; column += direction) {
    const times = direction > 0 ? { from: Math.max(to, frame.timeOf(column)), to: frame.timeOf(column + 1) }
      : { from: frame.timeOf(column), to: Math.min(from, frame.timeOf(column + 1)) };
    if (!shades[column] || times.from >= times.to) continue;
    const { found } = await ask("detail", { band: detail.band, ...times });
    if (found) return pick(found);
  }
}

/**
 * Picks the nearest thing on the band below the picked one, or above it.
 * @param {Frame} frame
 * @param {number} direction 1 or -1.
 */
export async function pickAcross(frame, direction) {
  const blocks = view.picked ? layout.blocks : blocksBetween(view.scroll, Infinity);
  const bands = blocks.flatMap((block) => block.bands).filter(({ id }) => frame.cells.has(id));
  if (direction < 0) bands.reverse();
  const band = bands[bands.findIndex(({ id }) => id === view.picked?.band) + 1];
  const cells = band && frame.cells.get(band.id);
  if (!cells) return;
  const near = frame.columnAt(view.picked?.at ?? (view.from + view.to) / 2);
  const [column] = [...cells.shades.keys()].filter((at) => cells.shades[at])
    .sort((a, b) => Math.abs(a - near) - Math.abs(b - near));
  const { found } = await ask("detail",
    { band: band.id, name: cells.names[column], from: frame.timeOf(column), to: frame.timeOf(column + 1) });
  if (!found) return;
  pick(found);
  reveal(band.row, band.id);
}
