"""The page in headless Chromium, against a running job."""

import re
import time
import urllib.parse

import pytest
from browser import start_browser
from harness import events, need_tool, wait_until
from live import MARKUP, Puppet, Viewer
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from stored_samples import only_samples

FIRST_BAND = 2 * 22 + 10  # Below the headings of the host and the process.


class Page:
    def __init__(self, browser, url):
        self.browser = browser
        browser.get(url)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def wait_for(self, selector, text):
        wait_until(lambda: text in self.find(selector).text, f"{text!r} in {selector}")
        return self.find(selector).text

    def view(self):
        return dict(urllib.parse.parse_qsl(self.browser.current_url.partition("#")[2]))

    def range_after(self, action, key="range"):
        before = self.view().get(key)
        action.perform()
        wait_until(lambda: self.view().get(key) not in (before, None), f"a new {key}")
        time.sleep(0.3)
        return tuple(map(int, self.view()[key].split("-")))

    def keys(self, *keys):
        return ActionChains(self.browser).send_keys(*keys)

    def pointer(self, share, y=FIRST_BAND):
        canvas = self.find("#timeline")
        return ActionChains(self.browser, duration=0).move_to_element_with_offset(
            canvas, int((share - 0.5) * canvas.size["width"]), y - canvas.size["height"] // 2)

    def pixel(self, share, y=FIRST_BAND):
        return self.browser.execute_script(
            "const canvas = document.getElementById('timeline');"
            "return [...canvas.getContext('2d').getImageData(canvas.width * arguments[0],"
            " arguments[1], 1, 1).data]", share, y)

    def hover(self, share, text):
        def shown():
            self.pointer(share, FIRST_BAND + 1).perform()
            self.pointer(share).perform()
            time.sleep(0.3)
            return text in self.find("#tooltip").text
        wait_until(shown, f"{text!r} under the pointer")
        return self.find("#tooltip").text


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    need_tool("chromium")
    need_tool("chromedriver")
    started = start_browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.quit()


@pytest.fixture
def open_page(browser, session):
    def opened(fragment=""):
        opened.viewer = Viewer(session)
        return Page(browser, opened.viewer.url + fragment)

    yield opened
    fetched = browser.execute_script("return performance.getEntriesByType('resource')")
    browser.get("about:blank")
    assert {urllib.parse.urlsplit(entry["name"]).netloc for entry in fetched} == {
        opened.viewer.address}
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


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

    page.keys(Keys.ESCAPE, "0", "/", "NEED").perform()
    wait_until(lambda: 0 < page.pixel(0.3)[3] < 255, "other names to fade")
    assert page.range_after(page.keys(Keys.ENTER), "select") == needle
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
    link = item.find_element(By.TAG_NAME, "a")
    start, stop = page.range_after(ActionChains(page.browser).click(link), "select")
    assert begin <= start < stop <= end

    page.browser.execute_script(f"location.hash = 'range={begin + 1}-{end}'")
    wait_until(lambda: "setup" not in page.find("#profile").text, "the profile of the new range")


def test_says_when_a_trace_has_only_samples(session, open_page):
    session.trace = only_samples(session.folder)
    page = open_page()
    page.wait_for("#notice", "only what the sampler saw")
    page.wait_for("#totals", "137 samples")
    page.wait_for("#findings", "lost")
