// The choice of a job, and the wall clock. Both come from the trace's index.

import { ask } from "./api.js";
import { Derived } from "./derived.js";
import { action, byId, make, setChoice, setText, syncList } from "./dom.js";
import { duration, exactCount, useWallClock } from "./format.js";
import { legend } from "./legend.js";
import { inTurn } from "./pick.js";
import { trace, versionOf } from "./trace.js";
import { changeView, keepInHistory, limitExtent, requestRender, setOptions, view } from "./view.js";

/**
 * @typedef {{id: string, command: string, arguments: string | null, scheduler_id: string | null, start: string,
 *   from_ns: number, to_ns: number, duration_ns: number, processes: number, events: number, samples: number,
 *   dropped: number, state: string}} Job As in `corering jobs`.
 *
 * @typedef {object} Jobs
 * @property {number} count
 * @property {number} matches Of the text that was asked for.
 * @property {Job[]} jobs The newest of those.
 * @property {Job & {process_keys: string[]}} [chosen]
 * @property {import("./format.js").ClockSetting[]} clock
 */

/** A trace that is longer shows the time of day, unless the user says otherwise. */
const LONG_TRACE_NS = 3600e9;

const census = new Derived((_, signal) => ask("jobs", {}, signal), { restMs: 3000, cancels: true });
const listing = new Derived((/** @type {string} */ text, signal) => ask("jobs", { text }, signal),
  { settleMs: 150, restMs: 3000, cancels: true });

const dialog = /** @type {HTMLDialogElement} */ (byId("jobs"));
const filter = /** @type {HTMLInputElement} */ (byId("jobs-filter"));

/** Once it is known. */
export function chosenJob() {
  return view.job && census.fits ? census.answer?.chosen : undefined;
}

/** @param {string} job */
function choose(job) {
  dialog.close();
  keepInHistory();
  changeView({ job, whole: true, follow: false, selection: null, place: null, picked: null, scroll: 0 });
}

/** @param {Job} job */
function jobRow(job) {
  const { id, command, scheduler_id: scheduled, start, duration_ns: length, processes, events, state } = job;
  const name = make("td", "", action("link", () => choose(id), command), make("span", "quiet", ` ${job.arguments ?? ""}`));
  const row = make("tr", id === view.job ? "chosen" : "", name,
    ...[scheduled ? `${id} (${scheduled})` : id, start, duration(length), exactCount(processes), exactCount(events), state]
      .map((text) => make("td", "", text)));
  row.dataset.key = `${id} ${start}`;
  return row;
}

/** @param {string} version */
function renderList(version) {
  listing.want(filter.value.trim(), version);
  const { answer, fits, error } = listing;
  const { jobs = [], matches = 0 } = answer ?? {};
  byId("job-rows").classList.toggle("stale", !fits || Boolean(error));
  syncList(byId("job-rows"), jobs.map(jobRow));
  setText("jobs-state", error || (!fits ? "Loading…"
    : jobs.length < matches ? `The newest ${jobs.length} of ${exactCount(matches)}` : exactCount(matches, "job")));
}

function showsWallClock() {
  const kind = view.options["time.clock"];
  return kind ? kind === "wall" : (trace.status?.end_ns ?? 0) > LONG_TRACE_NS;
}

export function toggleClock() {
  setOptions({ "time.clock": showsWallClock() ? "trace" : "wall" });
}

/** @type {Job | undefined} */
let applied;

export function renderJobs() {
  const version = versionOf({ from: 0, to: Infinity });
  census.want("", version);
  const [{ answer, fits, error }, job] = [census, chosenJob()];
  if (job !== applied) {
    applied = job;
    legend.processes = job && new Set(job.process_keys);
    limitExtent(job && { from: job.from_ns, to: job.state === "ended" ? job.to_ns + 1 : Infinity });
  }
  const isWall = showsWallClock() && Boolean(answer?.clock.length);
  useWallClock(answer && isWall ? answer.clock : [], trace.status?.end_ns ?? 0);
  setChoice("clock", isWall ? "wall" : "trace");

  const name = !view.job ? `All ${exactCount(answer?.count ?? 0, "job")}`
    : `${job?.command ?? (fits ? "No such job:" : "Job")} ${view.job}`;
  Object.assign(setText("job", name), { hidden: !view.job && (answer?.count ?? 0) < 2, title: error || `${name}: choose a job (G)` });
  if (dialog.open) renderList(version);
}

export function showJobs() {
  dialog.showModal();
  filter.select();
  requestRender();
}

/** The list may not have caught up with the typing, so it asks for itself. */
async function chooseFirst() {
  const { jobs: [first] } = await ask("jobs", { text: filter.value.trim() });
  if (first && dialog.open) choose(first.id);
}

export function setUpJobs() {
  byId("job").addEventListener("click", showJobs);
  byId("all-jobs").addEventListener("click", () => choose(""));
  filter.addEventListener("input", requestRender);
  filter.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    inTurn(chooseFirst);
  });
  for (const button of byId("clock").querySelectorAll("button")) {
    button.addEventListener("click", () => setOptions({ "time.clock": button.value }));
  }
}
