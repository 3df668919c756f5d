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
 * A time since the trace began, with the digits that tell it from one `step` later.
 * @param {number} ns
 * @param {number} step
 */
export function instant(ns, step) {
  const [size, unit] = unitOf(Math.max(ns, step));
  const digits = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9));
  if (ns === 0) return "0";
  if (ns < 60e9) return `${(ns / size).toFixed(digits)} ${unit}`;
  const fraction = digits ? "." + String(Math.floor(ns % 1e9)).padStart(9, "0").slice(0, digits) : "";
  const [hours, minutes, seconds] = [ns / 3600e9, (ns / 60e9) % 60, (ns / 1e9) % 60];
  return `${Math.floor(hours)}:${twoDigits(minutes)}:${twoDigits(seconds)}${fraction}`;
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export function count(value) {
  return COMPACT.format(value);
}

/** @param {number} value */
export function number(value) {
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));
}
