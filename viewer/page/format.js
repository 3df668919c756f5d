// Times, sizes and counts as text. Times are written as the command line writes and reads them.

/**
 * From `ns` of the trace on, the server's clock goes on from this time since 1970, in this zone.
 * @typedef {{ns: number, seconds: number, fraction_ns: number, zone_seconds: number}} ClockSetting
 */

/** @type {[number, string][]} */
const UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
/** @type {[number, string][]} */
const LONG_UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
/** From here on, a time has several parts. */
const LONG_NS = 119.5e9;

let wall = { settings: /** @type {ClockSetting[]} */ ([]), needsDate: false };

/** @param {number} ns */
function unitOf(ns) {
  return UNITS.find(([size]) => Math.abs(ns) >= size) ?? UNITS[3];
}

/**
 * How many decimals of a unit tell one step from the next.
 * @param {number} unit
 * @param {number} step
 */
function decimalsFor(unit, step) {
  return Math.max(0, Math.ceil(Math.log10(unit / Math.max(step, 1)) - 1e-9));
}

/**
 * Whole seconds and their decimals, rounded so as to tell one step from the next.
 * @param {number} ns
 * @param {number} step
 */
function secondsOf(ns, step) {
  const decimals = decimalsFor(1e9, step);
  const units = Math.round((ns % 1e9) / 10 ** (9 - decimals));
  const whole = Math.floor(ns / 1e9) + Math.floor(units / 10 ** decimals);
  return { whole, fraction: decimals ? `.${String(units % 10 ** decimals).padStart(decimals, "0")}` : "" };
}

/**
 * As in "3 h 12 min 5.25 s".
 * @param {number} seconds
 */
function inParts(seconds, fraction = "") {
  return LONG_UNITS.flatMap(([size, unit], at) => {
    const value = Math.floor((at ? seconds % LONG_UNITS[at - 1][0] : seconds) / size) + (size > 1 ? "" : fraction);
    return value === "0" ? [] : [`${value} ${unit}`];
  }).join(" ");
}

/** @param {number} ns */
export function duration(ns, digits = 3) {
  if (ns >= LONG_NS) {
    const last = ns >= 86400e9 ? 3600 : ns >= 3600e9 ? 60 : 1;
    return inParts(last * Math.round(ns / 1e9 / last));
  }
  const rounded = Number(ns.toPrecision(digits));
  const [size, unit] = unitOf(rounded);
  return `${Number((rounded / size).toPrecision(digits))} ${unit}`;
}

/**
 * @param {number} ns
 * @param {number} step
 */
function elapsed(ns, step) {
  if (ns >= LONG_NS) {
    const { whole, fraction } = secondsOf(ns, step);
    return inParts(whole, fraction);
  }
  const [size, unit] = unitOf(Math.max(ns, step));
  return ns ? `${(ns / size).toFixed(decimalsFor(size, step))} ${unit}` : "0";
}

/**
 * What the wall clock showed: seconds since 1970 in its own zone, and nanoseconds after those.
 * @param {number} ns
 */
function wallAt(ns) {
  const setting = wall.settings.filter((setting) => setting.ns <= ns).at(-1) ?? wall.settings[0];
  const after = ns - setting.ns + setting.fraction_ns;
  const whole = Math.floor(after / 1e9);
  return { seconds: setting.seconds + setting.zone_seconds + whole, after: after - whole * 1e9 };
}

/**
 * @param {number} ns
 * @param {number} step
 */
function dateAndTime(ns, step) {
  const { seconds, after } = wallAt(ns);
  const { whole, fraction } = secondsOf(after, step);
  const [date, time] = new Date(1000 * (seconds + whole)).toISOString().split("T");
  return [date, step >= 60e9 ? time.slice(0, 5) : time.slice(0, 8) + fraction];
}

/**
 * From now on, moments are times of day. Without settings, they count from the start of the trace.
 * @param {ClockSetting[]} settings
 * @param {number} end Of the trace.
 */
