"""The server of corering view. What it draws is compared with what `print` and `report` read."""

import json
import os
import random
import shutil
import signal
import socket

import pytest
from harness import Session, corering, events, info, wait_until
from live import MARKUP, Puppet, Viewer

FILLER = 200_000  # Spans; a leaf of the summary holds about 65,000.
LANDMARKS = "L*"


class Run:
    """A finished trace of many leaves, with landmarks between stretches of filler."""

    def __init__(self, session):
        session.start()
        self.session = session
        self.main, self.other = main, other = Puppet(session, 0), Puppet(session, 1)
        other.sized("Lwhole", 12345)
        other.state("Lstate", 1)
        main.gauge("Lgauge", 2.5)
        main.send("Lmessage", 1)
        for task in (1, 2):
            main.create("Ltask", task)
        main.depend("Ltask", 2)
        for round_ in range(7):
            main.repeat("filler", FILLER)
            main.begin("Louter")
            main.span(f"Linner{round_}", 0.02)
            # A message is always in flight, so matching from a seek point goes wrong by one.
            main.send("Lmessage", 1)
            other.receive("Lmessage", 0)
            main.end("Louter")
        for task in (1, 2):
            main.run("Ltask", task)
            main.finish("Ltask", task)
        main.gauge("Lgauge", -1)
        main.interval("Linterval", 100_000_000)
        other.state("Lnext", 1)
        other.end("Lwhole")
        main.exit()
        other.exit()
        session.stop()
        self.landmarks = events(session.trace, "--name", LANDMARKS)

    def times(self, name, kind):
        return [event["time_ns"] for event in self.landmarks
                if (event["name"], event["kind"]) == (name, kind)]

    def span(self, name):
        return self.times(name, "begin")[0], self.times(name, "end")[0]

    def copy(self, session):
        shutil.copytree(self.session.trace, session.trace, ignore=shutil.ignore_patterns("*.cache"))


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    session = Session(tmp_path_factory.mktemp("long"))
    made = Run(session)
    made.viewer = Viewer(session)
    made.end = made.viewer.wait_until_summarized()["end_ns"]
    yield made
    made.viewer.stop()
    session.close()


@pytest.fixture
def small_trace(session):
    session.start()
    puppet = Puppet(session)
    puppet.span("only", 0)
    puppet.exit()
    session.stop()
    return session.trace


def test_every_zoom_shows_what_was_there(long_run):
    main, other = long_run.main.pid, long_run.other.pid
    chance = random.Random(7)
    for index in range(14):
        name = f"Linner{index % 7}"
        begin, end = long_run.span(name)
        middle = (begin + end) // 2
        length = min(long_run.end, 100 * 4 ** index)
        start = max(0, middle - chance.randrange(length))
        picture = long_run.viewer.picture(start, start + length)
        if picture.answer["column_ns"] * 8 < end - begin:
            assert picture.at(middle, main, "span", 0) == "Louter"
            assert picture.at(middle, main, "span", 1) == name
        assert picture.at(middle, other, "span", 0) == "Lwhole"
        assert picture.at(middle, other, "state") == "Lstate"
        assert picture.at(middle, main, "plot", "Lgauge")[1] == 2.5
        assert picture.answer["columns"] <= 1402


def test_the_whole_run_counts_every_event(long_run):
    picture = long_run.viewer.picture(0, long_run.end)
    assert sum(picture.answer["events"]) == pytest.approx(info(long_run.session.trace)["events"],
                                                          rel=1e-3)
    assert picture.answer["arrow_cover"] == "none"
    assert set(picture.band(long_run.main.pid, "span", 0)) >= {"filler", "Louter"}
    assert "Linterval" in picture.band(long_run.main.pid, "interval", track=7)
    assert "Lmessage" in picture.band(long_run.main.pid, "mark")


def test_close_up_edges_are_exact_to_the_nanosecond(long_run):
    begin, _ = long_run.span("Linner3")
    picture = long_run.viewer.picture(begin - 200, begin + 200)
    assert picture.answer["column_ns"] == 1
    assert picture.band(long_run.main.pid, "span", 1).index("Linner3") == picture.column(begin)


