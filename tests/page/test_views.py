"""The matrix, the durations, jobs and the clock, compared to the command line."""

import json
import os
import re
import shutil
import signal
import subprocess
import time

from harness import BUILD, CORERING, corering, events, program, wait_until
from live import MARKUP, Puppet
from pages import nanoseconds
from sampling import need_perf_events
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from stock_programs import build
from stored_samples import SAMPLED


def report(trace, *options, **more):
    return json.loads(corering("report", trace, "--json", *options, **more).stdout)


def totals(found):
    return {span["name"]: (span["count"], span["total_ns"]) for span in found["spans"]}


def number(text):
    return int(text.split()[0].replace(",", ""))


def pairs_of(page):
    """The messages and bytes of each listed pair, by the numbers that end its two labels."""
    rows = page.script("""
        return [...document.querySelectorAll('#messages-body:not(.stale) #pairs tr')]
        .map(({cells}) => [cells[0].textContent, cells[1].textContent, cells[2].title])""")
    return {tuple(int(re.search(r"(\d+)$", end)[1]) for end in name.split(" → ")):
            (number(count), number(size)) for name, count, size in rows}


def matrix_of(found):
    return {(row["from"]["number"], row["to"]["number"]): (row["count"], row["bytes"])
            for row in found["matrix"]}


def test_the_matrix_agrees_and_leads_to_a_message_whose_arrow_is_followed(session, open_page):
    session.record(BUILD / "examples/message_driven", 3, 6)
    found = report(session.trace)
    page = open_page()
    page.keys("4").perform()
    wait_until(lambda: pairs_of(page) == matrix_of(found), "the report's matrix")

    middle = sorted(event["time_ns"] for event in events(session.trace, kind="send"))[60]
    page.keys("e").perform()
    page.keys(f"{middle} ns", Keys.ENTER).perform()
    later = matrix_of(report(session.trace, "--from", f"{middle}ns"))
    assert later != matrix_of(found)
    wait_until(lambda: pairs_of(page) == later, "the matrix of the range")

    page.find("#pairs button").send_keys(Keys.ENTER)
    page.wait_for("#pair", "Show the slowest")
    page.find("#matrix").send_keys(Keys.ENTER)
    page.wait_for("#links", "Sent to")
    assert "tab" not in page.view()
    page.browser.back()
    page.wait_for("#pair", "Show the slowest")


def test_a_live_matrix_says_what_it_lacks_and_arrows_go_both_ways(session, open_page):
    session.start()
    sender, receiver = Puppet(session, 0), Puppet(session, 1)
    sender.collective("MPI_Barrier")
    sender.end("MPI_Barrier")
    sender.send("MPI_Send", 1)
    page = open_page("#tab=messages")
    page.wait_for("#messages-notes", "1 collective call, 1 send with no receive")
    assert "No message" in page.find("#messages-none").text
    receiver.receive("MPI_Recv", 0)
    wait_until(lambda: pairs_of(page) == {(0, 1): (1, 64)}, "the message")
    sender.exit()
    receiver.exit()
    session.stop()
    page.wait_for("#badge", "finished")

    sent, received = (events(session.trace, kind=kind)[0]["time_ns"]
                      for kind in ("send", "receive"))
    for share, name in ((0.25, "MPI_Recv"), (0.75, "MPI_Send")):
        page.script(f"location.hash = 'range={sent}-{received}'")
        wait_until(lambda: len(page.texts(".label.thread")) == 2 and not page.facts(), "the rows")
        top, bottom = page.script(
            "return [...document.querySelectorAll('.label.thread')].map((it) => it.offsetTop + 6)")
        y = round(top + share * (bottom - top))
        page.hover(share, "far end", y)
        page.pointer(share, y).click().perform()
        wait_until(lambda: page.facts().get("name") == name and "pick" in page.view(),
                   "the far end, and its address")


