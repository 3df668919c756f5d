// The header's account of the trace, and of anything that went wrong.

import { byId, make } from "./dom.js";
import { count, duration } from "./format.js";

/** @import { Status } from "./api.js" */

const STATES = { live: "live", stopped: "not being written", complete: "finished" };
const ERROR_MS = 4000;
const MOST_ALARMS = 4;

let errorUntil = 0;

/** @param {string} text */
function showNotice(text) {
  byId("notice").textContent = text;
  byId("notice").hidden = !text;
}

/** @param {unknown} error */
export function showError(error) {
  errorUntil = performance.now() + ERROR_MS;
  // fetch() reports a failed connection as a TypeError.
  showNotice(error instanceof TypeError ? "No answer from corering view. Is it still running?" : String(error));
}

/** @param {Status} status */
function showAlarms({ findings }) {
  const texts = findings.slice(-MOST_ALARMS).map(({ text }) => text);
  if (byId("alarms").textContent === texts.join("")) return;
  byId("alarms").replaceChildren(...texts.map((text) => make("li", "", text)));
  byId("alarms").hidden = !texts.length;
}

/** @param {Status} status */
export function showStatus(status) {
  const length = status.end_ns - status.first_ns;
  const totals = [duration(length), `${count(status.events)} events`];
  if (status.samples) totals.push(`${count(status.samples)} samples`);
  if (status.dropped) totals.push(`${count(status.dropped)} dropped`);
  if (status.summarized_ns < status.end_ns) {
    const done = Math.max(0, status.summarized_ns - status.first_ns) / length;
    totals.push(`${Math.floor(100 * done)}% summarised`);
  }
  document.title = `${status.directory} · corering`;
  byId("directory").textContent = status.directory;
  byId("totals").textContent = totals.join(" · ");
  byId("badge").textContent = STATES[status.state];
  byId("badge").className = `badge ${status.state === "stopped" ? "alarm" : status.state}`;
  byId("follow").hidden = status.state === "complete";
  showAlarms(status);
  if (performance.now() > errorUntil) showNotice(status.notice);
}