def test_an_interval_shows_long_before_it_was_recorded(long_run):
    start = long_run.times("Linterval", "interval")[0] - 90_000_000
    picture = long_run.viewer.picture(start, start + 1000)
    assert set(picture.band(long_run.main.pid, "interval", track=7)) == {"Linterval"}


def test_arrows_join_the_right_ends_after_a_seek(long_run):
    pairs = list(zip(long_run.times("Lmessage", "send"), long_run.times("Lmessage", "receive")))
    created, runs, finished = (long_run.times("Ltask", f"track_{step}")
                               for step in ("create", "run", "finish"))
    pairs = sorted([*pairs, (created[0], runs[0]), (finished[0], runs[1])])
    for moment in (pairs[3][0], pairs[4][1], (pairs[5][0] + pairs[5][1]) // 2, runs[1]):
        answer = long_run.viewer.picture(moment - 10, moment + 10).answer
        assert answer["arrow_cover"] == "all"
        assert sorted((arrow["from_ns"], arrow["to_ns"]) for arrow in answer["arrows"]) == [
            (sent, received) for sent, received in pairs
            if sent < moment + 10 and received >= moment - 10]


def test_search_steps_through_matches_both_ways(long_run):
    spans = [long_run.span(f"Linner{index}") for index in range(7)]
    for direction, moment, wanted in (("after", -1, spans), ("before", long_run.end, spans[::-1])):
        for span in wanted:
            found = long_run.viewer.ask("find", {direction: moment}, text="lINNER")["found"]
            assert (found["begin_ns"], found["end_ns"]) == span
            moment = found["begin_ns"]
        assert long_run.viewer.ask("find", {direction: moment}, text="linner") == {}


def test_search_counts_its_matches_across_leaves(long_run):
    moment = -1
    for number in range(1, 8):
        answer = long_run.viewer.ask("find", text="Linner", after=moment)
        assert (answer["number"], answer["matches"]) == (number, 7)
        moment = answer["found"]["begin_ns"]
    assert long_run.viewer.ask("find", text="Linner", before=moment)["number"] == 6


def test_search_visits_all_that_begin_in_one_nanosecond(session):
    session.start()
    puppets = [Puppet(session) for _ in range(3)]
    moment = [puppet.mark("ready") for puppet in puppets][-1]
    for puppet in puppets:
        puppet.since("only", moment)
    session.stop()
    assert len({event["args"]["start"] for event in events(session.trace, "--name", "only")}) == 1
    viewer = Viewer(session)
    viewer.wait_until_summarized()
    start, bands = {"after": -1}, set()
    for number in range(1, 4):
        answer = viewer.ask("find", start, text="only")
        found = answer["found"]
        assert (answer["number"], answer["matches"]) == (number, 3)
        start = {"after": found["begin_ns"], "band": found["band"], "name": found["name"]}
        bands.add(found["band"])
    assert len(bands) == 3 and viewer.ask("find", start, text="only") == {}


def test_an_interval_inside_another_is_drawn(session):
    session.start()
    puppet = Puppet(session)
    puppet.span("before", 0.3)
    puppet.interval("inner", 50_000_000)
    puppet.span("between", 0.02)
    puppet.interval("outer", 250_000_000)
    session.stop()
    viewer = Viewer(session)
    picture = viewer.picture(0, viewer.wait_until_summarized()["end_ns"])
    drawn = picture.band(puppet.pid, "interval", track=7)
    assert drawn.count("inner") == pytest.approx(50e6 / picture.answer["column_ns"], abs=2)
    assert "outer" in drawn


def test_details_of_what_spans_many_leaves(long_run):
    viewer, middle = long_run.viewer, long_run.span("Linner3")[0]
    states = long_run.times("Lstate", "state")[0], long_run.times("Lnext", "state")[0]
    for text, times in (("Lstate", states), ("Lwhole", long_run.span("Lwhole"))):
        first = viewer.ask("find", text=text, after=-1)["found"]
        found = viewer.ask("detail", {"from": middle}, to=middle + 1, band=first["band"],
                           name=first["name"])["found"]
        assert (found["begin_ns"], found["end_ns"]) == times
    assert (found["fields"]["bytes"], found["fields"]["more"]) == ("12345", "0")


def test_looking_adds_no_bands(session):
    session.start()
    puppet = Puppet(session)
    puppet.span("first", 0)
    puppet.span("second", 0)
    session.stop()
    viewer = Viewer(session)
    viewer.wait_until_summarized()
    bands = viewer.ask("legend", since=0)["bands"]
    assert viewer.ask("find", text="second", after=-1)["found"]
    assert viewer.ask("legend", since=0)["bands"] == bands


def test_the_report_covers_the_range(long_run):
    begin, end = long_run.span("Linner2")
    spans = long_run.viewer.ask("report", {"from": begin}, to=end + 1)["spans"]
    assert {span["name"]: span["total_ns"] for span in spans} == dict.fromkeys(
        ["Lwhole", "Louter", "Linner2"], end - begin)


def assert_metrics_match_report(viewer, trace):
    metrics = viewer.metrics()
    for span in json.loads(corering("report", trace, "--json").stdout)["spans"]:
        figures = [metrics[f'corering_{family}_total{{name="{span["name"]}"}}']
                   for family in ("spans", "span_seconds", "span_self_seconds")]
        assert figures == pytest.approx([span["count"], span["total_ns"] / 1e9,
                                         span["self_ns"] / 1e9], abs=1e-7), span["name"]
    values = [value for series, value in metrics.items() if 'name="Lgauge"' in series]
    assert values == [-1]


def test_metrics_match_the_report(long_run):
    assert_metrics_match_report(long_run.viewer, long_run.session.trace)


@pytest.mark.parametrize("harm", ["none", "cut", "flipped", "replaced"])
def test_the_cache_is_reused_or_mended(long_run, session, harm):
    long_run.copy(session)
    cache = session.trace / "view.cache"
    data = bytearray((long_run.session.trace / "view.cache").read_bytes())
    if harm == "cut":
        del data[len(data) // 2:]
    elif harm == "flipped":
        data[-5] ^= 1
    elif harm == "replaced":
        data = random.Random(1).randbytes(5000)
    cache.write_bytes(data)
    before = cache.stat().st_mtime_ns

    viewer = Viewer(session)
    wanted = long_run.viewer.picture(0, long_run.end).band(long_run.other.pid, "state")

    def is_whole():
        viewer.wait_until_summarized()
        picture = viewer.picture(0, long_run.end)
        return (picture.band(long_run.other.pid, "state") == wanted
                and (harm == "none" or cache.read_bytes() != data))

    wait_until(is_whole, "the whole picture")
    wait_until(lambda: viewer.metrics().get('corering_spans_total{name="Lwhole"}'), "the totals")
    assert_metrics_match_report(viewer, session.trace)
    viewer.stop()
    assert (cache.stat().st_mtime_ns == before) == (harm == "none")


def test_a_read_only_folder_is_cached_elsewhere(session, small_trace):
    small_trace.chmod(0o555)
    # Root would write all the same.
    wrapper = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    viewers = [Viewer(session, wrapper=wrapper) for _ in range(2)]
    for viewer in viewers:
        viewer.wait_until_summarized()
        assert viewer.ask("find", text="only", after=-1)["found"]
    assert not list(small_trace.glob("*.cache"))
    assert len(list(session.folder.glob("cache/corering/*"))) == 1
    small_trace.chmod(0o755)


def test_a_link_in_the_place_of_the_cache_is_not_written_through(session, small_trace):
    precious = session.folder / "precious"
    precious.write_text("keep")
    (small_trace / "view.cache").symlink_to(precious)
    Viewer(session).wait_until_summarized()
    assert precious.read_text() == "keep"


def test_a_cache_that_cannot_grow_is_reported(session, small_trace):
    viewer = Viewer(session, wrapper=["prlimit", "--fsize=100"])
    wait_until(lambda: "cannot write the summary" in viewer.ask("status")["notice"], "the notice")
    viewer.stop()


def test_follows_a_job_through_tasks_drops_and_a_restart(session):
    config = "rings: {size: 64KiB, on_full: drop}"
    session.start(config)
    viewer, puppet = Viewer(session), Puppet(session)

    def find(text):
        return wait_until(lambda: viewer.ask("find", text=text, after=-1).get("found"), text)

    puppet.run("task", 5)
    puppet.begin("inside")
    assert "end_ns" not in find("inside")
    assert viewer.ask("status")["state"] == "live"
    puppet.suspend("task", 5)
    puppet.span("between", 0.01)
    puppet.resume("task", 5)
    puppet.span("deeper", 0.01)
    puppet.end("inside")
    puppet.finish("task", 5)
    puppet.name("renamed")
    puppet.note("a remark")
    assert find("note")["fields"]["text"] == "a remark"
    assert find("task")["kind"] == "task"
    picture = viewer.picture(find("between")["begin_ns"], find("deeper")["end_ns"])
    for name, stack in (("between", ["between", None, None]),
                        ("deeper", ["task", "inside", "deeper"])):
        middle = (find(name)["begin_ns"] + find(name)["end_ns"]) // 2
        assert [picture.at(middle, puppet.pid, "span", depth) for depth in range(3)] == stack

    session.collector.send_signal(signal.SIGSTOP)
    puppet.repeat("flood", 20_000)
    session.collector.send_signal(signal.SIGCONT)
    session.ctl("flush")
    puppet.mark("after the flood")
    gap = find("dropped")
    session.stop()
    viewer.wait_until_summarized()
    assert int(gap["fields"]["value"]) == info(session.trace)["dropped"] > 0
    assert "events were dropped" in viewer.picture(0, gap["end_ns"]).band(puppet.pid, "gap")
    assert any(row["label"].startswith("renamed") for row in viewer.ask("legend", since=0)["rows"])

    session.start(config)
    puppet.mark("second life")
    assert find("second life")["begin_ns"] > gap["end_ns"]
    viewer.stop()


def test_deleted_files_leave_the_timeline_and_the_cache_but_not_the_metrics(session):
    session.start()
    viewer, puppet = Viewer(session), Puppet(session)
    for _ in range(40):
        puppet.many("early", 300)
        puppet.repeat("filler", 40_000)
    session.ctl("rotate")
    puppet.span("late", 0.01)
    puppet.exit()
    session.stop()
    viewer.wait_until_summarized()
    cache = session.trace / "view.cache"
    blocks = cache.stat().st_blocks

    min(session.trace.glob("*/*.crt")).unlink()
    wait_until(lambda: cache.stat().st_blocks < blocks, "the cache to shrink")
    viewer.stop()
    viewer = Viewer(session)
    status = viewer.wait_until_summarized()
    assert status["first_ns"] > 0 and status["partly_deleted"]
    assert status["events"] - status["deleted_events"] == info(session.trace)["events"]
    picture = viewer.picture(status["first_ns"], status["end_ns"])
    assert "late" in picture.band(puppet.pid, "span")
    assert viewer.ask("find", text="late", after=-1)["found"]
    assert viewer.metrics()['corering_spans_total{name="filler"}'] == 40 * 40_000


def test_an_earlier_stream_that_is_copied_in_shifts_the_summary(long_run, session, small_trace):
    viewer = Viewer(session)
    viewer.wait_until_summarized()
    shutil.copytree(next(long_run.session.trace.glob("*/*.crt")).parent, small_trace / "copied")
    begin = events(small_trace, "--name", "only")[0]["time_ns"]
    assert begin > long_run.end
    wait_until(lambda: viewer.ask("find", text="only", after=-1).get("found", {}).get("begin_ns")
               == begin and viewer.ask("find", text="Linner6", after=-1), "the new summary")


def test_a_copied_stream_is_pointed_out(session, small_trace):
    shutil.copytree(next(small_trace.glob("*/*.crt")).parent, small_trace / "copied")
    assert "count twice" in Viewer(session).wait_until_summarized()["notice"]


def test_metrics_keep_names_as_text_and_bound_their_series(session):
    session.start()
    puppet = Puppet(session)
    puppet.span(MARKUP + "\udcff", 0.05)
    puppet.many("name", 1200)
    puppet.exit()
    session.stop()
    viewer = Viewer(session)
    viewer.wait_until_summarized()
    metrics = viewer.metrics()
    counts = {series: value for series, value in metrics.items()
              if series.startswith("corering_spans_total")}
    assert len(counts) == 501 and sum(counts.values()) == 1201
    assert any('title=1\\"> \\"\\\\\\n' in series for series in counts)
    assert sum(series.startswith("corering_program_value") for series in metrics) == 1000
    assert [value for series, value in metrics.items()
            if series.startswith("corering_events_total")] == [info(session.trace)["events"]]


def test_every_request_needs_the_token_and_a_known_host(session, small_trace):
    viewer = Viewer(session, "--allow-host", "portal.example")
    token, wrong = viewer.token, "x" + viewer.token[1:]
    assert viewer.address.startswith("127.0.0.1:") and len(token) == 32
    assert Viewer(session).token != token
    for path in ("/", "/main.js", "/metrics", "/api/status", "/missing"):
        status = 404 if path == "/missing" else 200
        for form in ("{path}?token={token}", "/t/{token}{path}"):
            assert viewer.request(form.format(path=path, token=token)).status == status
            for bad in ("", wrong, token[:-1], token + "0"):
                assert viewer.request(form.format(path=path, token=bad)).status == 401
        assert viewer.request(path).status == 401
        assert viewer.request(path, Authorization=f"Bearer {wrong}").status == 401
    for host, status in {"localhost:9": 200, "[::1]:80": 200, "PORTAL.example": 200, "": 403,
                         "other.example": 403, "localhost.other.example": 403,
                         "other.example@localhost": 403}.items():
        assert viewer.request(f"/?token={token}", Host=host).status == status, host
    page = viewer.request(f"/?token={token}")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert "//" not in page.text


def test_requests_past_the_limits_are_refused(long_run):
    viewer = long_run.viewer
    for query, message in {
        "timeline?from=5&to=5&width=100": "to must be",
        "timeline?from=0&to=9e9&width=100": "to must be",
        "timeline?from=0&to=9&width=5000": "16 to 4096",
        "timeline?from=0&to=9&width=100&rows=-1": "each of rows",
        "timeline?from=0&to=9&width=100&rows=" + ",".join("1" * 257): "at most 256",
        "find?after=0&text=%ff": "UTF-8",
        "report?from=0": "to must be",
    }.items():
        assert message in viewer.get(f"/api/{query}", status=400)
    viewer.ask("timeline", {"from": 0}, to=2 ** 60, width=16, rows="0,16383")
    assert viewer.ask("detail", {"from": 2 ** 59}, to=2 ** 60, band=99999, name=9) == {}
    viewer.get("/" + "x" * 17000, status=414)
    assert viewer.request(f"/?token={viewer.token}", "POST", "x").status == 405


def test_the_token_file_is_made_once_and_read_as_saved(session, small_trace):
    path = session.folder / "token"
    first = Viewer(session, "--token-file", path)
    assert path.stat().st_mode & 0o777 == 0o600
    first.stop()
    assert Viewer(session, "--token-file", path, "--listen", first.address).url == first.url

    path.write_bytes(b"\xef\xbb\xbfsome+base64/token==\r\n")
    viewer = Viewer(session, "--token-file", path)
    assert viewer.token == "some+base64/token=="
    assert viewer.request("/t/some%2Bbase64%2Ftoken%3D%3D/main.js").status == 200
    for text in ("", "short", "two words in this file"):
        path.write_text(text)
        assert "16 to 256" in corering("view", small_trace, "--token-file", path, status=2).stderr


def test_refusals_at_the_start(small_trace):
    assert "/nonexistent" in corering("view", "/nonexistent", status=1).stderr
    for address in ("localhost", "localhost:70000", "::1:80"):
        assert "HOST:PORT" in corering("view", small_trace, "--listen", address, status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "in use" in corering("view", small_trace, "--listen", address, status=1).stderr


def test_metrics_count_the_spans_of_a_job_that_has_just_begun(session):
    session.start()
    puppet = Puppet(session)
    puppet.repeat("solve", 7)
    puppet.gauge("residual", 0.25)
    viewer = Viewer(session)
    wait_until(lambda: "residual" in viewer.get("/metrics"), "the gauge")
    assert {series: count for series, count in viewer.metrics().items()
            if series.startswith("corering_spans_total")} == {
                'corering_spans_total{name="solve"}': 7}
