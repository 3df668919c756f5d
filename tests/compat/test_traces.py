"""Stored traces read as they always did, and one from a later version is refused by name."""

import ctypes
import json
import re
import shutil
import struct
from collections import Counter
from datetime import datetime

import pytest

from core import Script, chunks_of, files_of, play
from decoder import Stream, chunks_in
from exports import FORMATS, write
from harness import COLLECTORD, ROOT, corering, events, info, run
from readings import HERE, JOB_READINGS, READINGS, assert_holds, frozen, jobs, report, story

STORED = pytest.mark.parametrize("stored", frozen("format"), ids=lambda path: path.name)
VERSION = int(re.search(r"#define FORMAT_VERSION (\d+)",
                        (ROOT / "libtrace/format/format.h").read_text())[1])


def test_each_version_of_the_format_has_a_stored_trace():
    assert [struct.unpack_from("<H", files_of(stored / "trace")[0].read_bytes(), 4)[0]
            for stored in frozen("format")] == list(range(1, VERSION + 1)), "run make freeze"


@pytest.mark.parametrize("file", sorted(HERE.glob("format-*/expected/*")),
                         ids=lambda file: f"{file.parents[1].name}-{file.name}")
def test_a_stored_trace_reads_as_it_did(session, file):
    found = READINGS[file.name](file.parents[1] / "trace", session)
    assert_holds(found, json.loads(file.read_text()))


@STORED
def test_a_stored_trace_is_sound(stored):
    corering("check", stored / "trace")


