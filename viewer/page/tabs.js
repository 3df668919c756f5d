// The tabs. Only the view that is shown is rendered.

import { action, byId, make, setText } from "./dom.js";
import { goTo, requestRender, view } from "./view.js";

/** @import { View } from "./views.js" */

/** @type {View[]} */
let views = [];

export function shownView() {
  return views.find(({ id }) => id === view.tab) ?? views[0];
}

/** @param {number} number From 0. */
export function showTab(number) {
  if (!views[number] || views[number] === shownView()) return;
  const hadFocus = [byId("tabs"), byId("views")].some((part) => part.contains(document.activeElement));
  goTo(views[number].id);
  if (hadFocus) byId(`tab-${view.tab}`).focus();
}

/** @param {KeyboardEvent} event */
function onTabKey(event) {
  const [at, count] = [views.indexOf(shownView()), views.length];
  const next = { ArrowLeft: at + count - 1, ArrowRight: at + 1, Home: 0, End: count - 1 }[event.key];
  if (next === undefined || event.altKey) return;
  event.preventDefault();
  showTab(next % count);
}

/** @param {View[]} all */
export function setUpTabs(all) {
  views = all;
  views.forEach(({ id, title, style, setUp }, number) => {
    const tab = action("", () => showTab(number), title);
    Object.assign(tab, { id: `tab-${id}`, role: "tab", title: `${title} (${number + 1})` });
    tab.setAttribute("aria-controls", `view-${id}`);
    byId("tabs").append(tab);

    const panel = Object.assign(make("section", "view"), { id: `view-${id}`, role: "tabpanel" });
    panel.setAttribute("aria-labelledby", tab.id);
    byId("views").append(panel);
    if (style) {
      const href = new URL(style, import.meta.url).href;
      document.head.append(Object.assign(make("link", ""), { rel: "stylesheet", href, onload: requestRender }));
    }
    setUp(panel);
  });
  byId("tabs").addEventListener("keydown", onTabKey);
  new ResizeObserver(requestRender).observe(byId("views"));
}

export function renderTabs() {
  const shown = shownView();
  for (const { id } of views) {
    const isShown = id === shown.id;
    Object.assign(byId(`tab-${id}`), { ariaSelected: String(isShown), tabIndex: isShown ? 0 : -1 });
    byId(`view-${id}`).classList.toggle("shown", isShown);
  }
  byId("ruler-strip").hidden = !shown.timed;
  if (shown !== views[0]) setText("hint", "");
}
