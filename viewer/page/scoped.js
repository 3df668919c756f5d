// Figures about the scope that take a pass over the trace, and what to say while they are not current.

import { ask } from "./api.js";
import { Derived } from "./derived.js";
import { rangeText } from "./format.js";
import { trace, versionOf } from "./trace.js";
import { extent, scope, scopeKey } from "./view.js";

/** @import { Answers } from "./api.js" */
/** @import { Range } from "./view.js" */
/** @typedef {Record<string, string | number>} Query */

/**
 * @template {keyof Answers} Route
 * @extends {Derived<[string, Query], Answers[Route] & {range: Range}>}
 */
export class Scoped extends Derived {
  /** @param {Route} route */
  constructor(route, settleMs = 200) {
    super(async ([, query], signal) => {
      const { from, to } = scope();
      const range = { from, to: Math.max(from, Math.min(to, extent.to)) };
      return { ...(await ask(route, { from, to, ...query }, signal)), range };
    }, { settleMs, restMs: 2000, cancels: true });
  }

  /** @param {Query} query What to ask besides the range. */
  follow(query = {}, mayAsk = true) {
    this.want([scopeKey(), query], versionOf(scope()), mayAsk);
  }

  /**
   * Figures that keep up with a running job are not stale, but name the times that they cover.
   * @param {string} obstacle Why no request is made, if none is.
   */
  standing(obstacle = "") {
    const { answer, current, fits, error } = this;
    const keepsUp = fits && !error && !obstacle && trace.status?.state === "live";
    const state = error || obstacle || (keepsUp ? "updating…" : "analysing…");
    const covered = answer ? rangeText(answer.range) : "";
    const text = current ? covered : fits ? `${covered} (${keepsUp ? "" : "out of date: "}${state})` : state;
    return { text, stale: !current && !keepsUp };
  }
}
