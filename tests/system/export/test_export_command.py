"""Where `corering export` writes, what it refuses, and what it leaves behind when it fails."""

import os
import pty
import re
import resource
import shutil
import signal
import subprocess

import pytest

from exports import FORMATS, READERS, export, record, write
from harness import CORERING, corering, info, program, wait_until

FOLDER_FORMATS = ["otf2", "ctf"]


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    return record(tmp_path_factory.mktemp("tour"), "tour")


@pytest.fixture(scope="module")
def flood(tmp_path_factory):
    return record(tmp_path_factory.mktemp("flood"), "flood", 1_050_000)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refusal(trace, form, path, **how):
    return corering("export", trace, "--to", form, "-o", path, status=1, **how).stderr


@pytest.mark.parametrize("arguments, complaint", [
    (["--to", "svg", "-o", "x"], "unknown format 'svg'"),
    (["--to", "2s", "-o", "x"], "--until"),
    (["--to", "ctf", "--to", "2s", "-o", "x"], "--until"),
    (["-o", "x"], "perfetto, chrome"),
    (["--to", "ctf"], "-o"),
    (["--to", "ctf", "-o", ""], "-o"),
    (["--to", "ctf", "-o", "x", "another"], "one trace folder"),
    (["--to", "ctf", "-o", "x", "--from", "soon"], "soon"),
    (["--to", "ctf", "-o", "x", "--keep", "few"], "few"),
])
def test_wrong_usage(tour, arguments, complaint, tmp_path):
    assert complaint in corering("export", tour, *arguments, status=2, cwd=tmp_path).stderr
    assert not snapshot(tmp_path)


def test_a_missing_trace_or_folder(tour, tmp_path):
    assert "nowhere" in refusal(tmp_path / "nowhere", "ctf", tmp_path / "out")
    assert "No such file" in refusal(tour, "chrome", tmp_path / "nowhere/out.json")
    assert not snapshot(tmp_path)


@pytest.mark.parametrize("form", ["perfetto", "ctf", "paraver"])
def test_the_trace_is_never_written(tour, form, tmp_path):
    before = snapshot(tour)
    stream = next(tour.rglob("*.crt"))
    (tmp_path / "link").symlink_to(tour)
    for path in (tour, stream, tour / "new", tmp_path / "link/new", stream.parent / "../new"):
        assert re.search("in the trace itself|is a folder", refusal(tour, form, path))
    assert snapshot(tour) == before


def test_another_trace_is_not_replaced(tour, tmp_path):
    stream = next(shutil.copytree(tour, tmp_path / "other", symlinks=True).rglob("*.crt"))
    assert "file of a trace" in refusal(tour, "perfetto", stream)


