"""The file of `corering report --html`. tests/page opens it in a browser."""

import json
import os
import resource
from html.parser import HTMLParser

import pytest
from exports import HOSTILE_NAMES, folded, record
from harness import corering, events, wait_until
from live import Puppet
from scripting import report
from stored_samples import SAMPLED


class Saved(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.findings = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags[-2:] == [("li", {}), ("span", {})] and data.strip():
            self.findings.append(data)
        elif self.tags and self.tags[-1][1].get("id") == "data" and data.strip():
            self.data = json.loads(data)


def test_it_holds_the_selection_and_the_report_is_printed_too(tmp_path):
    options = ["--ranks", 0, "--from", "100ms"]
    printed = corering("report", SAMPLED, "--html", tmp_path / "out.html", *options).stdout
    assert printed == corering("report", SAMPLED, *options).stdout
    text = (tmp_path / "out.html").read_text()
    assert text == corering("report", SAMPLED, "--html", "-", *options).stdout
    assert os.listdir(tmp_path) == ["out.html"]

    saved = Saved(text)
    assert saved.findings == [each["text"] for each in report(SAMPLED, *options)["findings"]] != []
    assert [flame["times"][0] for flame in saved.data["flames"]] == [
        sum(folded(SAMPLED, *more, *options).values()) for more in (["--samples"], [])]
    assert {line["rank"] for line in saved.data["heat"]["lines"]} == {0}


def test_names_stay_text(tmp_path):
    names = ["</script><b>", "<!--<script>", "</title><b>@DATA@", *map(os.fsdecode, HOSTILE_NAMES)]
    trace = record(tmp_path, "names", *names).rename(tmp_path / "<b>@DATA@")
    saved = Saved(corering("report", trace, "--html", "-").stdout)
    assert [tag for tag, _ in saved.tags if tag in ("script", "b")] == ["script"] * 3
    assert set(names[:3]) <= {name["text"] for name in saved.data["flames"][0]["names"]}


@pytest.mark.parametrize("path, words", [
    ("missing/out.html", "cannot write missing/out.html: No such file"), (".", "is a folder"),
    (SAMPLED / "out.html", "is in the trace itself")])
def test_a_path_that_will_not_do_is_refused_at_once(tmp_path, path, words):
    result = corering("report", SAMPLED, "--html", path, status=1, cwd=tmp_path)
    assert words in result.stderr and result.stdout == ""


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out.html").write_text("old")
    result = corering("report", SAMPLED, "--html", tmp_path / "out.html", status=1,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert "File too large" in result.stderr and "Findings" in result.stdout
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_pictures_of_a_running_job_end_with_its_report(session, tmp_path):
    session.start()
    puppet = Puppet(session)
    puppet.begin("open")
    puppet.span("done", 0.01)
    wait_until(lambda: events(session.trace, kind="end"), "the events on disk")
    printed = json.loads(corering("report", session.trace, "--json", "--html",
                                  tmp_path / "out.html").stdout)
    flame, = Saved((tmp_path / "out.html").read_text()).data["flames"]
    assert {name["text"]: name["times"] for name in flame["names"]} == {
        span["name"]: [span["total_ns"], span["self_ns"]] for span in printed["spans"]} != {}
