"""The page in headless Chromium, against a running job."""

import re

from harness import events, wait_until
from live import MARKUP, Puppet
from pages import nanoseconds
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from stored_samples import only_samples


def test_follows_a_running_job_and_keeps_names_as_text(session, open_page):
    session.start()
    puppet = Puppet(session)
    puppet.name("<b>bold</b>")
    puppet.begin("first")
    page = open_page("#follow=1&range=0-200000000")
    page.wait_for("#badge", "live")
    page.wait_for("#labels", "<b>bold</b>")
    assert "no end seen yet" in page.hover(0.9, "began")

    puppet.end("first")
    puppet.begin(MARKUP)
    puppet.gauge(MARKUP, 1)
    page.hover(0.9, "<img src=x")
    page.wait_for("#profile", "<img src=x")
    assert page.browser.find_elements(By.CSS_SELECTOR, "img, b") == []

    page.keys("a").perform()
    wait_until(lambda: "follow" not in page.view(), "panning to end following")
    puppet.exit()
    session.stop()
    page.wait_for("#badge", "finished")


def test_mouse_keys_search_and_the_url(session, open_page):
    session.start()
    puppet = Puppet(session)
    puppet.span("haystack", 0.3)
    puppet.sized("needle", 4242)
    puppet.end("needle")
    puppet.span("haystack", 0.3)
    puppet.span("straw", 0.02)
    puppet.exit()
    session.stop()
    needle = tuple(event["time_ns"] for event in events(session.trace, "--name", "needle"))
    page = open_page()
    page.hover(0.3, "haystack")
    color = page.pixel(0.3)
    assert color[3] == 255 and page.pixel(0.7) == color

    start, end = page.range_after(page.keys("w"))
    origin = ScrollOrigin.from_element(page.find("#timeline"))
    closer = page.range_after(ActionChains(page.browser).scroll_from_origin(origin, 0, -100))
    assert start < closer[0] < closer[1] < end
    dragged = page.range_after(page.pointer(0.5).click_and_hold().move_by_offset(-80, 0).release())
    assert dragged[0] > closer[0] and dragged[1] - dragged[0] == closer[1] - closer[0]
    selected = page.range_after(page.pointer(0.2).key_down(Keys.SHIFT).click_and_hold()
                                .move_by_offset(100, 0).release().key_up(Keys.SHIFT), "select")
    assert dragged[0] < selected[0] < selected[1] < dragged[1]

    page.keys(Keys.ESCAPE, "0", "/", "straw").perform()
    wait_until(lambda: 0 < page.pixel(0.3)[3] < 255, "other names to fade")
    page.keys(Keys.BACKSPACE * 5, "NEED").perform()
    page.range_after(page.keys(Keys.ENTER))
    facts = wait_until(page.facts, "the details")
    assert (nanoseconds(facts["began"]), nanoseconds(facts["ended"])) == needle
    assert re.search(r"bytes\s+4242", page.hover(0.5, "lasted"))

    url = page.browser.current_url
    page.browser.get("about:blank")
    page.browser.get(url)
    assert page.hover(0.5, "lasted").startswith("needle")
    assert page.find("#query").get_attribute("value") == "NEED"

    background = page.find("body").value_of_css_property("background-color")
    page.keys("t").perform()
    assert page.find("body").value_of_css_property("background-color") != background
    page.find(".label.process").click()
    wait_until(lambda: not page.browser.find_elements(By.CSS_SELECTOR, ".label.thread"), "the fold")


def test_a_finding_links_to_its_place(session, open_page):
    session.start()
    sender, receiver = Puppet(session, 0), Puppet(session, 1)
    for puppet in (sender, receiver):
        puppet.span("setup", 0.05)
    receiver.block("MPI_Recv", 0)
    sender.span("dawdle", 0.4)
    sender.block("MPI_Send", 1)
    sender.send("MPI_Send", 1)
    sender.end("MPI_Send")
    receiver.receive("MPI_Recv", 0)
    receiver.end("MPI_Recv")
    sender.exit()
    receiver.exit()
    session.stop()
    begin, _, end = (event["time_ns"] for event in events(session.trace, "--name", "MPI_Recv"))

    page = open_page()
    page.wait_for("#findings", "MPI_Recv")
    assert "setup" in page.find("#profile").text
    item = next(item for item in page.browser.find_elements(By.CSS_SELECTOR, "#findings li")
                if "MPI_Recv" in item.text)
    link = item.find_element(By.TAG_NAME, "button")
    start, stop = page.range_after(ActionChains(page.browser).click(link), "place")
    assert begin <= start < stop <= end

    page.browser.execute_script(f"location.hash = 'range={begin + 1}-{end}'")
    wait_until(lambda: "setup" not in page.find("#profile").text, "the profile of the new range")


def test_a_trace_of_samples_alone_has_rows_and_findings(session, open_page):
    session.trace = only_samples(session.folder)
    page = open_page()
    page.wait_for("#labels", "solver")
    page.wait_for("#totals", "137 samples")
    page.wait_for("#findings", "lost")
