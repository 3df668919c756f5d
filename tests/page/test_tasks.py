"""Whole tasks of a user, with the page's figures compared to the command line's."""

import json
import shutil
import signal
import time

from harness import BUILD, corering, events, wait_until
from live import Puppet
from pages import FIRST_BAND, nanoseconds
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By


def reported(trace, *options):
    found = json.loads(corering("report", trace, "--json", *options).stdout)
    return {span["name"]: (span["count"], span["total_ns"]) for span in found["spans"]}


def test_a_selection_past_the_end_keeps_up_and_the_header_tells_the_truth(session, open_page):
    session.start()
    puppet = Puppet(session)
    puppet.span("early", 0.01)
    page = open_page("#select=0-900000000000", url="http://{0.address}/t/{0.token}/")
    page.wait_for("#profile", "early")
    page.script("document.querySelector('#profile button').focus()")

    session.ctl("pause")
    page.wait_for("#badge", "paused")
    session.ctl("resume")
    page.wait_for("#badge", "live")
    open_page.viewer.process.send_signal(signal.SIGSTOP)
    try:
        page.wait_for("#badge", "no answer")
        assert page.find("#panel").value_of_css_property("opacity") != "1"
        puppet.span("late", 0.1)
        puppet.exit()
        session.stop()
    finally:
        open_page.viewer.process.send_signal(signal.SIGCONT)
    page.wait_for("#badge", "finished")
    assert page.profile() == reported(session.trace)
    assert "not closed" not in page.find("#findings").text
    assert page.browser.switch_to.active_element.text == "early"

    shutil.rmtree(session.trace)
    session.start()
    successor = Puppet(session)
    successor.name("successor")
    successor.span("anew", 0.01)
    wait_until(lambda: page.texts(".label.thread") == [f"successor ({successor.pid})"],
               "only the new job's thread")


def test_a_task_is_found_and_its_dependences_are_followed(session, open_page):
    session.record(BUILD / "examples/work_stealing", 2, 4)
    expected = reported(session.trace)
    runs = [event["time_ns"] for event in events(session.trace, "--name", "update")
            if event["kind"].endswith("run")]
    assert len(runs) == expected["update"][0] > 3
    page = open_page()
    assert page.profile() == expected
    page.find(".label.process").click()

    page.keys("/", "nowhere").perform()
    page.wait_for("#matches", "no such name")
    page.keys(Keys.BACKSPACE * 7, "update ", Keys.ENTER * 3).perform()
    page.wait_for("#matches", f"3 of {len(runs)}")
    wait_until(lambda: nanoseconds(page.facts().get("began", "0")) == runs[2], "the third task")
    assert page.texts(".label.thread")
    task = page.facts()

    link = page.browser.find_element(By.XPATH, "//li[starts-with(., 'Depends on')]/button")
    name = link.text.split(" on ")[0]
    link.click()
    wait_until(lambda: page.facts() not in ({}, task), "the task before")
    assert page.facts()["name"] == name
    assert nanoseconds(page.facts()["ended"]) <= runs[2]
    assert any(text.startswith("Needed by update") and task["began"] in text
               for text in page.texts("#links li"))
    page.browser.back()
    wait_until(lambda: page.facts() == task, "Back to return")

    page.find("#query").send_keys(Keys.SHIFT, Keys.ENTER * 3)
    page.wait_for("#matches", f"{len(runs)} of {len(runs)}")


def test_findings_and_a_message_are_visited_and_the_rest_stays(session, open_page):
    session.start()
    sender, receiver = Puppet(session, 0), Puppet(session, 1)
    receiver.block("MPI_Recv", 0)
    sender.begin("dawdle")
    time.sleep(0.3)
    sender.send("MPI_Send", 1)
    sender.end("dawdle")
    receiver.receive("MPI_Recv", 0)
    receiver.end("MPI_Recv")
    sender.exit()
    receiver.exit()
    session.stop()
    sent, = events(session.trace, "--name", "MPI_Send")
    end = events(session.trace, "--name", "MPI_Recv")[-1]["time_ns"]
    page = open_page(f"#select=1000-{end + 1}&arrows=0&search=recv&scroll=5000")
    expected = reported(session.trace, "--from", "1000ns", "--to", f"{end}ns")
    assert page.profile() == expected
    assert "of the workers' time" in page.find("#findings").text
    page.wait_for("#hint", "Arrows are off")
    wait_until(lambda: "scroll" not in page.view(), "the scroll to fit the rows")

    page.find("#findings button").click()
    for move, visited in ((page.browser.back, True), (page.browser.forward, False)):
        wait_until(lambda: ("place" in page.view()) == visited, "the address")
        assert page.profile() == expected
        assert (page.view()["search"], page.view()["arrows"]) == ("recv", "0")
        move()

    page.find("#query").send_keys(Keys.ENTER)
    page.wait_for("#links", "Received from")
    page.find("#links button").send_keys(Keys.ENTER)
    page.wait_for("#links", "Sent to")
    assert nanoseconds(page.facts()["at"]) == sent["time_ns"]
    page.keys("j").perform()
    wait_until(lambda: page.facts().get("name") == "dawdle", "the span below")