export function useWallClock(settings, end) {
  wall = { settings, needsDate: false };
  wall.needsDate = settings.some(({ ns }) => dateAndTime(ns, 1)[0] !== dateAndTime(end, 1)[0]);
}

/**
 * A moment, with the digits that tell it from one `step` later. `--from` takes it as it is.
 * @param {number} ns
 * @param {number} step
 */
export function instant(ns, step) {
  return wall.settings.length ? dateAndTime(ns, step).slice(wall.needsDate ? 0 : 1).join(" ") : elapsed(ns, step);
}

/**
 * Like instant(), but however long `step` is, it keeps three digits and whole seconds.
 * @param {number} ns
 * @param {number} step
 */
export function roughInstant(ns, step) {
  return instant(ns, Math.min(step, ns / 100, 1e9));
}

/**
 * Like instant(), but the date stands only in place of midnight.
 * @param {number} ns
 * @param {number} step
 */
export function tickLabel(ns, step) {
  if (!wall.settings.length) return elapsed(ns, step);
  const [date, time] = dateAndTime(ns, step);
  return time === "00:00" || step >= 86400e9 ? date : time;
}

/**
 * How far a moment is past a multiple of `step` on the clock that is shown.
 * @param {number} ns
 * @param {number} step It divides a second, or is whole seconds.
 */
export function pastRound(ns, step) {
  if (!wall.settings.length) return ns % step;
  const { seconds, after } = wallAt(ns);
  return step < 1e9 ? after % step : (seconds % (step / 1e9)) * 1e9 + after;
}

/** @param {{from: number, to: number}} range */
export function rangeText({ from, to }) {
  const [first, last] = [from, to].map((ns) => instant(ns, (to - from) / 1000));
  const date = wall.needsDate ? first.slice(0, first.indexOf(" ") + 1) : "";
  return `${first} to ${last.startsWith(date) ? last.slice(date.length) : last}`;
}

/** @param {number} ns */
export function exactDuration(ns) {
  return ns ? elapsed(ns, 1) : "0 ns";
}

/**
 * @param {number} least
 * @param {number} most
 */
export function durationRange(least, most) {
  return [least, most].map((ns) => (ns ? elapsed(ns, (most - least) / 5) : "0 ns")).join(" to ");
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(SIZES.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const scaled = bytes / 1024 ** power;
  return `${scaled >= 999.5 ? Math.round(scaled) : Number(scaled.toPrecision(3))} ${SIZES[power]}`;
}

/**
 * Returns a function that writes a number, and a noun that agrees with it.
 * @param {Intl.NumberFormatOptions} options
 */
function counter(options) {
  const { format } = new Intl.NumberFormat("en", options);
  return (/** @type {number} */ value, noun = "") => format(value) + (noun && ` ${noun}${value === 1 ? "" : "s"}`);
}

export const count = counter({ notation: "compact", maximumSignificantDigits: 3 });
export const exactCount = counter({});

/**
 * One value, or two with enough digits to tell how far they are apart.
 * @param {number} low
 * @param {number} high
 */
export function valueRange(low, high) {
  if (low === high) return String(Number.isInteger(low) ? low : Number(low.toPrecision(15)));
  const needed = Math.ceil(Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low))) + 3;
  return [low, high].map((value) =>
    (Number.isInteger(value) ? value : Number(value.toPrecision(Math.min(17, Math.max(6, needed || 0)))))).join(" to ");
}

/**
 * A C++ name without its template arguments and parameters.
 * @param {string} name
 */
export function shortName(name) {
  if (!name.includes("::")) return name;
  let [short, depth] = ["", 0];
  for (const [token] of name.matchAll(/operator(?:\(\)|[<>=-]+)|\(anonymous namespace\)|./gsu)) {
    if (token === ">" || token === ")") depth--;
    if (depth <= 0) short += token;
    if ((token === "<" || token === "(") && depth++ === 0) short += "…";
  }
  return depth ? name : short;
}
