// Every panel is a function of the view (view.js) and the trace (trace.js), and all are rendered
// after any change. What a panel needs from the server, it gets through a Derived (derived.js).

import { cancelUnwanted } from "./derived.js";
import { renderDetails } from "./details.js";
import { setUpInput } from "./input.js";
import { renderJobs, setUpJobs } from "./jobs.js";
import { renderRange, setUpRange } from "./range.js";
import { renderReport, setUpReport } from "./report.js";
import { renderOverview, renderRuler } from "./ruler.js";
import { renderSearch, setUpSearch } from "./search.js";
import { renderHeader } from "./status.js";
import { renderTabs, setUpTabs, shownView } from "./tabs.js";
import { setUpTheme } from "./theme.js";
import { trace, watchTrace } from "./trace.js";
import { loadFromUrl, onRender } from "./view.js";
import { VIEWS } from "./views.js";

/** The shown view comes last, since the others decide its room. */
const PANELS = [renderTabs, renderRange, renderSearch, renderReport, renderDetails, renderOverview, renderRuler,
  () => shownView().render()];

onRender(() => {
  if (trace.status) renderJobs();
  renderHeader();
  if (trace.status) PANELS.forEach((render) => render());
  cancelUnwanted();
});
setUpTheme();
setUpTabs(VIEWS);
setUpJobs();
setUpRange();
setUpSearch();
setUpReport();
setUpInput();
addEventListener("popstate", loadFromUrl);
loadFromUrl();
watchTrace();