def test_a_gauge_that_blows_up_is_marked(session, open_page):
    session.start()
    puppet = Puppet(session)
    for value in (1000000.25, 1000000.449, "nan", "inf", 1000000.25):
        puppet.gauge("residual", value)
    puppet.exit()
    session.stop()
    times = [event["time_ns"] for event in events(session.trace, "--name", "residual")]
    page = open_page()
    page.wait_for("#labels", "residual")
    y = page.script("return document.querySelector('.label.plot').offsetTop") + 20
    assert y > FIRST_BAND
    for start, end, text in zip(times[1:], times[2:], ("1000000.449", "NaN", "Infinity")):
        page.script(f"location.hash = 'range={start}-{end}'")
        page.hover(0.5, text, y)
    red, green, _, alpha = page.pixel(0.5, y)
    assert alpha > 100 and red > 1.5 * green


def test_values_that_share_a_pixel_with_nan_and_infinities_stay_in_its_range(session, open_page):
    session.start()
    puppet = Puppet(session)
    for value in (3, "nan", -7, "-inf", 90, "inf", 5):
        puppet.gauge("residual", value)
    puppet.exit()
    session.stop()
    page = open_page()
    page.wait_for("#labels", "residual")
    assert page.module_script("""
        const [{ ask }, { Frame, valuesAt }] = [await load("api.js"), await load("frame.js")];
        const answer = await ask("timeline", { from: 0, to: 2 ** 44, width: 16, rows: "0,1" });
        return valuesAt(...new Frame(answer).plots.values(), 0)""") == {
        "finite": [-7, 90, 5], "others": ["NaN", "-Infinity", "Infinity"]}


def test_every_mark_is_drawn_at_any_zoom(session, open_page):
    session.start()
    puppet = Puppet(session)
    for _ in range(8):
        puppet.mark("tick")
        puppet.span("rest", 0.02)
    puppet.exit()
    session.stop()
    times = [event["time_ns"] for event in events(session.trace, "--name", "tick")]
    page = open_page()
    page.wait_for("#totals", "events")
    # The columns are at their narrowest when the range is just short of 1.4 powers of two a pixel.
    width, length = page.find("#timeline").size["width"], times[-1] - times[0] + 2000
    column = 1 << (length // width).bit_length()
    start = times[0] - 1000
    page.script(f"location.hash = 'range={start}-{start + column * width * 139 // 100}'")
    wait_until(lambda: page.script("""
        const canvas = document.getElementById('timeline');
        const {data} = canvas.getContext('2d').getImageData(0, arguments[0], canvas.width, 1);
        const isTick = (at) => data[4 * at + 3] > 0 && Math.abs(data[4 * at] - data[4 * at + 1]) +
            Math.abs(data[4 * at + 1] - data[4 * at + 2]) > 25;
        return [...Array(canvas.width).keys()].filter((at) => isTick(at) && !isTick(at - 1)).length
        """, FIRST_BAND - 5) == 8, "8 ticks")


def test_the_header_counts_what_keep_size_has_left(session, open_page):
    session.record(BUILD / "examples/message_driven", 2, 100,
                   config="output: {keep_size: 16KiB, rotate_size: 4KiB}")
    left = json.loads(corering("report", session.trace, "--json").stdout)["trace"]["events"]
    page = open_page()
    page.wait_for("#deleted", "partly deleted")
    wait_until(lambda: page.find("#totals").get_attribute("title").endswith(f" {left:,} events"),
               "the events that are left")


def test_an_arrow_that_only_passes_through_is_faint(session, open_page):
    session.start()
    sender, receiver = Puppet(session, 0), Puppet(session, 1)
    sender.send("MPI_Send", 1)
    time.sleep(0.01)
    receiver.receive("MPI_Recv", 0)
    sender.exit()
    receiver.exit()
    session.stop()
    sent, received = (events(session.trace, kind=kind)[0]["time_ns"]
                      for kind in ("send", "receive"))
    page = open_page()
    for margin, strengths in (0, range(90, 256)), (1000000, range(5, 50)):
        page.script(f"location.hash = 'range={sent + margin}-{received - margin}'")
        wait_until(lambda: page.script("""
            const canvas = document.getElementById('timeline');
            const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, 120);
            const row = canvas.width * 4, ground = getComputedStyle(document.body).backgroundColor;
            const red = Number(ground.match(/\\d+/)[0]);
            let most = 0;
            for (let at = 4 * (canvas.width >> 2); at < data.length; at += row)
                most = Math.max(most, Math.abs(data[at] - red) * data[at + 3] / 255);
            return Math.round(most)""") in strengths, f"an arrow of strength {strengths}")
