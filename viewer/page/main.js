// Every panel is a function of the view (view.js) and the trace (trace.js), and all are rendered
// after any change. What a panel needs from the server, it gets through a Derived (derived.js).

import { renderDetails } from "./details.js";
import { setUpInput } from "./input.js";
import { renderLabels } from "./labels.js";
import { renderReport, setUpReport } from "./report.js";
import { renderOverview, renderRuler } from "./ruler.js";
import { renderSearch, setUpSearch } from "./search.js";
import { renderHeader } from "./status.js";
import { setUpTheme } from "./theme.js";
import { renderTimeline } from "./timeline.js";
import { trace, watchTrace } from "./trace.js";
import { loadFromUrl, onRender } from "./view.js";

/** Those that decide how much room the timeline has come first. */
const PANELS = [renderSearch, renderReport, renderDetails, renderLabels, renderOverview, renderRuler,
  renderTimeline];

onRender(() => {
  renderHeader();
  if (trace.status) PANELS.forEach((render) => render());
});
setUpTheme();
setUpSearch();
setUpReport();
setUpInput();
addEventListener("popstate", loadFromUrl);
loadFromUrl();
watchTrace();
