"""A user's tasks in the overview and with the CPU states, checked against the command line."""

import json
import shutil
from collections import Counter

import pytest
from harness import BUILD, corering, events, program, run, wait_until
from live import MARKUP, Puppet
from selenium.webdriver import ActionChains, Keys
from stored_samples import only_samples

LONG_NAME = "solver::Multigrid<std::vector<double, std::allocator<double>>, 3>::cycle(int) const"


def report(trace, *options):
    return json.loads(corering("report", trace, "--json", *options).stdout)


def settled(page):
    page.browser.execute_async_script("requestAnimationFrame(arguments[0])")
    wait_until(lambda: page.find("#heat").get_attribute("aria-busy") == "false", "the heat map")


def key_share(page, part):
    return float(page.find(f'#heat-key [data-key="{part}"] .quiet').text.rstrip("%"))


def share(workers, key):
    return 100 * sum(row[key] for row in workers) / sum(row["total_ns"] for row in workers)


def in_view(page, label):
    """Whether the timeline shows the label, and not only holds it."""
    return page.script("""
        const room = document.getElementById("scroller").getBoundingClientRect();
        return [...document.querySelectorAll(".label")].some((label) => {
            const { top, bottom } = label.getBoundingClientRect();
            return label.textContent.includes(arguments[0]) && top >= room.top &&
                bottom <= room.bottom;
        })""", label)


