// The view of how long one name took each time: a histogram, with links to the slowest beside it.

import { ask } from "./api.js";
import { colorOf } from "./colors.js";
import { action, byId, choices, make, setChoice, setText, syncList, withId } from "./dom.js";
import { count, duration, durationRange, exactCount, exactDuration, roughInstant } from "./format.js";
import { legend, nameOf, updateLegend } from "./legend.js";
import { listedAs } from "./name_labels.js";
import { goToDetail, inTurn } from "./pick.js";
import { Scoped } from "./scoped.js";
import { hideTooltip, showFacts } from "./tooltip.js";
import { keepInHistory, setOptions, view } from "./view.js";

/**
 * @typedef {{duration_ns: number, begin_ns: number, drawn_ns: number, band: number | null, cut: boolean}} Instance
 *
 * @typedef {object} Spread
 * @property {string} name
 * @property {number} count
 * @property {number} cut Those of which only a part counts.
 * @property {number} min_ns
 * @property {number} p50_ns
 * @property {number} p90_ns
 * @property {number} p99_ns
 * @property {number} max_ns
 * @property {[number, number][]} buckets Where each starts, and its count. The last is empty.
 * @property {Instance[]} slowest Of those between `least` and `most`.
 *
 * @typedef {{names: {name: string, count: number}[], name_count: number, chosen?: Spread, dropped: number}} Durations
 * @typedef {{least: number, most: number, count: number, time: number}} Bar
 */

const MOST_BARS = 40;
const FEWEST_BARS = 12;
const TICK_DISTANCE = 90;

const durations = new Scoped("durations", 100);
const select = Object.assign(withId("durations-name", make("select", "")), { ariaLabel: "Name" });

/** @type {Bar[]} */
let bars = [];

/**
 * Joins buckets into bars that are about equally wide on a logarithmic axis.
 * @param {Spread} spread
 */
function barsOf({ buckets, count, min_ns: min, max_ns: max }) {
  const wanted = Math.max(FEWEST_BARS, Math.min(MOST_BARS, 3 * Math.sqrt(count)));
  const start = Math.max(1, buckets[0][0]);
  const width = Math.log(buckets[buckets.length - 1][0] / start) / wanted || 1;
  /** @type {Map<number, Bar>} */
  const joined = new Map();
  buckets.slice(0, -1).forEach(([least, count], at) => {
    const place = Math.floor(Math.log(Math.max(1, least) / start) / width);
    const bar = joined.get(place) ?? { least, most: 0, count: 0, time: 0 };
    bar.most = buckets[at + 1][0] - 1;
    bar.count += count;
    bar.time += count * Math.max(min, Math.min(max, (least + bar.most) / 2));
    joined.set(place, bar);
  });
  return [...joined.values()];
}

function chosenLimits() {
  const match = /^(\d{1,18})-(\d{1,18})$/.exec(view.options["durations.bar"] ?? "");
  return match && { least: Number(match[1]), most: Number(match[2]) };
}

/** @param {Bar | undefined} bar */
function chooseBar(bar) {
  const name = view.options["durations.name"] ?? durations.answer?.chosen?.name ?? "";
  setOptions({ "durations.name": name, "durations.bar": bar ? `${bar.least}-${bar.most}` : "" });
}

/** @param {string} name */
export function durationsOptions(name) {
  return { "durations.name": name, "durations.bar": "" };
}

/**
 * @param {string} name
 * @param {Instance} instance
 */
async function visit(name, { band, drawn_ns: from }) {
  await updateLegend();
  const id = legend.names.findIndex(({ text }) => text === name);
  const { found } = band === null ? {} : await ask("detail", { band, ...(id < 0 ? {} : { name: id }), from, to: from + 1 });
  if (!found) throw new Error("This one is not in the timeline.");
  keepInHistory();
  await goToDetail(found);
}

