// Keeps the picture in step with the view and with the trace.

import { ask, oneAtATime } from "./api.js";
import { legend, updateLegend } from "./legend.js";
import { palette } from "./colors.js";
import { byId } from "./dom.js";
import { Frame } from "./frame.js";
import { setUpInput } from "./input.js";
import { drawLabels } from "./labels.js";
import { blocksBetween, layout, updateLayout } from "./layout.js";
import { setUpReport, updateReport } from "./report.js";
import { describeExtent, drawOverview, drawRuler } from "./ruler.js";
import { setUpSearch } from "./search.js";
import { showError, showStatus } from "./status.js";
import { setUpTheme } from "./theme.js";
import { drawTimeline } from "./timeline.js";
import { changeView, extent, loadFromUrl, onViewChange, setExtent, view } from "./view.js";

/** @import { Status, Timeline } from "./api.js" */
/** @import { Range } from "./view.js" */

const POLL_MS = 80;
const IDLE_POLL_MS = 500;
const OVERVIEW_MS = 1000;
// The server's limits.
const MOST_ROWS = 256;
const MOST_PIXELS = 4096;

const scroller = byId("scroller");

/** @type {Status | null} */
let status = null;
/** @type {Frame | null} */
let frame = null;
/** @type {Timeline | null} */
let overview = null;
let frameKey = "";
let overviewKey = "";
let drawPending = false;

function draw() {
  const colors = palette();
  drawPending = false;
  updateLayout();
  byId("tracks").style.height = `${layout.height}px`;
  byId("timeline").style.height = `${scroller.clientHeight}px`;
  scroller.scrollTop = view.scroll;
  drawLabels(scroller.clientHeight);
  drawOverview(overview, colors);
  drawRuler(colors);
  drawTimeline(frame, colors);
  byId("extent").textContent = describeExtent();
  byId("follow").setAttribute("aria-pressed", String(view.follow));
}

function requestDraw() {
  if (!drawPending) requestAnimationFrame(draw);
  drawPending = true;
}

/**
 * Changes whenever a range may hold something new.
 * @param {Range} range
 */
function contentKey({ to }) {
  return `${Math.min(to, extent.to)} ${Math.min(to, status?.summarized_ns ?? 0)}`;
}

const fetchFrame = oneAtATime(async () => {
  updateLayout();
  const { clientHeight } = scroller;
  const blocks = blocksBetween(view.scroll - clientHeight / 4, view.scroll + 1.25 * clientHeight);
  const rows = [...new Set(blocks.map((block) => block.row))].filter((row) => row >= 0);
  const width = Math.max(16, Math.min(MOST_PIXELS, byId("timeline").clientWidth));
  const query = { from: view.from, to: view.to, width, rows: rows.slice(0, MOST_ROWS).join() };
  const key = JSON.stringify(query) + contentKey(view);
  if (key === frameKey) return;
  const answer = await ask("timeline", query);
  if (answer.legend_version > legend.version) {
    await updateLegend();
    fetchFrame();
  }
  frame = new Frame(answer);
  frameKey = key;
  requestDraw();
}, showError);

async function fetchOverview() {
  const key = contentKey(extent);
  if (status && key !== overviewKey) {
    overview = await ask("timeline", { ...extent, width: 300, rows: "" });
    overviewKey = key;
    requestDraw();
  }
}

/**
 * An estimate, from the overview.
 * @param {Range} range
 */
function eventsIn({ from, to }) {
  const events = status?.events ?? 0;
  if (!overview || to > overview.ready_ns) return (events * (to - from)) / (extent.to - extent.from);
  const { origin_ns: origin, column_ns: step } = overview;
  return overview.events.reduce((sum, inColumn, column) => {
    const overlap = Math.min(to, origin + (column + 1) * step) - Math.max(from, origin + column * step);
    return sum + (inColumn * Math.max(0, overlap)) / step;
  }, 0);
}

async function fetchStatus() {
  const before = status;
  status = await ask("status");
  if (before && before.instance !== status.instance) location.reload();
  showStatus(status);
  if (JSON.stringify(status) !== JSON.stringify(before)) setExtent(status);
}

/**
 * @param {() => Promise<void>} job
 * @param {() => number} pause
 */
async function repeat(job, pause) {
  if (!document.hidden) await job().catch(showError);
  setTimeout(() => repeat(job, pause), pause());
}

setUpTheme();
await Promise.all([fetchStatus(), updateLegend()]).catch(showError);
setUpSearch();
setUpReport();
setUpInput(() => frame);
onViewChange(() => {
  requestDraw();
  fetchFrame();
  updateReport(eventsIn, status?.state === "live" && !view.selection && (view.follow || view.whole));
});
scroller.addEventListener("scroll", () => changeView({ scroll: scroller.scrollTop }));
new ResizeObserver(() => changeView({})).observe(scroller);
addEventListener("hashchange", loadFromUrl);
loadFromUrl();
repeat(fetchOverview, () => OVERVIEW_MS);
repeat(fetchStatus, () => (status?.state === "live" ? POLL_MS : IDLE_POLL_MS));
