// The page's views, in the order of their tabs.

import { durationsView } from "./durations.js";
import { flameView } from "./flame.js";
import { messagesView } from "./messages.js";
import { overviewView } from "./overview.js";
import { timelineView } from "./tracks.js";

/**
 * @typedef {object} View
 * @property {string} id Names it in the URL.
 * @property {string} title
 * @property {string} [style] Its own style sheet.
 * @property {boolean} [timed] Time runs across it, right of the gutter. It gets the ruler, and the
 *   keys that zoom and pan.
 * @property {(panel: HTMLElement) => void} setUp Fills its panel, once.
 * @property {() => void} render Is called after any change, but only while the view is shown.
 * @property {Keys} [keys] They go before the page's own.
 * @property {[string, string][]} [help] What to do, and what that does.
 * @property {(backward: boolean) => void} [search] Takes Enter in the search box, which otherwise
 *   leads to the timeline.
 * @property {() => string} [matches] What the search has found, in place of the timeline's count.
 *
 * @typedef {[string[], () => void][]} Keys Each is the `key` of its event, in lower case.
 */

/** @type {View[]} */
export const VIEWS = [
  timelineView,
  overviewView,
  flameView,
  messagesView,
  durationsView,
];
