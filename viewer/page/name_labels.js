// Short labels for long C++ names, which still tell them apart.

import { shortName } from "./format.js";

/**
 * @typedef {object} Label
 * @property {string} scope Its namespaces, if it is in a class.
 * @property {string} head Its class, or else all of it. This is cut first.
 * @property {string} tail
 * @property {string} least What says most, where there is room for one word.
 */

const LONG_NAME = 60;

/** @type {Map<string, string[]>} */
const known = new Map();

/** @param {string} text */
function partsOf(text) {
  let parts = known.get(text);
  if (!parts) {
    parts = shortName(text).replace(/\(…\)( const)?$/, "").replace(/^[\w ]+ (?=\w+::)/, "").split("::");
    known.set(text, (parts = parts.length > 1 ? parts : [text]));
  }
  return parts;
}

/**
 * @param {string} text
 * @param {string} other
 */
function sharedLength(text, other = "") {
  let at = 0;
  while (at < text.length && text[at] === other[at]) at++;
  return at;
}

/**
 * @param {string} text
 * @param {number} at
 */
function wordAt(text, at) {
  while (at > 0 && /\w/.test(text[at - 1])) at--;
  return /\w+/.exec(text.slice(at))?.[0] ?? "";
}

/**
 * Names that would read alike get the words in which they differ.
 * @param {string[]} texts
 */
export function labelsOf(texts) {
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (const text of texts) {
    const key = partsOf(text).slice(-2).join("::");
    if (!groups.get(key)?.push(text)) groups.set(key, [text]);
  }
  /** @type {Map<string, Label>} */
  const labels = new Map();
  for (const group of groups.values()) {
    const common = sharedLength(group.sort()[0], group.at(-1));
    group.forEach((text, at) => {
      const own = Math.max(sharedLength(text, group[at - 1]), sharedLength(text, group[at + 1]));
      const words = group.length > 1 ? [...new Set([wordAt(text, common), wordAt(text, own)])].join(" ").trim() : "";
      const [last, owner, ...outer] = partsOf(text).toReversed();
      labels.set(text, {
        scope: outer.reverse().map((part) => `${part}::`).join(""),
        head: owner ?? last,
        tail: (owner === undefined ? "" : `::${last}`) + (words && ` [${words}]`),
        least: words || (last.startsWith("operator") && owner) || last,
      });
    });
  }
  return labels;
}

/**
 * For a list. Each text stays whole if it is short, or if its label would not tell it from another.
 * @param {string[]} texts
 */
export function listedAs(texts) {
  const labels = labelsOf(texts.filter((text) => text.length > LONG_NAME));
  const shorts = texts.map((text) => {
    const label = labels.get(text);
    return label ? label.head + label.tail : text;
  });
  return shorts.map((short, at) => (shorts.indexOf(short) === shorts.lastIndexOf(short) ? short : texts[at]));
}