@pytest.mark.parametrize("form", FORMATS)
def test_a_users_folder_is_kept(tour, form, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/metadata").write_text("precious")
    before = snapshot(tmp_path)
    assert re.search("is a folder|is not empty", refusal(tour, form, tmp_path / "mine"))
    assert snapshot(tmp_path) == before


def test_a_folder_in_the_way_of_a_sibling_stops_them_all(tour, tmp_path):
    (tmp_path / "run.row").mkdir()
    assert "run.row" in refusal(tour, "paraver", tmp_path / "run")
    assert os.listdir(tmp_path) == ["run.row"]


@pytest.mark.parametrize("form", FOLDER_FORMATS)
def test_a_folder_may_be_empty_but_not_a_file(tour, form, tmp_path):
    corering("export", tour, "--to", form, "-o", ".", cwd=tmp_path)
    assert READERS[form][1](tmp_path) and not list(tmp_path.glob(".*"))
    (tmp_path / "file").write_text("precious")
    assert "new or empty folder" in refusal(tour, form, tmp_path / "file")


def test_a_file_is_replaced_through_its_link_and_stays_private(tour, tmp_path):
    (tmp_path / "old").touch(0o600)
    (tmp_path / "out.folded").symlink_to("old")
    assert export(tour, "folded", tmp_path) == (tmp_path / "old").read_text() != ""
    assert (tmp_path / "old").stat().st_mode & 0o777 == 0o600


def test_the_extension_of_siblings_is_optional(tour, tmp_path):
    result = corering("export", tour, "--to", "paraver", "-o", "a.b", cwd=tmp_path)
    assert result.stdout == f"exported {info(tour)['events']} events to a.b.prv\n"
    assert sorted(os.listdir(tmp_path)) == ["a.b.pcf", "a.b.prv", "a.b.row"]


def test_standard_output(tour, tmp_path):
    assert corering("export", tour, "--to", "chrome", "-o", "-").stdout == \
        write(tour, "chrome", tmp_path).read_text()
    assert "several files" in refusal(tour, "otf2", "-")


def test_a_pipe_is_written_to_and_stays_a_pipe(tour, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen([CORERING, "export", tour, "--to", "folded", "-o", tmp_path / "pipe"]):
        assert "step;solve " in (tmp_path / "pipe").read_text()
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("form", [form for form in FORMATS if form != "vms"])
def test_a_failed_export_changes_nothing(tour, form, tmp_path):
    if form not in FOLDER_FORMATS:
        (tmp_path / READERS[form][0]).write_text("the export before")
    before = snapshot(tmp_path)
    assert "too large" in refusal(
        tour, form, tmp_path / READERS[form][0],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))).lower()
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_export_leaves_nothing(flood, number, tmp_path):
    with subprocess.Popen([CORERING, "export", flood, "--to", "otf2", "-o", tmp_path / "out"],
                          preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        wait_until(lambda: os.listdir(tmp_path), "the export to begin")
        process.send_signal(number)
    assert process.returncode == -number and not os.listdir(tmp_path)


def test_a_big_export_suggests_a_window_that_fits(flood):
    command = ["export", flood, "--to", "chrome", "-o", "/dev/null"]
    warning = corering(*command).stderr
    window = re.search(r"passes 2 million events.* (--from \S+ --until \S+)", warning)[1]
    assert not corering(*command, *window.split()).stderr


def test_nesting_too_deep_for_perfetto_earns_a_warning(tmp_path):
    trace = record(tmp_path, "deep", 300)
    assert "254 deep" in corering("export", trace, "--to", "perfetto", "-o", "/dev/null").stderr
    assert len(export(trace, "perfetto", tmp_path).spans) == 300


def test_progress_shows_on_a_terminal(flood):
    """The export is held up by a pipe that is read slowly."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    with open(ours, "rb") as screen, open(theirs, "wb") as terminal:
        with subprocess.Popen([CORERING, "export", flood, "--to", "chrome", "-o", "-"],
                              stdout=subprocess.PIPE, stderr=terminal) as process:
            shown = wait_until(lambda: process.stdout.read(1 << 19) and screen.read(), "progress")
            process.terminate()
        assert re.search(rb"exporting.*\d+ ?%", shown)
        assert "binary" in refusal(flood, "perfetto", os.ttyname(theirs))


def test_a_damaged_trace_gives_what_is_left(flood, tmp_path):
    trace = shutil.copytree(flood, tmp_path / "trace", symlinks=True)
    with open(next(trace.rglob("*.crt")), "r+b") as stream:
        stream.seek(stream.seek(0, os.SEEK_END) // 2)
        stream.write(b"damage" * 4)
    assert "damaged" in refusal(trace, "folded", tmp_path / "out")
    assert re.fullmatch(r"round \d+\n", (tmp_path / "out").read_text())


def test_a_live_trace(session, tmp_path):
    session.start()
    child = session.spawn(program("export_sample"), "losses", 1)
    os.waitid(os.P_PID, child.pid, os.WSTOPPED)
    session.ctl("flush")
    assert [span.name for span in export(session.trace, "perfetto", tmp_path).spans] == ["whole"]