def test_the_slow_one_of_many_ranks_is_seen_and_reached(session, open_page):
    run(BUILD / "tests/cluster/cluster", session.trace, "halo", 2, 600, 4, 1, 417)
    expected = report(session.trace)
    page = open_page("#tab=overview")
    settled(page)
    assert page.texts("#heat-odd button") == ["rank 417"]
    assert key_share(page, "working") == pytest.approx(
        share(expected["workers"], "working_ns"), abs=0.06)

    # Where the others wait, one line has the colour of work.
    x, ys = page.script("""
        const canvas = document.getElementById("heat");
        const x = Math.round(canvas.width * 0.96);
        const { data } = canvas.getContext("2d").getImageData(x, 50, 1, canvas.height - 140);
        return [x, [...Array(data.length / 4).keys()].filter((y) => data[4 * y] < 60)];""")
    assert 2 <= len(ys) == ys[-1] - ys[0] + 1 <= 5
    size = page.find("#heat").size
    pointer = ActionChains(page.browser, duration=0).move_to_element_with_offset(
        page.find("#heat"), x - size["width"] // 2, 51 + ys[0] - size["height"] // 2)
    pointer.perform()
    assert "100%" in page.wait_for("#tooltip", "rank 417")

    start, end = page.range_after(ActionChains(page.browser).click(), "place")
    wait_until(lambda: in_view(page, "rank 417 "), "the rank in the timeline")
    assert [span["name"] for span in report(
        session.trace, "--from", f"{start}ns", "--to", f"{end}ns", "--ranks", 417)["spans"]
        if span["self_ns"]] == ["rebalance"]

    page.browser.back()
    settled(page)
    page.keys("n").perform()
    page.wait_for("#tooltip", "rank 417")
    for _ in range(2):
        page.keys("i").perform()
        settled(page)
    page.wait_for("#heat-all", "Show all 600 threads")
    page.keys(Keys.DOWN).perform()
    page.wait_for("#tooltip", "rank 418")
    page.keys(Keys.ENTER).perform()
    wait_until(lambda: in_view(page, "rank 418 "), "its neighbour in the timeline")


def test_ten_thousand_ranks_fit_the_overview(session, open_page):
    run(BUILD / "tests/cluster/cluster", session.trace, "halo", 4, 10000, 1, 1, 7317)
    page = open_page("#tab=overview&report=0")
    settled(page)
    assert page.texts("#heat-odd button") == ["rank 7317"]
    answer = open_page.viewer.ask("overview", {"from": 0}, to=10 ** 9, columns=512, lines=1)
    assert answer["rows"] == 10000 and 10 ** 6 < answer["rows"] * answer["columns"] < 3.2e6
    page.find("#heat-odd button").click()
    wait_until(lambda: in_view(page, "rank 7317 "), "the rank in the timeline")
    open_page.viewer.wait_until_summarized()
    bands = open_page.viewer.ask("legend", since=0)["bands"]
    assert Counter(band["kind"] for band in bands if band["kind"] != "plot") == {
        "span": 3 * 10000, "mark": 10000}


def test_a_slowdown_shows_in_the_step_time_of_a_running_job(session, open_page):
    session.start()
    page = open_page("#tab=overview")
    page.wait_for("#badge", "live")
    puppet = Puppet(session)
    puppet.name(MARKUP)
    for step in range(40):
        puppet.span(LONG_NAME, 0.05 if step < 20 else 0.2)
    puppet.exit()
    page.wait_for("#heat-key", "working")
    page.keys(Keys.DOWN).perform()
    page.wait_for("#tooltip", "<img src=x")
    page.keys(Keys.DOWN).perform()
    page.wait_for("#tooltip", "Step time")
    session.stop()
    page.wait_for("#badge", "finished")
    settled(page)

    steps, = report(session.trace)["steps"]
    drawn = page.module_script("return (await load('overview.js')).map.heat.steps")
    assert drawn == [steps] and steps["changes"]
    at = steps["changes"][0]["at_ns"]
    page.browser.get(f"{open_page.viewer.url}#tab=overview&range={at - 10 ** 7}-{at + 10 ** 8}")
    settled(page)
    page.keys(Keys.DOWN, Keys.DOWN, Keys.DOWN).perform()
    assert LONG_NAME in page.wait_for("#tooltip", "a step takes")
    assert not page.script("return document.querySelector('img')")


def test_stalls_are_named_but_not_marked_as_a_change(session, open_page):
    session.record(program("chain_of_ranks"), 1)
    page = open_page()
    steps = {"name": "step", "worker": {"label": "rank 0"}, "to_ns": 1000,
             "times": [{"from_ns": 0, "count": 100, "step_ns": 10}]}
    change = {"at_ns": 500, "until_ns": None, "before_ns": 5, "after_ns": 50, "every_steps": 10}
    for shape, text, is_marked in ("sudden", "5 ns → 50 ns", 1), ("stalls", "stalls every 10", 0):
        red, texts = page.module_script("""
            const [steps] = arguments, texts = [];
            const context = new OffscreenCanvas(1000, 100).getContext("2d");
            context.fillText = (text) => texts.push(text);
            const {drawSteps} = await load("steps.js");
            drawSteps({context, colors: {alarm: "red"}, heat: {steps: [steps]},
                       x: (ns) => ns, gutter: 0, width: 1000}, 0, 100);
            return [context.getImageData(500, 50, 1, 1).data[0], texts.join()]
            """, dict(steps, changes=[dict(change, shape=shape)]))
        assert text in texts and (red == 255) == is_marked


def test_samples_alone_give_a_heat_map_and_cpu_states(session, open_page):
    shutil.move(only_samples(session.folder), session.trace)
    page = open_page("#tab=overview")
    settled(page)
    workers = report(session.trace)["workers"]
    page.find("#heat-helpers").click()
    settled(page)
    for part, key in ("working", "working_ns"), ("pre-empted", "preempted_work_ns"):
        assert key_share(page, part) == pytest.approx(share(workers, key), abs=0.06)

    busiest = max(workers, key=lambda row: row["preempted_work_ns"])
    own = [event for event in events(session.trace, "--all")
           if event["kind"] == "cpu_state" and event["tid"] == busiest["tid"]]
    start, end = max(((a["time_ns"], b["time_ns"]) for a, b in zip(own, own[1:])
                      if a["name"] == "pre-empted"), key=lambda stay: stay[1] - stay[0])
    page.browser.get(f"{open_page.viewer.url}#range={start - 1000}-{end + 1000}&report=0")
    y = 10 + wait_until(lambda: page.script(
        "return [...document.querySelectorAll('.label.thread')]"
        ".find((label) => label.textContent.endsWith(arguments[0]))?.offsetTop",
        f"({busiest['tid']})"), "its row")
    text = page.hover(0.5, "lasted", y)
    assert "CPU: pre-empted" in text and str(end - start) in text.replace(".", "")
    assert page.pixel(0.5, y)[0] > 200 > 120 > page.pixel(0.5, y)[1]


def test_cpu_states_have_no_seams_on_a_scaled_screen(session, open_page):
    shutil.move(only_samples(session.folder), session.trace)
    busiest = max(report(session.trace)["workers"], key=lambda row: row["preempted_work_ns"])
    times = [event["time_ns"] for event in events(session.trace, "--all")
             if event["kind"] == "cpu_state" and event["tid"] == busiest["tid"]]
    page = open_page(f"#range={times[1]}-{times[-2]}&report=0")
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 1280, "height": 800, "deviceScaleFactor": 1.25, "mobile": False})
    try:
        wait_until(lambda: page.script("""
            const label = [...document.querySelectorAll(".label.thread")]
                .find(({ textContent }) => textContent.endsWith(arguments[0]));
            const canvas = document.getElementById("timeline");
            if (!label || canvas.width === canvas.clientWidth) return false;
            const width = canvas.width - 1, most = new Uint8Array(width);
            canvas.getContext("2d").getImageData(0, 1.25 * (label.offsetTop + 5), width, 15).data
                .filter((_, at) => at % 4 === 3)
                .forEach((alpha, at) => (most[at % width] = Math.max(most[at % width], alpha)));
            const drawn = most.filter(Boolean);
            return drawn.length > width / 2 && drawn.every((alpha) => alpha === 255)
            """, f"({busiest['tid']})"), "a solid strip", timeout=20)
    finally:
        page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_cpu_states_that_share_a_pixel_each_get_a_part(session, open_page):
    """Each column of 0.72 pixels has a state of its own, and every third is pre-empted."""
    shutil.move(only_samples(session.folder), session.trace)
    reds = open_page().module_script("""
        const canvas = document.body.appendChild(document.createElement("canvas"));
        const context = canvas.getContext("2d"), columns = 300;
        const bands = [1, 2, 3].map((id) => ({ id, kind: "cpu", detail: id, top: 0, height: 13 }));
        const cells = new Map(bands.map(({ id }) =>
            [id, { shades: [...Array(columns).keys()].map((at) => 15 * (at % 3 + 1 === id)) }]));
        const frame = { cells, answer: { columns }, timeOf: (at) => at };
        const { drawCpuStates } = await load("cpu.js");
        drawCpuStates({ context, frame, width: 300, x: (ns) => 0.72 * ns }, [{ bands }]);
        return [...Array(216).keys()].map((x) => context.getImageData(x, 0, 1, 12).data
            .filter((_, at, all) => at % 4 === 0 && all[at] > 200 && all[at + 1] < 120).length)""")
    assert all(reds[round(0.72 * column)] >= 6 for column in range(1, 300, 3))
    assert sum(reds) / (12 * len(reds)) == pytest.approx(1 / 3, abs=0.02)


def test_a_chosen_job_has_the_overview_to_itself(session, open_page):
    session.start()
    puppets = [Puppet(session), Puppet(session)]
    for _ in range(2):
        for puppet in puppets:
            puppet.span("work", 0.01)
    for puppet in puppets:
        puppet.exit()
    session.stop()
    job = next(row["job"] for row in report(session.trace)["workers"]
               if row["pid"] == puppets[1].pid)
    page = open_page(f"#tab=overview&job={job}")
    settled(page)
    page.keys(Keys.DOWN).perform()
    page.wait_for("#tooltip", f"thread {puppets[1].pid}")
    page.keys(Keys.UP).perform()
    page.wait_for("#tooltip", "All 1 thread")


def test_each_stream_of_a_gpu_has_a_row(session, open_page):
    session.record(program("gpu_by_hand"), "bound")
    page = open_page()
    wait_until(lambda: [label for label in page.texts(".label.thread") if "GPU" in label] == [
        f"GPU 0 stream {stream}" for stream in (7, 8, 9)], "the streams")
    page.keys("/", "solve", Keys.ENTER).perform()
    assert "GPU 0 stream 7" in wait_until(lambda: page.facts().get("on"), "the kernel")
