"""Works the page as a user does."""

import time
import urllib.parse

from harness import wait_until
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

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
        """The page saves its address up to 200 ms late. A timer set now fires after that one."""
        self.browser.execute_async_script("setTimeout(arguments[0], 200)")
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

    def hover(self, share, text, y=FIRST_BAND):
        def shown():
            self.pointer(share, y + 1).perform()
            self.pointer(share, y).perform()
            time.sleep(0.3)
            return text in self.find("#tooltip").text
        wait_until(shown, f"{text!r} under the pointer")
        return self.find("#tooltip").text

    def script(self, text, *arguments):
        return self.browser.execute_script(text, *arguments)

    def module_script(self, text, *arguments):
        """For what no gesture can aim at. The text may `await load()` a module of the page."""
        return self.script("const load = (name) => import(new URL(name, document.scripts[0].src));"
                           f"return (async () => {{{text}}})()", *arguments)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".map((element) => element.textContent)", selector)

    def profile(self):
        """Once it is current: the count and the total nanoseconds of each name."""
        def read():
            return self.script("""
                if (!/^[^(]* to [^(]*$/.test(document.getElementById('report-range').textContent))
                    return null;
                return [[...document.querySelectorAll('#profile tr')].map(({cells}) =>
                    [cells[0].firstChild.title, cells[1].textContent, cells[2].title])]""")
        self.browser.execute_async_script("requestAnimationFrame(arguments[0])")
        rows, = wait_until(read, "a current report")
        return {name: (int(count.replace(",", "")), nanoseconds(total))
                for name, count, total in rows}

    def facts(self):
        """Of the picked span."""
        words = self.texts("#details:not(.stale, [hidden]) :is(strong, dt, dd)")
        return dict(zip(["name", *words[1::2]], words[::2]))


def nanoseconds(text):
    """Of a time that the page gives with all its digits."""
    return int(text.split()[0].replace(".", ""))
