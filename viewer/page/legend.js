// The names, rows and bands that the server's answers refer to by number.

import { ask } from "./api.js";

/** @import { Band, Name, Row } from "./api.js" */

export const legend = {
  version: 0,
  /** @type {Name[]} */
  names: [],
  /** @type {(Row & {id: number, tid?: number})[]} */
  rows: [],
  /** @type {(Band & {id: number})[]} */
  bands: [],
  /** @type {Set<string> | undefined} The keys of the chosen job's processes. */
  processes: undefined,
};

export async function updateLegend() {
  const changes = await ask("legend", { since: legend.version });
  if (changes.version <= legend.version) return;
  for (const name of changes.names) legend.names[name.id] = name;
  for (const row of changes.rows) legend.rows[row.id] = row;
  for (const band of changes.bands) legend.bands[band.id] = band;
  legend.version = changes.version;
}

/**
 * Which names hold `query`, whatever the case.
 * @param {string} query
 */
export function matchingNames(query) {
  const wanted = query.trim().toLowerCase();
  return legend.names.map((name) => name.text.toLowerCase().includes(wanted));
}

/** @param {string} text */
export function nameOf(text) {
  return legend.names.find((name) => name.text === text) ?? { text, activity: "" };
}

/** @param {Row} row */
export function isInJob({ key }) {
  return legend.processes?.has(key.slice(0, key.lastIndexOf("/"))) ?? true;
}
