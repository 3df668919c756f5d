// The header's account of the trace, and of anything that went wrong.

import { byId, make, setText, syncList } from "./dom.js";
import { count, duration, exactCount, instant } from "./format.js";
import { findingItem } from "./findings.js";
import { chosenJob } from "./jobs.js";
import { trace } from "./trace.js";
import { requestRender, view } from "./view.js";

/** @import { Status } from "./api.js" */

const ERROR_MS = 4000;
const MOST_ALARMS = 4;
const SILENCE = "No answer from corering view. Is it still running? What you see may be out of date.";

let failure = { text: "", until: 0 };

/**
 * For an action of the user's that failed.
 * @param {Error} error
 */
export function showError(error) {
  failure = { text: error.message, until: performance.now() + ERROR_MS };
  requestRender();
  setTimeout(requestRender, ERROR_MS);
}

/** The badge's text and class. */
function badge() {
  const { status, silent } = trace;
  if (silent) return ["no answer", "alarm"];
  if (!status) return ["connecting", ""];
  if (status.state === "complete") return ["finished", ""];
  if (chosenJob()?.state === "ended") return ["job has ended", ""];
  if (status.state === "stopped") return ["not being written", "alarm"];
  return status.paused ? ["paused", "alarm"] : ["live", "live"];
}

/**
 * @param {Status} status
 * @param {typeof count} counted
 */
function totalsOf(status, counted) {
  const length = status.end_ns - status.first_ns;
  const job = chosenJob();
  const { samples, dropped } = job ?? status;
  if (view.job && !job) return "";
  const totals = [duration(job?.duration_ns ?? length), counted(job?.events ?? status.events - status.deleted_events, "event")];
  if (samples) totals.push(counted(samples, "sample") + (status.partly_deleted && !job ? " ever" : ""));
  if (dropped) totals.push(`${counted(dropped)} dropped`);
  if (status.summarized_ns < status.end_ns) {
    const done = Math.max(0, status.summarized_ns - status.first_ns) / length;
    totals.push(`${Math.floor(100 * done)}% summarised`);
  }
  return totals.join(" · ");
}

export function renderHeader() {
  const { status, silent } = trace;
  const [text, className] = badge();
  const notice = silent ? SILENCE : performance.now() < failure.until ? failure.text : status?.notice ?? "";
  setText("badge", text).className = `badge ${className}`;
  setText("notice", notice).hidden = !notice;
  document.body.classList.toggle("silent", silent);
  if (!status) return;

  document.title = `${status.directory} · corering`;
  setText("directory", status.directory).title = status.directory;
  setText("totals", totalsOf(status, count)).title = totalsOf(status, exactCount);
  byId("deleted").hidden = !status.partly_deleted;
  byId("deleted").title = `keep_size has deleted ${exactCount(status.deleted_events, "event")}. ` +
    `What is left begins at ${instant(status.first_ns, 1e6)}.`;
  byId("follow").hidden = status.state === "complete" || chosenJob()?.state === "ended";
  byId("follow").setAttribute("aria-pressed", String(view.follow));

  const alarms = status.findings.filter(({ job }) => !view.job || job === view.job);
  const earlier = alarms.length - MOST_ALARMS;
  byId("alarms").hidden = !alarms.length;
  syncList(byId("alarms"), [...alarms.slice(-MOST_ALARMS).map((alarm) => findingItem(alarm)),
    ...(earlier > 0 ? [make("li", "quiet", `${count(earlier, "earlier finding")} in the report of the whole run`)] : [])]);
}
