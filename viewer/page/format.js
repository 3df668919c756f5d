/** @type {[number, string][]} */
const UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

/** @param {number} ns */
function unitOf(ns) {
  return UNITS.find(([size]) => Math.abs(ns) >= size) ?? UNITS[3];
}

/** @param {number} value */
function twoDigits(value) {
  return String(Math.floor(value)).padStart(2, "0");
}

/** @param {number} ns */
export function duration(ns) {
  if (ns >= 3600e9) return `${Math.floor(ns / 3600e9)} h ${twoDigits((ns / 60e9) % 60)} min`;
  if (ns >= 120e9) return `${Math.floor(ns / 60e9)} min ${twoDigits((ns / 1e9) % 60)} s`;
  const [size, unit] = unitOf(ns);
  return `${Number((ns / size).toPrecision(3))} ${unit}`;
}

/**
 * A time since the trace began, with the digits that tell it from one `step` later. It is in
 * the units that `--from` takes.
 * @param {number} ns
 * @param {number} step
 */
export function instant(ns, step) {
  const [size, unit] = unitOf(Math.max(ns, step));
  const digits = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9));
  if (ns === 0) return "0";
  return `${(ns / size).toFixed(digits)} ${unit}`;
}

/** @param {{from: number, to: number}} range */
export function rangeText({ from, to }) {
  return `${instant(from, (to - from) / 1000)} to ${instant(to, (to - from) / 1000)}`;
}

/** @param {number} ns */
export function exactDuration(ns) {
  return ns ? instant(ns, 1) : "0 ns";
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
