// The view with the flame graph: what it is of, and what that is compared with.
//
// Its options in the URL: flame.of is "samples" or "spans", flame.who is "rank N" or "thread TID",
// flame.versus is "others", "before" or "FROM-TO", flame.job is the job of that range, and
// flame.scale is a key of SCALES.

import { ask } from "./api.js";
import { Derived } from "./derived.js";
import { byId, make, setText, syncList } from "./dom.js";
import { FLAME_KEYS, NO_PLACE, flameFigure, matchesText, renderFlame, stepThroughMatches } from "./flame_figure.js";
import { captionOf } from "./flame_list.js";
import { FlameTree } from "./flame_tree.js";
import { exactCount, rangeText } from "./format.js";
import { trace, versionOf } from "./trace.js";
import { extent, keepInHistory, parseRange, scope, scopeKey, setOptions, view } from "./view.js";

/** @import { Worker } from "./api.js" */
/** @import { Flame } from "./flame_tree.js" */
/** @import { Range } from "./view.js" */
/** @import { View } from "./views.js" */

const LAST_NUMBER = 2 ** 31 - 1;

function choices() {
  const { "flame.of": of, "flame.who": who = "", "flame.versus": versus = "" } = view.options;
  const [, unit = "", number = ""] = /^(rank|thread) (\d{1,9})$/.exec(who) ?? [];
  const isKnown = versus === "others" ? unit : versus === "before" || parseRange(versus);
  return { of: of === "spans" || of === "samples" ? of : trace.status?.samples ? "samples" : "spans",
    unit, number, versus: isKnown ? versus : "", baseJob: (parseRange(versus) && view.options["flame.job"]) || view.job };
}

/** @param {Range} range */
function recorded({ from, to }) {
  return { from, to: Math.max(from + 1, Math.min(to, extent.to)) };
}

/** @param {string} versus */
function baselineRange(versus) {
  return parseRange(versus) ?? (versus === "before" ? { from: 0, to: Math.max(1, scope().from) } : scope());
}

/**
 * @param {string} job
 * @param {Range} range
 */
function baselineText(job, range) {
  return (job === view.job ? "" : `job ${job}, `) + rangeText(range);
}

const flame = new Derived(async (/** @type {ReturnType<typeof choices>} */ asked, signal) => {
  const { of, unit, number, versus, baseJob } = asked;
  // Both sides of a running job must end together, though one is read after the other.
  const covered = recorded(scope());
  const baseline = versus === "others" ? covered : baselineRange(versus);
  const others = [...(Number(number) ? [`0-${Number(number) - 1}`] : []), `${Number(number) + 1}-${LAST_NUMBER}`].join();
  const query = { of, ...(versus ? covered : scope()), ...(unit && { [`${unit}s`]: number }),
    ...(versus && { base_from: baseline.from, base_to: baseline.to, base_job: baseJob }),
    ...(versus && unit && { [`base_${unit}s`]: versus === "others" ? others : number }) };
  return { ...asked, covered, baseText: baselineText(baseJob, baseline), flame: await ask("flame", query, signal) };
}, { settleMs: 150, restMs: 2000, cancels: true });

/** @typedef {NonNullable<typeof flame.answer>} Answer */

/**
 * Each says what the two sides' times are multiplied by, and how the baseline is then called.
 * @type {Record<string, (answer: Answer) => {scales: number[], baseline: string}>}
 */
const SCALES = {
  "": ({ flame: { sides }, unit, versus, baseText }) => {
    if (versus !== "others") {
      return { scales: [1, sides[0].selected_ns / (sides[1].selected_ns || 1)], baseline: `${baseText}, scaled to the same length` };
    }
    const counts = sides.map(({ ranks, threads }) => (unit === "rank" ? ranks : threads));
    const others = counts[1] === 1 ? `the one other ${unit}` : `the mean of ${exactCount(counts[1], `other ${unit}`)}`;
    return { scales: counts.map((count) => 1 / (count || 1)),
      baseline: counts[0] > 1 ? `${others} (${exactCount(counts[0], unit)} have this number, and count as their mean)` : others };
  },
  shares: (answer) => ({ scales: [1, answer.flame.times[0] / (answer.flame.times[2] || 1)], baseline: `${plainBaseline(answer)}, scaled to the same total` }),
  none: (answer) => ({ scales: [1, 1], baseline: `${plainBaseline(answer)}, not scaled` }),
};

/** @param {Answer} answer */
function plainBaseline({ unit, versus, baseText }) {
  return versus === "others" ? `all other ${unit}s together` : baseText;
}

function scaleKey() {
  return Object.hasOwn(SCALES, view.options["flame.scale"]) ? view.options["flame.scale"] : "";
}

/** @type {{answer: Answer, scale: string, tree: FlameTree, baseline: string} | null} */
let shown = null;

/** @param {Answer} answer */
function update(answer) {
  if (answer === shown?.answer && scaleKey() === shown.scale) return shown;
  const { scales = [1, 1], baseline = "" } = answer.versus ? SCALES[scaleKey()](answer) : {};
  return (shown = { answer, scale: scaleKey(), tree: new FlameTree(answer.flame, scales), baseline });
}

/**
 * Leaves equal options alone, so that a list stays open while the trace grows.
 * @param {string} id
 * @param {string[][]} options The value and the text of each.
 * @param {string} value
 */
function fill(id, options, value) {
  const select = /** @type {HTMLSelectElement} */ (byId(id));
  if (select.dataset.options !== JSON.stringify(options)) select.replaceChildren(...options.map(([key, text]) => new Option(text, key)));
  select.dataset.options = JSON.stringify(options);
  if (select.value !== value) select.value = value;
}