/** @param {Spread} spread */
function drawBars(spread) {
  const measure = view.options["durations.height"] === "time" ? "time" : "count";
  const [limits, color] = [chosenLimits(), colorOf(nameOf(spread.name))];
  const highest = Math.max(1, ...bars.map((bar) => bar[measure]));
  const width = byId("bars").clientWidth / bars.length;
  const every = Math.ceil(TICK_DISTANCE / width);
  const step = (bars[0].most + 1 - bars[0].least) / Math.max(1, bars[0].least);
  /** @param {Bar} bar */
  const labelOf = (bar) => (measure === "count" ? count(bar.count) : duration(bar.time));
  setChoice("durations-height", measure);
  syncList(byId("bars"), bars.map((bar, at) => {
    const fill = make("span", "fill", make("span", "", bar.count && width > 7 * labelOf(bar).length + 6 ? labelOf(bar) : ""));
    fill.style.cssText = bar.count ? `height: max(3px, ${(100 * bar[measure]) / highest}%); background: ${color}` : "";
    const marks = /** @type {const} */ (["p50", "p90", "p99"])
      .filter((key) => spread.count >= 10 && spread[`${key}_ns`] >= bar.least && spread[`${key}_ns`] <= bar.most);
    const hasTick = at % every === 0 && (!at || bars.length - at >= every / 2);
    const column = make("div", `column${limits && limits.least <= bar.most && bar.least <= limits.most ? " chosen" : ""}`, fill,
      make("span", hasTick ? "tick" : "", hasTick ? duration(bar.least, step < 0.05 ? 4 : 3) : ""), make("span", "mark", marks.at(0) ?? ""));
    column.dataset.key = String(at);
    return column;
  }));
  setText("durations-scale", measure === "count" ? `Tallest bar: ${exactCount(highest)}` : `Tallest bar: about ${duration(highest)}`);
}

/** @param {Spread} spread */
function listSlowest({ name, slowest, buckets }) {
  const limits = chosenLimits();
  const among = buckets.reduce((sum, [least, count]) =>
    sum + (!limits || (least >= limits.least && least <= limits.most) ? count : 0), 0);
  const some = slowest.length < among ? `The slowest ${slowest.length} of ${exactCount(among)}` : `All ${exactCount(among)}`;
  setText("slowest-title", durations.fits ? some + (limits ? ` of ${durationRange(limits.least, limits.most + 1)}` : "") : "…");
  byId("slowest-all").hidden = !limits;
  syncList(byId("slowest"), slowest.map((instance) => {
    const { duration_ns: ns, begin_ns: begin, band, cut } = instance;
    const where = legend.rows[legend.bands[band ?? -1]?.row];
    const link = action("link", () => inTurn(() => visit(name, instance)), duration(ns) + (cut ? " (cut)" : ""));
    link.title = exactDuration(ns);
    const row = make("tr", "", make("td", "", link), make("td", "", roughInstant(begin, Math.max(ns, 1e3))),
      Object.assign(make("td", "", !where ? "" : where.rank >= 0 ? `rank ${where.rank}` : where.label),
        { title: where ? `${where.label}, ${where.process}` : "" }));
    row.dataset.key = `${band} ${begin}`;
    return row;
  }));
}

/** @param {Durations} answer */
function listNames({ names, chosen }) {
  const wanted = view.options["durations.name"] ?? chosen?.name;
  const all = !wanted || names.some(({ name }) => name === wanted) ? names : [{ name: wanted, count: chosen?.count ?? 0 }, ...names];
  // An open list would jump if a running job renewed it.
  const listed = new Set([...select.options].map(({ value }) => value));
  if (listed.size !== all.length || !all.every(({ name }) => listed.has(name))) {
    select.replaceChildren(...listedAs(all.map(({ name }) => name)).map((label, at) => new Option(label, all[at].name)));
  }
  select.value = select.title = wanted ?? "";
  select.hidden = !all.length;
}

/** @param {Durations} answer */
function notesOf({ names, name_count: all, chosen, dropped }) {
  return [
    chosen && "The axis is logarithmic. A duration includes the spans inside it.",
    chosen?.cut && `Cut by the range or without an end: ${exactCount(chosen.cut)}. Only the part that is seen counts.`,
    dropped && `Dropped events: ${exactCount(dropped)}. Spans may be missing.`,
    all > names.length && `The list has ${exactCount(names.length)} of ${exactCount(all)} names. The report links to the others.`,
  ].filter(Boolean).join(" ");
}

/** @type {unknown[]} */
let drawnFrom = [];

