// The server's routes. This module's own address carries the token, so relative ones do too.

import { view } from "./view.js";

/**
 * @typedef {object} Status
 * @property {string} instance Differs from one start of the server to the next.
 * @property {number} start_realtime_ns Differs from one trace in the folder to the next.
 * @property {number} revision Grows whenever the summary starts over.
 * @property {string} directory
 * @property {number} first_ns
 * @property {number} end_ns
 * @property {number} summarized_ns
 * @property {"live" | "stopped" | "complete"} state
 * @property {boolean} paused
 * @property {boolean} partly_deleted
 * @property {number} events
 * @property {number} deleted_events Those of `events` that are gone.
 * @property {number} dropped
 * @property {number} samples
 * @property {string} notice
 * @property {Finding[]} findings Slowdowns, hangs and growing memory.
 *
 * @typedef {{text: string, activity: string}} Name
 * @typedef {{host: string, process: string, rank: number, pid: number, label: string, key: string, gone?: boolean}} Row
 * @typedef {"span" | "state" | "mark" | "interval" | "gap" | "cpu" | "plot"} BandKind
 * @typedef {{row: number, kind: BandKind, detail: number, is_gauge: boolean}} Band `detail` is a depth, a name or a CPU state.
 *
 * @typedef {object} LegendChanges
 * @property {number} version
 * @property {(Name & {id: number})[]} names
 * @property {(Row & {id: number})[]} rows
 * @property {(Band & {id: number})[]} bands
 *
 * @typedef {object} Arrow
 * @property {"message" | "dependence" | "creation" | "launch"} kind
 * @property {number} from_row
 * @property {number} from_ns
 * @property {number} from_name Of the task that is depended on.
 * @property {number} to_row
 * @property {number} to_ns
 * @property {number} name
 *
 * @typedef {object} Timeline
 * @property {number} origin_ns
 * @property {number} column_ns
 * @property {number} columns
 * @property {number} ready_ns Nothing is known of later times yet.
 * @property {number} legend_version
 * @property {number[]} events For each column.
 * @property {{band: number, data: string}[]} bands
 * @property {Arrow[]} arrows
 * @property {"none" | "some" | "all"} arrow_cover
 *
 * @typedef {object} Detail
 * @property {number} band
 * @property {number} name
 * @property {string} kind
 * @property {number} begin_ns
 * @property {number} [end_ns] Missing if it has not ended.
 * @property {boolean} truncated
 * @property {Record<string, string>} fields
 *
 * @typedef {{label: string, host: string, pid: number, tid: number, job?: string}} Worker
 * @typedef {{text: string, kind: string, name?: string, share: number, gpu?: string, function?: string, span?: string,
 *   job?: string, shape?: string, readings?: {at_ns: number, bytes: number}[],
 *   from_ns: number, to_ns: number, worker?: Worker}} Finding
 * @typedef {{name: string, activity?: string, count: number, total_ns: number, self_ns: number}} SpanTotal
 * @typedef {{findings: Finding[], spans: SpanTotal[], matrix: unknown[], notes: string[], unknown: Record<string, string[]>,
 *   trace: {worker_ns: number}}} Report
 *
 * @typedef {object} Answers
 * @property {Status} status
 * @property {LegendChanges} legend
 * @property {Timeline} timeline
 * @property {{found?: Detail}} detail
 * @property {{found?: Detail, number?: number, matches?: number}} find
 * @property {Report} report
 * @property {import("./matrix.js").Messages} matrix
 * @property {import("./durations.js").Durations} durations
 * @property {import("./jobs.js").Jobs} jobs
 * @property {{from_ns: number, last_ns?: number}} range
 * @property {import("./flame_tree.js").Flame} flame
 * @property {import("./inside.js").Inside} inside
 * @property {import("./heatmap.js").Heat & {read_ns: number, finest_ns: number, is_reading: boolean}} overview
 * @property {import("./heatmap.js").Heat} closeup
 */

/** @type {Partial<Record<keyof Answers, number>>} A report may rightly take long. */
const PATIENCE_MS = { status: 8000, report: 3600e3, matrix: 3600e3, durations: 3600e3, jobs: 3600e3, flame: 3600e3, inside: 3600e3, closeup: 3600e3 };
const USUAL_PATIENCE_MS = 30e3;

let connection = new AbortController();

/** Ends all requests. Once the server is found silent, they would only hang. */
export function abandonRequests() {
  connection.abort();
  connection = new AbortController();
}

/**
 * @template {keyof Answers} Route
 * @param {Route} route
 * @param {Record<string, string | number>} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[Route]>}
 */
export async function ask(route, query = {}, signal = connection.signal) {
  const url = new URL(`api/${route}`, import.meta.url);
  if (view.job) url.searchParams.set("job", view.job);
  for (const [key, value] of Object.entries(query)) {
    url.searchParams.set(key, String(typeof value === "number" ? Math.round(value) : value));
  }
  const timeout = AbortSignal.timeout(PATIENCE_MS[route] ?? USUAL_PATIENCE_MS);
  const { ok, text } = await fetch(url, { signal: AbortSignal.any([signal, connection.signal, timeout]) })
    .then(async (response) => ({ ok: response.ok, text: await response.text() }))
    .catch(() => ({ ok: false, text: "No answer from corering view." }));
  if (!ok) throw new Error(text.trim());
  return JSON.parse(text);
}
