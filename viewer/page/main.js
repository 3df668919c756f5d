// Every panel is a function of the view (view.js) and the trace (trace.js), and all are rendered
// after any change. What a panel needs from the server, it gets through a Derived (derived.js).

import { renderDetails } from "./details.js";
import { setUpInput } from "./input.js";
import { renderReport, setUpReport } from "./report.js";
import { renderOverview, renderRuler } from "./ruler.js";
import { renderSearch, setUpSearch } from "./search.js";
import { renderHeader } from "./status.js";
import { renderTabs, setUpTabs, shownView } from "./tabs.js";
import { setUpTheme } from "./theme.js";
import { trace, watchTrace } from "./trace.js";
import { loadFromUrl, onRender } from "./view.js";
import { VIEWS } from "./views.js";

/** The shown view comes last, since the others decide how much room it has. */
const PANELS = [renderTabs, renderSearch, renderReport, renderDetails, renderOverview, renderRuler,
  () => shownView().render()];

onRender(() => {
  renderHeader();
  if (trace.status) PANELS.forEach((render) => render());
});
setUpTheme();
setUpTabs(VIEWS);
setUpSearch();
setUpReport();
setUpInput();
addEventListener("popstate", loadFromUrl);
loadFromUrl();
watchTrace();