function render() {
  const name = view.options["durations.name"];
  durations.follow({ ...(name ? { name } : {}), ...chosenLimits() });
  const { answer, current, fits } = durations;
  const { text, stale } = durations.standing();
  const spread = answer?.chosen;
  setText("durations-state", current ? "" : text);
  for (const id of ["durations-facts", "durations-body", "durations-none", "durations-notes"]) byId(id).classList.toggle("stale", stale);
  byId("durations-body").hidden = !spread;
  setText("durations-none", !answer ? "" : name ? "This name does not occur in this range." : "There are no spans in this range.")
    .hidden = Boolean(spread);
  const inputs = [answer, fits, view.options, legend.version, byId("bars").clientWidth];
  if (!answer || inputs.every((input, at) => input === drawnFrom[at])) return;
  drawnFrom = inputs;

  listNames(answer);
  setText("durations-notes", notesOf(answer));
  syncList(byId("durations-facts"), !spread ? [] : [make("span", "", exactCount(spread.count, "time")),
    .../** @type {const} */ (["min", "p50", "p90", "p99", "max"]).map((key) => Object.assign(
      make("span", "", make("span", "quiet", `${key} `), duration(spread[`${key}_ns`])), { title: exactDuration(spread[`${key}_ns`]) }))]);
  bars = spread ? barsOf(spread) : [];
  if (!spread) return;
  drawBars(spread);
  listSlowest(spread);
  if (spread.slowest.some(({ band }) => band !== null && !legend.bands[band])) inTurn(updateLegend);
}

/** @param {MouseEvent} event */
function barUnder({ target }) {
  return bars[Number(target instanceof Element ? target.closest(".column")?.getAttribute("data-key") ?? NaN : NaN)];
}

function makeChart() {
  const chart = Object.assign(withId("bars", make("div", "")), { tabIndex: 0, role: "application",
    ariaLabel: "Histogram. The arrow keys choose a bar." });
  chart.addEventListener("click", (event) => {
    const bar = barUnder(event);
    chooseBar(bar?.count && bar.least !== chosenLimits()?.least ? bar : undefined);
  });
  chart.addEventListener("pointerleave", hideTooltip);
  chart.addEventListener("pointermove", (event) => {
    const [bar, all] = [barUnder(event), durations.answer?.chosen?.count ?? 1];
    if (!bar) return hideTooltip();
    showFacts(event, [durationRange(bar.least, bar.most + 1)],
      [["count", `${exactCount(bar.count)} (${Number(((100 * bar.count) / all).toPrecision(3))}%)`], ["in all", `about ${duration(bar.time)}`]]);
  });
  chart.addEventListener("keydown", (event) => {
    if (event.altKey || !["ArrowLeft", "ArrowRight"].includes(event.key)) return;
    event.preventDefault();
    const [filled, least] = [bars.filter((bar) => bar.count), chosenLimits()?.least];
    chooseBar(event.key === "ArrowLeft" ? filled.filter((bar) => bar.least < (least ?? Infinity)).at(-1)
      : filled.find((bar) => bar.least > (least ?? -1)));
  });
  return chart;
}

/** @param {HTMLElement} panel */
function setUp(panel) {
  select.addEventListener("change", () => setOptions(durationsOptions(select.value)));
  panel.append(
    make("div", "toolbar", select,
      choices("durations-height", { count: "Count", time: "Time" }, (value) => setOptions({ "durations.height": value })),
      withId("durations-facts", make("span", "")), Object.assign(withId("durations-state", make("span", "state")), { role: "status" })),
    withId("durations-body", make("div", "split", make("div", "chart", withId("durations-scale", make("span", "quiet")), makeChart()),
      make("aside", "", make("div", "toolbar", Object.assign(withId("slowest-title", make("strong", "")), { role: "status" }),
        withId("slowest-all", action("link", () => chooseBar(undefined), "All bars"))),
      make("table", "", make("thead", "", make("tr", "", ...["Lasted", "Began", "On"].map((title) => make("th", "", title)))),
        withId("slowest", make("tbody", "")))))),
    withId("durations-none", make("p", "empty")), withId("durations-notes", make("p", "notes")));
}

/**
 * Goes to the next name that holds the search.
 * @param {boolean} backward
 */
function search(backward) {
  const names = [...select.options].map(({ value }) => value).filter((name) => name.toLowerCase().includes(view.query.trim().toLowerCase()));
  if (backward) names.reverse();
  if (names.length) setOptions(durationsOptions(names[(names.indexOf(select.value) + 1) % names.length]));
}

/** @type {import("./views.js").View} */
export const durationsView = {
  id: "durations",
  title: "Durations",
  style: "durations.css",
  setUp,
  render,
  search,
  help: [
    ["Click a bar, or ← → in the histogram", "List the slowest of that bar"],
    ["Click a duration", "Show it in the timeline"],
    ["/, then Enter", "Choose the next name that matches"],
  ],
};
