// An answer of the server that follows from the view. A panel says on every render what it wants,
// and shows what there is, along with whether that is current.

import { requestRender, view } from "./view.js";

const RETRY_MS = 1000;
const SLOW_MS = 500;

/** @type {Map<AbortController, boolean>} The requests that may be cancelled, and whether this render wanted each. */
const cancellable = new Map();

/** After each render. A panel that is no longer shown must not keep the server busy. */
export function cancelUnwanted() {
  for (const [request, isWanted] of cancellable) {
    if (isWanted) cancellable.set(request, false);
    else request.abort();
  }
}

/** @template Question, Answer */
export class Derived {
  /** @type {Answer | null} The last that arrived, perhaps to another question. */
  answer = null;
  /** Why the last request for this question failed. */
  error = "";
  /** The request under way has taken long enough to be noticed. */
  slow = false;

  #wanted = { key: "", version: "", since: 0 };
  #answered = { key: "", version: "" };
  #ended = { key: "", at: 0 };
  /** @type {AbortController | null} */
  #request = null;
  #timer = 0;
  #load;
  #pace;

  /**
   * @param {(question: Question, signal: AbortSignal) => Promise<Answer>} load
   * @param {{settleMs?: number, restMs?: number, cancels?: boolean}} pace A new question must stand
   *   for `settleMs`, and the same one is asked again after `restMs` at the earliest. With
   *   `cancels`, a new question ends the request under way, as does a render without want(). A new
   *   version never does.
   */
  constructor(load, pace = {}) {
    this.#load = load;
    this.#pace = pace;
  }

  /** The answer is to the wanted question, though the trace may have changed since. */
  get fits() {
    return this.#answered.key === this.#wanted.key;
  }

  get current() {
    return this.fits && this.#answered.version === this.#wanted.version;
  }

  get busy() {
    return this.#request !== null;
  }

  /**
   * @param {Question} question
   * @param {string} version Of the part of the trace that the question is about.
   * @param {boolean} mayAsk
   */
  want(question, version, mayAsk = true) {
    const key = JSON.stringify([view.job, question]);
    const { settleMs = 0, restMs = 0, cancels = false } = this.#pace;
    if (key !== this.#wanted.key) {
      this.#wanted = { key, version, since: performance.now() };
      if (cancels) this.#request?.abort();
    }
    this.#wanted.version = version;
    if (cancels && this.#request) cancellable.set(this.#request, true);
    if (this.current || key !== this.#ended.key) this.error = "";
    if (this.current || this.busy || !mayAsk) return;

    const rested = key === this.#ended.key ? this.#ended.at + (this.error ? RETRY_MS : restMs) : 0;
    const wait = Math.max(this.#wanted.since + settleMs, rested) - performance.now();
    clearTimeout(this.#timer);
    if (wait > 0) this.#timer = window.setTimeout(requestRender, wait);
    else this.#ask(question, key, version);
  }

  /**
   * @param {Question} question
   * @param {string} key
   * @param {string} version
   */
  async #ask(question, key, version) {
    const { signal } = (this.#request = new AbortController());
    if (this.#pace.cancels) cancellable.set(this.#request, true);
    this.#timer = window.setTimeout(() => {
      this.slow = true;
      requestRender();
    }, SLOW_MS);
    try {
      this.answer = await this.#load(question, signal);
      this.#answered = { key, version };
      this.error = "";
    } catch (error) {
      if (!signal.aborted) this.error = /** @type {Error} */ (error).message;
    }
    clearTimeout(this.#timer);
    this.#ended = { key: signal.aborted ? "" : key, at: performance.now() };
    cancellable.delete(this.#request);
    this.#request = null;
    this.slow = false;
    requestRender();
  }
}
