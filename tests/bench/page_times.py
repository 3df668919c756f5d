"""Times the page as a user sees it: in Chromium, from a command or a key to the drawn frame."""

import time

from live import Viewer

# Each gives the share of the times in view that the picture holds, or 0 without a current one.
HELD = {
    "timeline": """
        const { picture } = await load("timeline.js");
        const held = () => (picture.fits && (key ? picture.answer : picture.answer?.cells.size) ?
            (picture.answer.answer.ready_ns - view.from) / (view.to - view.from) : 0);""",
    "overview": """
        const { map } = await load("overview.js");
        const held = () => (!map.heat ? 0 : map.canvas.ariaBusy === "false" ? 1 :
            Math.min(0.99, (map.heat.to_ns - view.from) / (view.to - view.from)));""",
}

AWAIT_PICTURE = """
    const [key, least, done] = arguments;
    (async () => {
        const load = (name) => import(new URL(name, document.querySelector("script").src));
        const frame = () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
        const { view } = await load("view.js");
        %s
        const began = performance.now();
        if (key) dispatchEvent(new KeyboardEvent("keydown", { key }));
        do await frame(); while (!(held() >= least));
        done([performance.now() - began, held()]);
    })();
"""


def await_picture(browser, tab, least, key=""):
    """Presses the key, if any. Returns the milliseconds until the picture holds that share of its
    times, and the share that it then holds."""
    return browser.execute_async_script(AWAIT_PICTURE % HELD[tab], key, least)


def first_picture(browser, session, trace, tab):
    """Starts a server and opens its page. Returns that, the seconds until there is something to
    see, and the share of the run that this holds."""
    browser.get("about:blank")
    began = time.monotonic()
    viewer = Viewer(session, trace=trace)
    browser.get(f"{viewer.url}#tab={tab}")
    _, held = await_picture(browser, tab, 1e-9)
    return viewer, time.monotonic() - began, held


def zooms_ms(browser, tab, steps):
    """Zooms in and out again, a key at a time. Each waits for the picture at its full detail."""
    return [await_picture(browser, tab, 1, key)[0] for key in "w" * steps + "s" * steps]
