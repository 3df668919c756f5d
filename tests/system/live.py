"""Drives a traced program, `corering view` and a terminal, for the tests of the live tools."""

import base64
import http.client
import json
import os
import shlex
import struct
import subprocess
import time
import urllib.parse

from harness import CORERING, TIMEOUT, program, run, wait_until

MARKUP = '<img src=x onerror="document.title=1"> "\\|\x1b[31m&amp;'
# Memory that nothing has written is then never zero by luck.
DIRTY_HEAP = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


class Puppet:
    """A traced process that records one event for each call: puppet.gauge("residual", 0.5)."""

    def __init__(self, session, rank=None):
        self.process = session.spawn(program("puppet"), stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE, errors="surrogateescape")
        self.pid = self.process.pid
        if rank is not None:
            self.rank("", rank)

    def __getattr__(self, verb):
        def tell(name, number=0):
            print(verb, number, name, file=self.process.stdin, flush=True)
            return int(self.process.stdout.readline())
        return tell

    def span(self, name, seconds):
        self.begin(name)
        time.sleep(seconds)
        self.end(name)

    def exit(self):
        self.process.stdin.close()
        assert self.process.wait(TIMEOUT) == 0


def linked_hosts(trace, folder, count):
    """A trace of `count` hosts, each of which goes on as the one in `trace` does."""
    stream, = trace.glob("*/*.crt")
    for number in range(count):
        (folder / f"host{number}").mkdir(parents=True)
        (folder / f"host{number}" / stream.name).hardlink_to(stream)
    return folder


class Viewer:
    def __init__(self, session, *options, trace=None, wrapper=(), **popen_options):
        popen_options.setdefault("env", dict(session.env, XDG_CACHE_HOME=session.folder / "cache",
                                             **DIRTY_HEAP))
        self.process = session.spawn(*wrapper, CORERING, "view", trace or session.trace, *options,
                                     stdout=subprocess.PIPE, **popen_options)
        self.url = self.process.stdout.readline().strip()
        parts = urllib.parse.urlsplit(self.url)
        self.address = parts.netloc
        self.token = urllib.parse.parse_qs(parts.query)["token"][0]

    def request(self, path, method="GET", body=None, **headers):
        """Sends no token of its own accord. Returns the response, with its body as `text`."""
        connection = http.client.HTTPConnection(self.address, timeout=TIMEOUT)
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def get(self, path, status=200):
        response = self.request(path, Authorization=f"Bearer {self.token}")
        assert response.status == status, response.text
        return response.text

    def ask(self, route, query=(), **more):
        return json.loads(self.get(f"/api/{route}?{urllib.parse.urlencode(dict(query, **more))}"))

    def wait_until_summarized(self):
        def done():
            status = self.ask("status")
            complete = status["state"] == "complete"
            return complete and status["summarized_ns"] >= status["end_ns"] and status
        return wait_until(done, "the summary", timeout=600)

    def picture(self, start, end, width=1000):
        return Picture(self, start, end, width)

    def metrics(self):
        lines = [line for line in self.get("/metrics").split("\n") if line and line[0] != "#"]
        return {series: float(value) for series, value in (line.rsplit(" ", 1) for line in lines)}

    def stop(self):
        self.process.terminate()
        assert self.process.wait(TIMEOUT) == 0


class Picture:
    """One answer of the timeline route, for all rows."""

    def __init__(self, viewer, start, end, width):
        self.answer = viewer.ask("timeline", {"from": start}, to=end, width=width,
                                 rows=",".join(map(str, range(256))))
        self.legend = viewer.ask("legend", since=0)

    def band(self, pid, kind, detail=0, track=None):
        """The name in each column or None; for a plot, (low, high, last)."""
        names = [name["text"] for name in self.legend["names"]]
        count = self.answer["columns"]
        for entry in self.answer["bands"]:
            band = self.legend["bands"][entry["band"]]
            label = names[band["detail"]] if band["kind"] == "plot" else band["detail"]
            row = self.legend["rows"][band["row"]]
            if (row["pid"], band["kind"], label) != (pid, kind, detail):
                continue
            # A thread that has waited for the collector has a band of intervals too.
            if track and row["label"] != f"track {track}":
                continue
            data = base64.b64decode(entry["data"])
            if kind == "plot":
                values = struct.unpack_from(f"{3 * count}d", data)
                return list(zip(values, values[count:], values[2 * count:]))
            cells = zip(struct.unpack_from(f"{count}H", data), data[2 * count:])
            return [names[name] if shade else None for name, shade in cells]
        return [None] * count

    def column(self, time_ns):
        return (time_ns - self.answer["origin_ns"]) // self.answer["column_ns"]

    def at(self, time_ns, *band):
        return self.band(*band)[self.column(time_ns)]


class Terminal:
    """A command in a tmux server of its own."""

    def __init__(self, folder, *command, env=None, columns=120, lines=30):
        self.folder = folder
        self.env = dict(env or os.environ, LC_ALL="C.UTF-8")
        self.env.pop("TMUX", None)
        script = shlex.join(map(str, command)) + '; echo "exit status $?"; read line'
        self.tmux("-f", os.devnull, "new-session", "-d", "-x", columns, "-y", lines, "sh", "-c",
                  script)

    def tmux(self, *words):
        # A relative path, because a socket's may have only about 100 bytes.
        return run("tmux", "-S", "tmux.socket", *words, env=self.env, cwd=self.folder).stdout

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait_for(self, text, present=True):
        def matches():
            # The first look may catch a screen that is half drawn.
            for _ in range(2):
                self.shown = self.text()
                if (text in self.shown) != present:
                    return False
            return True
        try:
            wait_until(matches, repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.shown}") from None
        return self.shown

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.tmux("kill-server")
