// What the server last said about the trace, and whether it still answers.

import { abandonRequests, ask } from "./api.js";
import { requestRender, setExtent } from "./view.js";

/** @import { Status } from "./api.js" */
/** @import { Range } from "./view.js" */

const POLL_MS = 80;
const IDLE_POLL_MS = 500;
const REST_FACTOR = 4;
const LONGEST_REST_MS = 2000;
const SILENT_MS = 3000;
const LATE_NS = 2e9;

export const trace = {
  /** @type {Status | null} */
  status: null,
  silent: false,
};

/**
 * Changes whenever the events of a range may have changed.
 * @param {Range} range
 */
export function versionOf({ from, to }) {
  if (!trace.status) return "";
  const { revision, state, first_ns: first, end_ns: end } = trace.status;
  return [revision, state, Math.max(from, first), Math.min(to, end)].join();
}

/**
 * Likewise for what comes from the summary. That also gains intervals, arrows and the ends of spans
 * from later events.
 * @param {Range} range
 */
export function summaryVersionOf(range) {
  const { summarized_ns: summarized = 0, end_ns: end = 0 } = trace.status ?? {};
  const later = [Math.floor(summarized / LATE_NS), summarized >= end];
  return [versionOf(range), Math.min(range.to, summarized), ...later].join();
}

/** @param {boolean} silent */
function setSilent(silent) {
  if (silent !== trace.silent) requestRender();
  trace.silent = silent;
}

/** @param {Status} status */
function take(status) {
  const before = trace.status;
  if (before && before.start_realtime_ns !== status.start_realtime_ns) {
    history.replaceState(null, "", "#");
    location.reload();
  } else if (before && before.instance !== status.instance) {
    location.reload();
  } else if (JSON.stringify(status) !== JSON.stringify(before)) {
    trace.status = status;
    setExtent(status);
  }
}

export async function watchTrace() {
  if (!document.hidden) {
    const timer = setTimeout(() => setSilent(true), SILENT_MS);
    const status = await ask("status").catch(abandonRequests);
    clearTimeout(timer);
    setSilent(!status);
    if (status) take(status);
  }
  // A browser that is slow to draw gets time for the user's keys.
  const start = performance.now();
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const rest = Math.min(REST_FACTOR * (performance.now() - start), LONGEST_REST_MS);
  const isLive = trace.status?.state === "live" && !trace.silent;
  setTimeout(watchTrace, Math.max(rest, isLive ? POLL_MS : IDLE_POLL_MS));
}