def test_two_thousand_ranks_are_zoomed_into_by_keys(session, open_page):
    session.record(program("chain_of_ranks"), 2000)
    page = open_page("#tab=messages&report=0")
    assert "a cell sums" in page.wait_for("#messages-summary", "1,999 messages")
    page.find("#matrix").send_keys(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    for _ in range(3):
        if "Zoom in" in page.wait_for("#pair", "mean size"):
            before = page.find("#messages-summary").text
            page.keys(Keys.ENTER).perform()
            wait_until(lambda: page.find("#messages-summary").text != before, "the zoom")
    assert "a cell sums" not in page.find("#messages-summary").text
    listed = pairs_of(page)
    assert len(listed) == 20
    assert all((to, figures) == (start + 1, (1, start)) for (start, to), figures in listed.items())
    page.keys(Keys.BACKSPACE).perform()
    page.wait_for("#messages-summary", "a cell sums")


def test_the_slow_ones_of_a_name_are_reached_in_a_narrow_window(session, open_page):
    name = "std::vector<" + "Kokkos::View<double**, Kokkos::LayoutRight>, " * 8 + MARKUP + ">::f()"
    session.start()
    puppet = Puppet(session)
    puppet.span("other", 0.2)
    puppet.repeat(name, 300)
    puppet.span(name, 0.05)
    puppet.exit()
    session.stop()
    span, = (span for span in report(session.trace)["spans"] if span["count"] == 301)
    edges = [event["time_ns"] for event in events(session.trace, "--name", "std*")]
    lengths = sorted((end - begin for begin, end in zip(edges[::2], edges[1::2])), reverse=True)

    def titles(selector):
        return [nanoseconds(title) for title in page.script(
            "return [...document.querySelectorAll(arguments[0])].map(({title}) => title)",
            f"#view-durations :not(.stale) > {selector}")]

    page = open_page()
    size = page.browser.get_window_size()
    page.browser.set_window_size(640, 800)
    try:
        page.profile()
        page.browser.find_element(By.XPATH, "//td/button[.='301']").send_keys(Keys.ENTER)
        page.wait_for("#slowest-title", "The slowest 50 of 301")
        assert titles("span[title]") == [span[f"{key}_ns"]
                                         for key in ("min", "p50", "p90", "p99", "max")]
        assert titles("aside button[title]") == lengths[:50]
        assert page.script("return document.body.scrollWidth <= innerWidth")
        assert page.browser.find_elements(By.CSS_SELECTOR, "img") == []

        page.find("#bars").send_keys(Keys.RIGHT)
        bar = wait_until(lambda: page.view().get("durations.bar"), "a bar")
        least, most = map(int, bar.split("-"))
        inside = [length for length in lengths if least <= length <= most]
        assert lengths[-1] in inside
        wait_until(lambda: titles("aside button[title]") == inside[:50], "those of the bar")

        page.find("#slowest button").send_keys(Keys.ENTER)
        assert nanoseconds(wait_until(page.facts, "the details").get("lasted", "0")) == inside[0]
    finally:
        page.browser.set_window_size(**size)


def test_the_start_of_a_long_span_is_not_rounded_away(session, open_page):
    session.start()
    puppet = Puppet(session)
    puppet.span("long", 1.1)
    puppet.exit()
    session.stop()
    began = events(session.trace, "--name", "long")[0]["time_ns"]
    page = open_page("#tab=durations")
    text, = wait_until(lambda: page.texts("#slowest td:nth-child(2)"), "the list")
    assert abs(open_page.viewer.ask("range", {"from": text})["from_ns"] - began) < began / 100


def test_a_job_is_chosen_and_times_are_those_of_the_servers_clock(session, open_page):
    session.env["TZ"] = "NPT-5:45"
    step = session.folder / "step"
    step.write_text("0")
    session.start(env=session.stepped_env(step))
    bystander = Puppet(session)
    bystander.span("solve", 0.01)
    session.ctl("flush")
    step.with_suffix(".new").write_text(str(14 * 86400))
    os.replace(step.with_suffix(".new"), step)

    def has_stepped():
        bystander.mark("probe")
        session.ctl("flush")
        return events(session.trace, "--wall-clock")[-1]["time"][:10] > time.strftime(
            "%F", time.localtime(time.time() + 7 * 86400))

    wait_until(has_stepped, "the step")
    wanted = Puppet(session)
    for puppet in (wanted, bystander, wanted):
        puppet.span("solve", 0.01)
    wanted.exit()
    job, = wait_until(lambda: [
        job for job in json.loads(corering("jobs", session.trace, "--json").stdout)
        if job["pids"] == [wanted.pid] and job["state"] == "ended"], "the job to end")

    page = open_page()
    page.wait_for("#job", "All 2 jobs")
    page.keys("g", job["id"]).perform()
    page.wait_for("#jobs-state", "1 job")
    page.keys(Keys.ENTER).perform()
    page.wait_for("#badge", "job has ended")
    assert page.profile() == totals(report(session.trace, "--job", job["id"]))
    assert page.profile()["solve"][0] == 2
    assert f"{job['events']} events" in page.find("#totals").text
    wait_until(lambda: page.texts(".label.process") == [f"puppet ({wanted.pid})"], "its rows alone")

    second = events(session.trace, "--wall-clock", "--job", job["id"], kind="begin",
                    env=session.env)[1]
    shown = second["time"][:29].replace("T", " ")
    page.keys("c", "/", "solve", Keys.ENTER * 2).perform()
    wait_until(lambda: page.facts().get("began") == shown, "the job's second span, by the clock")
    assert report(session.trace, "--job", job["id"], "--from", shown,
                  env=session.env)["spans"][0]["count"] == 1

    page.keys(Keys.ESCAPE, "e", "1999-01-01", Keys.TAB, "1999-01-02", Keys.ENTER).perform()
    page.wait_for("#range-error", "outside the trace")
    assert all("api/range" in entry["message"] for entry in page.browser.get_log("browser"))
    page.find("#range-cancel").click()
    page.keys("c").perform()
    wait_until(lambda: page.facts()["began"].endswith("s"), "times since the start")
    assert nanoseconds(page.facts()["began"]) == second["time_ns"]
    page.browser.back()
    page.wait_for("#job", "All 2 jobs")
    page.wait_for("#badge", "live")


def test_long_times_are_written_as_from_reads_them(session, open_page):
    session.record(program("chain_of_ranks"), 1)
    page = open_page()
    page.wait_for("#badge", "finished")
    times = [82_700_000_001, 119_999_999_999, 3_600_000_000_000, 1_221_125_000_000_123]
    texts = page.module_script("""
        const {instant} = await load('format.js');
        return arguments[0].map((ns) => instant(ns, 1))""", times)
    assert texts[-1] == "14 d 3 h 12 min 5.000000123 s"
    assert [open_page.viewer.ask("range", {"from": text})["from_ns"] for text in texts] == times


def send_late(sender, receiver, span, seconds):
    receiver.block("MPI_Recv", 0)
    sender.span(span, seconds)
    sender.send("MPI_Send", 1)
    receiver.receive("MPI_Recv", 0)
    receiver.end("MPI_Recv")


def test_each_link_of_a_finding_leads_to_a_view_that_shows_it(session, open_page):
    session.start()
    sender, receiver = Puppet(session, 0), Puppet(session, 1)
    for _ in range(3):
        send_late(sender, receiver, "dawdle", 0.15)
    sender.exit()
    receiver.exit()
    session.stop()
    found = report(session.trace)["findings"]
    assert {finding["kind"] for finding in found} >= {"late", "hot_spot"}
    page = open_page()
    expected = page.profile()
    red, _, blue = map(int, re.findall(r"\d+", page.script(
        "return document.querySelector('#profile [title=MPI_Recv] .swatch').style.background")))
    assert red > blue + 50, "the colour of communication"
    for words, title, selector, text in (
            ("is late", "Messages", "#pairs", "rank 0 → rank 1"),
            ("is late", "Flame graph", "#flame-caption", "rank 0 against"),
            ("is late", "Overview", "#tabs [aria-selected=true]", "Overview"),
            ("Most work", "Durations", "#durations-facts", "3 times"),
            ("Most work", "Flame graph", "#flame-list", "dawdle")):
        link = page.browser.find_element(
            By.XPATH, f"//li[contains(., '{words}')]//button[.='{title}']")
        ActionChains(page.browser).move_to_element(link).click().perform()
        page.wait_for(selector, text)
        assert page.profile() == expected
        page.browser.back()
        wait_until(lambda: "tab" not in page.view(), "Back to return")


def test_a_slowdown_leads_to_what_has_grown(session, open_page):
    session.start()
    puppet = Puppet(session)
    for step in range(40):
        puppet.begin("step")
        puppet.span("forces", 0.04)
        puppet.span("rebuild", 0.15 if step >= 20 else 0)
        puppet.end("step")
    puppet.exit()
    session.stop()
    slowdown = report(session.trace)["findings"][0]
    assert (slowdown["shape"], slowdown["name"]) == ("sudden", "rebuild")
    page = open_page()
    page.profile()
    page.browser.find_element(By.XPATH, "//ol/li[1]//button[.='Flame graph']").click()
    page.wait_for("#flame-caption", "against 0 to")
    assert "rebuild" in page.wait_for(".flame-name", "+")
    wait_until(lambda: page.view().get("select") == "{from_ns}-{to_ns}".format(**slowdown),
               "the slow steps to be selected")


def test_growing_memory_is_drawn_in_its_finding(session, open_page):
    need_perf_events()
    leaker = build(session.folder / "steps", "steps.c", "-pthread")
    job = session.spawn(CORERING, "run", "-o", session.trace, "--trace", "cpu,pthread", "--",
                        leaker, "leak", stdout=subprocess.PIPE)
    pid = int(job.stdout.readline())
    try:
        page = open_page()
        page.wait_for("#alarms", "keeps growing")
    finally:
        os.kill(pid, signal.SIGKILL)
    page.wait_for("#badge", "finished")
    page.profile()
    leak, = (row for row in report(session.trace)["findings"] if row["kind"] == "growing_memory")
    sizes = [reading["bytes"] for reading in leak["readings"]]
    assert {leak["before_bytes"], leak["after_bytes"]} <= set(sizes)
    heights = page.script("return [...document.querySelectorAll('#findings .memory span')]"
                          ".map((bar) => bar.offsetHeight / bar.parentNode.offsetHeight)")
    assert len(heights) == len(sizes)
    assert all(abs(height - size / max(sizes)) < 0.05 for height, size in zip(heights, sizes))


def test_the_profile_has_the_shares_of_the_findings(session, open_page):
    shutil.copytree(SAMPLED, session.trace)
    found = report(SAMPLED)
    solve, = found["spans"]
    page = open_page()
    page.profile()
    assert page.texts("#profile td:last-child") == [
        f"{solve['self_ns'] / found['trace']['worker_ns']:.1%}"]


def test_no_view_takes_the_keys_that_work_everywhere(session, open_page):
    shutil.copytree(SAMPLED, session.trace)
    page = open_page()
    page.profile()
    for number in range(1, 6):
        clock = "wall" if number % 2 else "trace"
        page.keys(str(number), "c", "e").perform()
        wait_until(lambda: page.view().get("time.clock") == clock, "the other clock")
        page.wait_for("#range", "Select a range")
        page.find("#range-cancel").click()


def test_a_late_rank_is_compared_within_its_job(session, open_page):
    session.start()
    for job, span, seconds in ("calm", "other", 0), ("slow", "dawdle", 1):
        session.env["CORERING_JOB"] = job
        sender, receiver = Puppet(session, 0), Puppet(session, 1)
        send_late(sender, receiver, span, seconds)
        sender.exit()
        receiver.exit()
    session.stop()
    late, = (row for row in report(session.trace)["findings"] if row.get("span") == "dawdle")
    page = open_page()
    page.profile()
    page.browser.find_element(
        By.XPATH, "//li[contains(., 'is late')][contains(., 'dawdle')]//button[.='Flame graph']"
    ).click()
    page.wait_for("#flame-caption", "rank 0 against the one other rank:")
    page.wait_for("#job", f"puppet {late['worker']['job']}")


def test_long_names_that_differ_deep_inside_read_differently_everywhere(session, open_page):
    pairs = ["PairLJCut", "PairEAM"]
    session.start()
    puppet = Puppet(session)
    for pair in pairs:
        puppet.span(f"Kokkos::Impl::ParallelFor<md::Functor<md::{pair}<Kokkos::OpenMP>, 4, true>, "
                    "Kokkos::RangePolicy<Kokkos::OpenMP>, Kokkos::OpenMP>::execute() const", 0.1)
    puppet.exit()
    session.stop()
    expected = {f"ParallelFor<…>::execute [{pair}]" for pair in pairs}
    edges = [event["time_ns"] for event in events(session.trace, "--name", "Kokkos*")]
    page = open_page(f"#tab=durations&range={edges[0]}-{edges[-1]}")
    page.profile()
    assert set(page.texts("#profile td:first-child")) == expected
    wait_until(lambda: set(page.texts("#durations-name option")) == expected, "the menu")
    page.script("window.drawn = new Set();"
                "CanvasRenderingContext2D.prototype.fillText = (text) => drawn.add(text)")
    page.keys("1").perform()
    wait_until(lambda: all(any(pair in text for text in page.script("return [...drawn]"))
                           for pair in pairs), "the labels in the timeline")
