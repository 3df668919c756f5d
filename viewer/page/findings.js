// A finding as an item of a list, with a link to its place.

import { action, make } from "./dom.js";
import { duration, instant } from "./format.js";
import { reveal } from "./labels.js";
import { legend } from "./legend.js";
import { changeView, keepInHistory, view, zoomTo } from "./view.js";

/** @import { Finding } from "./api.js" */

/**
 * The report's range stays selected, so that the list stays while its findings are visited.
 * @param {Finding} finding
 */
function visit({ from_ns: from, to_ns: to, worker }) {
  const place = { from, to: Math.max(to, from + 1) };
  const row = legend.rows.find(({ host, pid, tid, gone }) =>
    !gone && host === worker?.host && pid === worker.pid && tid === worker.tid);
  keepInHistory();
  changeView({ tab: "timeline", selection: view.selection ?? { from: view.from, to: view.to }, place });
  zoomTo(place);
  if (row) reveal(row.id);
}

/** @param {Finding} finding */
export function findingItem(finding) {
  const { text, kind, share, gpu, worker, from_ns: from, to_ns: to } = finding;
  const cost = share > 0 && !gpu ? ` [${(100 * share).toFixed(0)}% of the workers' time]` : "";
  const link = action("link", () => visit(finding),
    `Show ${duration(to - from)} at ${instant(from, (to - from) / 10)}`);
  const item = make("li", "", text, make("span", "quiet", cost), " ", link);
  item.dataset.key = `${kind} ${finding.name} ${worker?.label}`;
  return item;
}