/** @param {Flame["workers"]} workers */
function workerOptions(workers) {
  const ranks = new Set(workers.flatMap(({ rank }) => (rank < 0 ? [] : [`rank ${rank}`])));
  // Of a thread that has called exec, the last name stays.
  const threads = new Map(workers.toSorted((a, b) => a.rank - b.rank || a.tid - b.tid)
    .map(({ rank, tid, name }) => [`thread ${tid}`, `thread ${tid} (${name}${rank < 0 ? "" : `, rank ${rank}`})`]));
  return [...[...ranks].map((rank) => [rank, rank]), ...threads];
}

function renderChoices() {
  const { of, unit, number, versus, baseJob } = choices();
  const who = unit && `${unit} ${number}`;
  const workers = workerOptions(flame.answer?.flame.workers ?? []);
  const pinned = parseRange(versus);
  fill("flame-of", [["samples", "Samples"], ["spans", "Spans"]], of);
  fill("flame-who", [["", "all threads"], ...(!who || workers.some(([key]) => key === who) ? [] : [[who, who]]), ...workers], who);
  fill("flame-versus", [["", "nothing"], ["others", `the other ${unit || (workers[0]?.[0].split(" ")[0] ?? "thread")}s`],
    ["before", "all before this range"], ...(pinned ? [[versus, baselineText(baseJob, pinned)]] : []), ["pin", "this range; then select another"]], versus);
  fill("flame-scale", [["", versus === "others" ? `per ${unit}` : "per second"], ["shares", "by shares"], ["none", "as measured"]], scaleKey());
  byId("flame-scale").hidden = !versus;
}

function pinBaseline() {
  const { from, to } = recorded(scope());
  keepInHistory();
  setOptions({ "flame.versus": `${from}-${to}`, "flame.job": view.job });
}

/**
 * @param {string} key
 * @param {string} value
 */
function onChoice(key, value) {
  if (value === "pin") return pinBaseline();
  const [[first] = [""]] = workerOptions(flame.answer?.flame.workers ?? []);
  keepInHistory();
  setOptions({ [`flame.${key}`]: value, ...(key === "of" && NO_PLACE), ...(value === "others" && !choices().unit && { "flame.who": first }) });
}

/** @param {NonNullable<typeof shown>} now */
function describe({ answer, tree, baseline }) {
  if (!answer.versus) return captionOf(tree);
  if (!answer.flame.times[2]) return [make("span", "", `The baseline has no ${answer.of}, so there is nothing to compare with.`)];
  const subject = answer.versus === "others" ? `${answer.unit} ${answer.number}` : rangeText(answer.covered);
  return [make("span", "", `${subject} against ${baseline}:`), ...captionOf(tree)];
}

function render() {
  const asked = choices();
  flame.want({ ...asked, ...{ scope: scopeKey() } }, [scope(), baselineRange(asked.versus)].map(versionOf).join());
  const { answer, current, fits, error } = flame;
  const keepsUp = fits && !error && trace.status?.state === "live";
  const now = answer && update(answer);
  const none = asked.of === "samples" && !trace.status?.samples ? "This trace has no samples. Record them with --trace cpu."
    : `There are no ${asked.of} in this range.`;
  renderChoices();
  setText("flame-state", error || (current ? "" : keepsUp && answer ? `${rangeText(answer.covered)}, updating…` : "reading…"));
  syncList(byId("flame-caption"), now && now.tree.frames.length > 1 ? describe(now) : []);
  for (const id of ["flame-caption", "flame-body", "flame-foot"]) byId(id).classList.toggle("stale", !current && !keepsUp);
  renderFlame(now && now.tree, fits ? none : "");
}

/**
 * The options that show a name, and compare a worker with the others.
 * @param {{name?: string, of: "samples" | "spans", worker?: Worker}} place
 */
export function flameOptions({ name = "", of, worker }) {
  const who = worker ? /rank \d+$/.exec(worker.label)?.[0] ?? `thread ${worker.tid}` : "";
  return { ...NO_PLACE, "flame.name": name, "flame.of": of, "flame.who": who, "flame.versus": who && "others", "flame.scale": "" };
}

/** @type {View} */
export const flameView = {
  id: "flame",
  title: "Flame graph",
  style: "flame.css",
  setUp(panel) {
    const [of, who, versus, scale] = [["of", "What to draw"], ["who", "Whose"], ["versus", "Compare with"], ["scale", "Scale the baseline"]]
      .map(([key, ariaLabel]) => {
        const select = Object.assign(make("select", ""), { id: `flame-${key}`, ariaLabel });
        select.addEventListener("change", () => onChoice(key, select.value));
        return select;
      });
    panel.append(make("div", "toolbar", of, make("label", "", "of ", who), make("label", "", "against ", versus), scale,
      Object.assign(make("span", "quiet"), { id: "flame-caption" }),
      Object.assign(make("span", "quiet"), { id: "flame-state", role: "status" })), ...flameFigure());
  },
  render,
  keys: [...FLAME_KEYS, [["b"], pinBaseline]],
  search: stepThroughMatches,
  matches: matchesText,
  help: [
    ["Click, the arrow keys, or H J K L", "Choose a frame, and list its callers and callees"],
    ["Double click, Z or Enter", "Zoom to the frame"],
    ["Backspace", "Zoom out one level"],
    ["U", "Draw the callers of the chosen name"],
    ["B", "Keep this range as the baseline, to compare the next one with"],
  ],
};
