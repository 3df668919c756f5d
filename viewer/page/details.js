// The panel of the picked span, task or event: its times, its fields, and its arrows as links.

import { ask } from "./api.js";
import { Derived } from "./derived.js";
import { action, byId, make, setText, syncList } from "./dom.js";
import { exactCount, instant, shortName } from "./format.js";
import { renderInside } from "./inside.js";
import { legend, updateLegend } from "./legend.js";
import { endOf, follow, inTurn, pickedDetail, rangeOf } from "./pick.js";
import { factList, factsOf, swatchOf } from "./tooltip.js";
import { summaryVersionOf } from "./trace.js";
import { view } from "./view.js";

/** @import { Arrow, Detail } from "./api.js" */
/** @typedef {{arrow: Arrow, head: boolean}} Link `head` says which end is the other one. */

const MOST_LINKS = 50;
/** For a link to the tail of an arrow, and to its head. */
const VERBS = {
  message: ["Received from", "Sent to"],
  dependence: ["Depends on", "Needed by"],
  creation: ["Created by", "Creates"],
  launch: ["Launched by", "Launches"],
};

/**
 * A message, a creation or a launch belongs to everything around it. The other ends of arrows
 * belong to what begins or ends there.
 * @param {Detail} detail
 * @param {Arrow} arrow
 * @param {boolean} head
 */
function owns(detail, arrow, head) {
  const { row, ns, kind, isEnd } = endOf(arrow, head);
  const { from, to } = rangeOf(detail);
  const band = legend.bands[detail.band];
  if (row !== band.row) return false;
  if (kind === "mark" || (arrow.kind === "launch" && !head)) return from <= ns && ns < to;
  return kind === band.kind && ns === (isEnd ? detail.end_ns : detail.begin_ns);
}

const details = new Derived(async (/** @type {typeof view.picked} */ picked, signal) => {
  const detail = await pickedDetail(picked, signal);
  if (!detail) return null;
  await updateLegend();
  const { from, to } = rangeOf(detail);
  const { arrows, arrow_cover: cover } =
    await ask("timeline", { from, to: to + 1, width: 16, rows: legend.bands[detail.band].row }, signal);
  await updateLegend();
  const links = [false, true].flatMap((head) =>
    arrows.filter((arrow) => owns(detail, arrow, !head)).map((arrow) => ({ arrow, head })));
  return { detail, links, cover };
}, { cancels: true, restMs: 500 });

/** What is known of the picked thing, if anything. */
export function pickedDetails() {
  return view.picked && details.fits ? details.answer : null;
}

/** @param {Link} link */
function linkItem({ arrow, head }) {
  const { row, ns, name, isEnd } = endOf(arrow, head);
  const { label, process } = legend.rows[row];
  const text = shortName(legend.names[name].text);
  const what = arrow.kind !== "message" && (head || isEnd) ? `${text} on ${label}` : `${label}, ${process}`;
  const item = make("li", "", `${VERBS[arrow.kind][Number(head)]} `,
    action("link", () => inTurn(() => follow(arrow, head)), what), make("span", "quiet", ` at ${instant(ns, 1)}`));
  item.dataset.key = `${head} ${row} ${ns}`;
  return item;
}

export function renderDetails() {
  const { picked } = view;
  byId("details").hidden = !picked;
  if (!picked) return;
  details.want(picked, summaryVersionOf({ from: picked.at, to: picked.at + 1 }));
  const { answer, fits, error } = details;
  byId("details").classList.toggle("stale", !fits || Boolean(error));
  setText("details-state", error || (answer ? "" : fits ? "This is not in the trace." : "Loading…"));
  byId("details-body").hidden = !answer;
  if (answer && fits) renderInside(answer.detail);
  if (!answer) return;

  const { detail, links, cover } = answer;
  const name = legend.names[detail.name];
  const remarks = [
    links.length > MOST_LINKS && `These are ${MOST_LINKS} of ${exactCount(links.length)} links.`,
    cover === "none" && "Its links are not listed: too much happens during it, or it is not summarised yet.",
    cover === "some" && "Links to what is far away may be missing.",
  ].flatMap((text) => (text ? [make("li", "quiet", text)] : []));
  const hadFocus = byId("links").contains(document.activeElement);
  syncList(byId("details-name"), [make("strong", "", swatchOf(name), name.text)]);
  syncList(byId("facts"), [factList(factsOf(detail))]);
  syncList(byId("links"), [...links.slice(0, MOST_LINKS).map(linkItem), ...remarks]);
  if (hadFocus && !byId("links").contains(document.activeElement)) byId("details").focus();
}
