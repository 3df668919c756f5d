// The script of the file that `corering report --html` writes. All its data is in that file.

import { byId, choices, setChoice, setText, syncList } from "./dom.js";
import { FLAME_KEYS, NO_PLACE, flameFigure, matchesText, renderFlame, stepThroughMatches } from "./flame_figure.js";
import { captionOf } from "./flame_list.js";
import { FlameTree } from "./flame_tree.js";
import { exactCount, rangeText } from "./format.js";
import { heatFigure } from "./heatmap.js";
import { setUpTheme, toggleTheme } from "./theme.js";
import { changeView, loadFromUrl, onRender, setOptions, view } from "./view.js";

/** @import { Flame } from "./flame_tree.js" */
/** @import { Heat } from "./heatmap.js" */

/** @type {{trace: {events: number, samples: number, from_ns: number, to_ns: number}, flames: Flame[], heat: Heat}} */
const { trace, flames, heat } = JSON.parse(byId("data").textContent ?? "");
const trees = flames.filter(({ frames }) => frames.length).map((flame) => new FlameTree(flame));
const sources = Object.fromEntries(trees.map(({ flame: { of } }) => [of, of === "spans" ? "Spans" : "Samples"]));
const heatMap = heatFigure(heat);
const input = /** @type {HTMLInputElement} */ (byId("query"));
let drawnTheme = "";

function render() {
  const tree = trees.find(({ flame }) => flame.of === view.options["flame.of"]) ?? trees[0] ?? null;
  const { theme = "" } = document.documentElement.dataset;
  setChoice("sources", tree?.flame.of);
  if (input.value !== view.query) input.value = view.query;
  renderFlame(tree, "There are no samples and no spans.");
  syncList(byId("flame-caption"), tree ? captionOf(tree) : []);
  setText("matches", matchesText());
  if (theme !== drawnTheme) heatMap.redraw();
  drawnTheme = theme;
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  /** @type {Record<string, () => void>} */
  const keys = event.target === input ? { enter: () => stepThroughMatches(event.shiftKey), escape: () => byId("flame-graph").focus() }
    : { t: toggleTheme, "/": () => input.focus() };
  // Elsewhere the arrow keys scroll the page.
  const deed = keys[key] ?? (event.target === byId("flame-graph") && FLAME_KEYS.find(([names]) => names.includes(key))?.[1]);
  if (!deed) return;
  event.preventDefault();
  deed();
}

setText("totals", `${exactCount(trace.events, "event")}${trace.samples ? ` and ${exactCount(trace.samples, "sample")}` : ""}, ` +
  `from ${rangeText({ from: trace.from_ns, to: trace.to_ns })}`);
byId("flame-caption").before(choices("sources", sources, (of) => setOptions({ ...NO_PLACE, "flame.of": of })));
byId("saved-heat").append(heatMap);
byId("saved-flame").append(...flameFigure());
for (const id of ["theme", "saved-heat", "saved-flame", "without-scripts"]) byId(id).hidden = !byId(id).hidden;
byId("theme").addEventListener("click", toggleTheme);
input.addEventListener("input", () => changeView({ query: input.value }));
addEventListener("keydown", onKey);
addEventListener("popstate", loadFromUrl);
onRender(render);
setUpTheme();
loadFromUrl();
