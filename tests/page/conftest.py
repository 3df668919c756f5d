"""These tests need a browser or Prometheus, so CI runs them and `make test` does not."""

import sys
import urllib.parse
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "system"))

from browser import start_browser  # noqa: E402
from fixtures import session  # noqa: E402, F401
from harness import need_tool  # noqa: E402
from live import Viewer  # noqa: E402
from pages import Page  # noqa: E402


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    need_tool("chromium")
    need_tool("chromedriver")
    started = start_browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.quit()


@pytest.fixture
def open_page(browser, session):  # noqa: F811
    def opened(fragment="", url="{0.url}"):
        opened.viewer = Viewer(session)
        return Page(browser, url.format(opened.viewer) + fragment)

    yield opened
    fetched = browser.execute_script("return performance.getEntriesByType('resource')")
    browser.get("about:blank")
    assert {urllib.parse.urlsplit(entry["name"]).netloc for entry in fetched} == {
        opened.viewer.address}
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
