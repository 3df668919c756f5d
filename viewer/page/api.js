// The server's routes. This module's own address carries the token, so relative ones do too.

/**
 * @typedef {object} Status
 * @property {string} instance Differs from one start of the server to the next.
 * @property {string} directory
 * @property {number} first_ns
 * @property {number} end_ns
 * @property {number} summarized_ns
 * @property {"live" | "stopped" | "complete"} state
 * @property {number} events
 * @property {number} dropped
 * @property {number} samples
 * @property {string} notice
 * @property {Finding[]} findings Slowdowns, hangs and growing memory.
 *
 * @typedef {{text: string, activity: string}} Name
 * @typedef {{host: string, process: string, rank: number, pid: number, label: string}} Row
 * @typedef {"span" | "state" | "mark" | "interval" | "gap" | "plot"} BandKind
 * @typedef {{row: number, kind: BandKind, detail: number, is_gauge: boolean}} Band `detail` is a depth or a name.
 *
 * @typedef {object} LegendChanges
 * @property {number} version
 * @property {(Name & {id: number})[]} names
 * @property {(Row & {id: number})[]} rows
 * @property {(Band & {id: number})[]} bands
 *
 * @typedef {{from_row: number, from_ns: number, to_row: number, to_ns: number, name: number}} Arrow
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
 * @typedef {{label: string, host: string, pid: number, tid: number}} Worker
 * @typedef {{text: string, from_ns: number, to_ns: number, worker?: Worker}} Finding
 * @typedef {{name: string, count: number, total_ns: number, self_ns: number}} SpanTotal
 * @typedef {{findings: Finding[], spans: SpanTotal[], notes: string[], unknown: Record<string, string[]>}} Report
 *
 * @typedef {object} Answers
 * @property {Status} status
 * @property {LegendChanges} legend
 * @property {Timeline} timeline
 * @property {{found?: Detail}} detail
 * @property {{found?: Detail}} find
 * @property {Report} report
 */

/**
 * @template {keyof Answers} Route
 * @param {Route} route
 * @param {Record<string, string | number>} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[Route]>}
 */
export async function ask(route, query = {}, signal = undefined) {
  const url = new URL(`api/${route}`, import.meta.url);
  for (const [key, value] of Object.entries(query)) {
    url.searchParams.set(key, String(typeof value === "number" ? Math.round(value) : value));
  }
  const response = await fetch(url, { signal });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * Wraps a job so that one run is under way at most. Calls made meanwhile cause one more run.
 * @param {() => Promise<void>} job
 * @param {(error: unknown) => void} onError
 */
export function oneAtATime(job, onError) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await job().catch(onError);
    }
    running = false;
  };
}