@STORED
def test_a_stored_trace_holds_what_its_programs_recorded(stored):
    """The expected files come from a reader. These values do not."""
    found = events(stored / "trace")
    calls = [event for event in found if event.get("rank") == 5 and event["kind"] != "counters"]
    assert story(calls) == (HERE / "api-1/every_call.txt").read_text().splitlines()

    random, varied = 1, []
    for i in range(2000):
        random = (random * 6364136223846793005 + 1442695040888963407) % 2**64
        varied.append(ctypes.c_int64(random).value >> (63 - i * 64 // 2000 if i % 97 else 0))
    values = {}
    for event in found:
        if event["name"] in ("bulk values", "bulk steps"):
            values.setdefault(event["pid"], []).append(event["value"])
    assert list(values.values()) == [varied + list(range(2000))] * 2
    names = [event["name"] for event in found]
    assert names.count("bulk marks") == 9000 + 66000
    assert [name for name in names if name.startswith("bulk name")] == [
        f"bulk name {i}" for count in (300, 100, 4200) for i in range(count)]


def test_the_newest_stored_traces_have_every_kind_of_event_and_every_optional_column():
    known = set(re.findall(r'\[TRACE_\w+\] = \{"(\w+)"',
                           (ROOT / "libtrace/format/kinds.c").read_text()))
    documented = set(map(int, re.findall(r"^\| (\d+) \| \[", (ROOT / "docs/format.md").read_text(),
                                         re.M)))
    kinds, columns = {"dropped", "wait", "cpu_state"}, set()  # Readers make those kinds up.
    for stream in {file.parent for file in frozen("format")[-1].rglob("*.crt")}:
        reading = Stream(list(chunks_in(stream)), {})
        reading.align_to(reading)
        list(reading.read())
        kinds |= {kind.name for kind in reading.kinds.values()}
        columns |= {number for chunk in reading.chunks for number in chunk.columns}
    assert known <= kinds and 55 in documented and documented <= columns


def expected_samples(stored):
    return list(map(json.loads, (stored / "sampled/print.jsonl").read_text().splitlines()))


@STORED
def test_a_stored_trace_with_samples_reads_as_it_did(stored):
    assert_holds(events(stored / "sampled/trace"), expected_samples(stored))
    assert corering("check", stored / "sampled/trace").stdout.startswith("ok")


@STORED
def test_a_stored_trace_with_samples_holds_what_its_program_did(stored):
    """Each step of sampled.c takes 60 ms in multiply(), inside a span, and 20 ms in tidy()."""
    solving, seconds = set(), Counter()
    for event in events(stored / "sampled/trace"):
        thread = event["pid"], event["tid"]
        functions = [frame["function"] for frame in event.get("stack", [])]
        if event["kind"] in ("begin", "end"):
            solving ^= {thread}
        elif functions[:1] == ["spin"]:
            assert event["stack"][0]["inlined"] and event["stack"][0]["line"] in range(20, 23)
            assert functions[1:3] == (["multiply", "main"] if thread in solving else
                                      ["tidy", "helper"])
            seconds[event["rank"], functions[1]] += event["args"]["period_ns"] / 1e9
    assert seconds[1, "multiply"] == pytest.approx(0.06, rel=0.15)
    assert seconds[1, "tidy"] == pytest.approx(0.02, rel=0.3)


@STORED
@pytest.mark.parametrize("file", JOB_READINGS)
def test_a_stored_trace_of_jobs_reads_as_it_did(stored, file):
    assert_holds(JOB_READINGS[file](stored / "jobs"),
                 json.loads((stored / "jobs" / file).read_text()))


@STORED
def test_a_stored_trace_of_jobs_holds_what_its_programs_did(stored):
    """The values are those of freeze_jobs.py and its programs."""
    trace, cut = stored / "jobs/trace", stored / "jobs/cut"
    listed = {job["command"]: job for job in jobs(trace)}
    assert [listed["openmp"][key] for key in ("scheduler_id", "arguments")] == ["4711.0", "regions"]
    assert (datetime.fromisoformat(listed["unshare"]["start"]) -
            datetime.fromisoformat(listed["messages"]["start"])).days == 21

    order = report(trace, "--job", listed["order"]["id"])
    assert order["matrix"][0]["count"] > 50
    assert order["trace"]["unmatched_sends"] == order["trace"]["unmatched_receives"] == 0
    work = events(trace, "--job", listed["device"]["id"], kind="interval")
    assert [(one["name"], one["args"]["end"] - one["args"]["start"]) for one in work] == [
        ("upload", pytest.approx(2e6, rel=1e-3)), ("saxpy", pytest.approx(5e6, rel=1e-3))]
    for folder, options, steps in (trace, ["--job", listed["unshare"]["id"]], 3), (cut, [], 2):
        assert corering("check", folder).stdout.startswith("ok")
        times = {row["name"]: row["total_ns"] for row in report(folder, *options)["functions"]}
        assert times["multiply"] == pytest.approx(steps * 60e6, rel=0.15)


@STORED
@pytest.mark.parametrize("form", FORMATS)
def test_a_stored_trace_can_be_exported(stored, form, tmp_path):
    if form == "otf2" and "without" in corering("export", stored / "trace", "--to", form, "-o",
                                                tmp_path / "probe", status=None).stderr:
        pytest.skip("needs a build with libotf2")
    for part in "trace", "sampled/trace", "jobs/trace", "jobs/cut":
        (tmp_path / part).mkdir(parents=True)
        assert write(stored / part, form, tmp_path / part).exists()


def make_newer(file, version, features, first_chunk=0):
    """Rewrites the headers from that chunk on, with true checksums, as a later writer would."""
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.restype, checksum.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    data = bytearray(file.read_bytes())
    for offset, size, _ in list(chunks_of(data))[first_chunk:]:
        header_size, = struct.unpack_from("<H", data, offset + 6)
        struct.pack_into("<HHI", data, offset + 4, version, header_size, features)
        for length in header_size - 8, size - 8:
            struct.pack_into("<Q", data, offset + length,
                             checksum(bytes(data[offset:offset + length]), length))
    file.write_bytes(data)


NEWER = pytest.mark.parametrize("version, features, named", [
    (VERSION + 6, 0, f"version {VERSION + 6}"), (VERSION, 1 << 30, "features 0x40000000")])
# A newer collector may also have gone on with an older trace, in a new file or in the last one.
PLACES = {"all": slice(None), "last file": slice(-1, None), "last chunks": slice(-1, None)}


def contents(folder):
    return {file: file.read_bytes() for file in files_of(folder)}


@pytest.fixture
def two_files(session):
    session.start()
    script = Script(session).do("begin 1 solve", "end 1 solve")
    session.ctl("rotate")
    script.do("mark 1 later").finish()
    session.stop()
    assert len(files_of(session.trace)) == 2
    return session.trace


def test_the_forged_headers_are_otherwise_sound(two_files):
    before = contents(two_files)
    for file in before:
        make_newer(file, VERSION, 0)
    assert contents(two_files) == before


@NEWER
@pytest.mark.parametrize("place", PLACES)
def test_every_reader_refuses_a_newer_format_by_name(session, two_files, place, version, features,
                                                     named):
    sound = shutil.copytree(two_files, session.folder / "sound")
    for file in files_of(two_files)[PLACES[place]]:
        make_newer(file, version, features, first_chunk=place == "last chunks")
    for words in (["info"], ["info", "--json"], ["print"], ["check"], ["report"],
                  ["report", "--profile"], ["diff", sound], ["top", "--once"], ["view"],
                  ["export", "--to", "perfetto", "-o", session.folder / "out"]):
        result = corering(*words, two_files, status=1, timeout=20)
        assert named in result.stderr and not result.stdout, words
    assert not (session.folder / "out").exists()


@NEWER
@pytest.mark.parametrize("place", PLACES)
def test_collectord_does_not_go_on_with_a_newer_trace(session, two_files, place, version, features,
                                                      named):
    for file in files_of(two_files)[PLACES[place]]:
        make_newer(file, version, features, first_chunk=place == "last chunks")
    before = contents(two_files)
    result = run(COLLECTORD, "-s", session.name, "-o", two_files, status=1, timeout=20)
    assert named in result.stderr
    assert contents(two_files) == before


@STORED
def test_collectord_goes_on_with_a_stored_trace(session, stored):
    """As after an upgrade. The copy's folder bears this host's name."""
    play(session)
    stream, = {file.parent for file in files_of(session.trace)}
    shutil.rmtree(stream)
    shutil.copytree(stored / "trace/birch", stream)
    before = events(session.trace)
    session.name = session.env["CORERING_SESSION"] = info(session.trace)["streams"][0]["session"]
    play(session, "mark 1 upgraded")
    found = events(session.trace)
    assert story(found) == story(before) + ["mark upgraded"]
    assert info(session.trace)["complete"]
