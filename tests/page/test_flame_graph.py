"""A user's tasks in the flame graph, in a span's panel and in a saved report."""

import json
import shutil

from exports import folded
from harness import corering, events, wait_until
from live import MARKUP, Puppet
from pages import Page, nanoseconds
from scripting import report
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from stored_samples import SAMPLED


def listed(page, heading):
    """The nanoseconds of each name in a table beside the graph, or None while it is out of date."""
    rows = page.script("""
        if (document.getElementById('flame-state')?.textContent) return null;
        return [...document.querySelectorAll(`#flame-list [data-key="${arguments[0]}"] tbody tr`)]
            .map(({cells}) => [cells[0].firstChild.title, cells[1].title])""", heading)
    return rows and {name: nanoseconds(time) for name, time in rows}


def wait_for_list(page, heading, expected):
    assert expected
    wait_until(lambda: listed(page, heading) == expected, f"{heading}: {expected}")


def self_times(rows):
    return {row["name"]: row["self_ns"] for row in rows if row["self_ns"]}


def at_row(page, share, row):
    canvas = page.find("#flame-canvas")
    return ActionChains(page.browser, duration=0).move_to_element_with_offset(
        canvas, int((share - 0.5) * canvas.size["width"]),
        20 * row + 10 - canvas.size["height"] // 2)


def color_at(page, share, row):
    return page.script("""
        const canvas = document.getElementById('flame-canvas');
        return [...canvas.getContext('2d')
            .getImageData(canvas.width * arguments[0], 20 * arguments[1] + 3, 1, 1).data]""",
                       share, row)


def test_a_function_and_its_callers_are_found_by_keys(session, open_page):
    shutil.copytree(SAMPLED, session.trace)
    expected = report(SAMPLED, "--function", "spin")
    page = open_page("#tab=flame")
    wait_for_list(page, "Function", self_times(expected["functions"]))

    page.keys("/", "SPIN", Keys.ENTER, Keys.ESCAPE).perform()
    wait_for_list(page, "Called by", {row["name"]: row["total_ns"]
                                      for row in expected["function"]["callers"]})
    assert f"{expected['function']['self_share']:.1%}" in page.find(".flame-name").text
    page.keys("u", "j", "l").perform()
    page.wait_for("#flame-foot", "each frame calls the one above")
    page.wait_for(".flame-name", "tidy")

    page.keys(Keys.ENTER).perform()
    wait_until(lambda: "flame.zoom" in page.view(), "the zoom in the address")
    page.browser.refresh()
    page.wait_for("#flame-foot", "Zoomed to 76.2 ms")
    at_row(page, 0.02, 2).click().perform()
    page.wait_for(".flame-name", "helper")
    page.browser.back()
    wait_until(lambda: "Zoomed" not in page.find("#flame-foot").text, "Back to zoom out")


def test_a_live_rank_is_compared_with_the_mean_of_the_others(session, open_page):
    session.start()
    puppets = [Puppet(session, rank) for rank in range(3)]
    puppets[0].span(MARKUP, 0.02)
    page = open_page("#tab=flame")
    page.wait_for("#flame-list", "<img src=x")
    for puppet, name in zip(puppets, ("rest", "extra", "rest")):
        puppet.span(name, 0.1)
    page.wait_for("#flame-list", "extra")
    for puppet in puppets:
        puppet.exit()
    session.stop()
    page.wait_for("#badge", "finished")
    wait_for_list(page, "Span", self_times(report(session.trace)["spans"]))

    Select(page.find("#flame-who")).select_by_value("rank 1")
    Select(page.find("#flame-versus")).select_by_value("others")
    page.wait_for("#flame-caption", "rank 1 against the mean of 2 other ranks")
    own, others = (folded(session.trace, "--ranks", ranks) for ranks in ("1", "0,2"))
    rest = others.pop(("rest",))
    assert changes(page) == {"extra": rounded(own["extra", ]), "rest": -rounded(rest / 2),
                             MARKUP.replace("|", "\n"): -rounded(sum(others.values()) / 2)}
    first = page.texts("#flame-list td:first-child")[0]
    red, _, blue, _ = color_at(page, 0.01, 1)
    assert (red > blue) == (first == "extra") and abs(red - blue) > 50


def rounded(ns):
    return float(f"{ns:.3g}")


def changes(page):
    """With the three digits that the page gives."""
    units = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
    rows = page.script("return [...document.querySelectorAll('#flame-list tbody tr')]"
                       ".map(({cells}) => [cells[0].firstChild.title, cells[2].textContent])")
    return {name: rounded(float(text.split()[0].replace("−", "-")) * units[text.split()[1]])
            for name, text in rows}


def test_a_range_is_compared_with_one_twice_as_long(session, open_page):
    shutil.copytree(SAMPLED, session.trace)
    page = open_page("#tab=flame&select=100000000-500000000")
    page.wait_for("#flame-caption", "of CPU time")
    page.keys("b").perform()
    wait_until(lambda: "flame.versus" in page.view(), "the baseline")
    page.script("location.hash = location.hash.replace(/select=[^&]*/, "
                "'select=600000000-800000000')")
    page.wait_for("#flame-caption", "600.0 ms to 800.0 ms against 100.0 ms to 500.0 ms, scaled")
    first, second = (self_times(report(SAMPLED, "--from", start, "--to", end)["functions"])
                     for start, end in (("100ms", "499999999ns"), ("600ms", "799999999ns")))
    assert changes(page)["spin"] == rounded(second["spin"] - first["spin"] / 2)
    Select(page.find("#flame-scale")).select_by_value("none")
    page.wait_for("#flame-caption", "not scaled")
    assert changes(page)["spin"] == rounded(second["spin"] - first["spin"])


def test_a_job_is_compared_with_one_that_ran_beside_it(session, open_page):
    session.start()
    old, new = Puppet(session), Puppet(session)
    old.begin("old")
    new.span("new", 0.05)
    old.end("old")
    old.exit()
    new.exit()
    session.stop()
    jobs = {job["pids"][0]: job["id"]
            for job in json.loads(corering("jobs", session.trace, "--json").stdout)}
    times = folded(session.trace)
    page = open_page(f"#tab=flame&flame.scale=none&job={jobs[old.pid]}")
    wait_for_list(page, "Span", {"old": times["old", ]})
    page.keys("b").perform()
    wait_until(lambda: "flame.versus" in page.view(), "the baseline")
    page.keys("g", "left over", Keys.TAB, Keys.ESCAPE, "g", jobs[new.pid], Keys.ENTER).perform()
    page.wait_for("#flame-caption", f"against job {jobs[old.pid]}")
    wait_until(lambda: changes(page) == {"new": rounded(times["new", ]),
                                         "old": -rounded(times["old", ])}, "the two jobs")


def test_a_picked_span_leads_to_its_samples(session, open_page):
    shutil.copytree(SAMPLED, session.trace)
    begin, *later = events(SAMPLED, "--name", "solve")
    end = next(event for event in later if event["pid"] == begin["pid"])
    expected = report(SAMPLED, "--threads", begin["tid"], "--from", f"{begin['time_ns']}ns",
                      "--to", f"{end['time_ns']}ns")
    page = open_page()
    page.wait_for("#totals", "events")
    page.keys("/", "solve", Keys.ENTER).perform()
    page.wait_for("#inside-samples", f"{expected['samples']['count']} samples inside")
    assert "sampled.c:22" in page.facts()["source"]
    page.find("#inside-samples .link").send_keys(Keys.ENTER)
    wait_for_list(page, "Function", self_times(expected["functions"]))


def test_a_saved_report_works_from_a_file(browser, tmp_path):
    corering("report", SAMPLED, "--ranks", 0, "--html", tmp_path / "out.html")
    expected = report(SAMPLED, "--ranks", 0)
    page = Page(browser, (tmp_path / "out.html").as_uri())
    wait_for_list(page, "Function", self_times(expected["functions"]))
    assert page.texts("#saved-findings li > :first-child") == [
        finding["text"] for finding in expected["findings"]]
    assert "pre-empted" in page.find(".heat-key").text
    assert color_at(page, 0.5, 1)[3] == 255

    page.keys("/", "multi", Keys.ENTER, Keys.ESCAPE, Keys.UP).perform()
    page.wait_for(".flame-name", "main")
    page.find("#sources :last-child").click()
    page.find("#query").send_keys(Keys.BACKSPACE * 5)
    wait_for_list(page, "Span", self_times(expected["spans"]))
    assert page.script("return performance.getEntriesByType('resource')") == []
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
