"""A stream with true checksums that is neither quite a collector's nor quite a sampler's."""

import shutil
import struct

import xxhash

from core import Script, chunks_of, files_of
from decoder import HEADER, Cursor
from harness import corering, events
from readings import frozen
from scripting import report

CALLS, UNKNOWN_COLUMN = 50, 127


def seal(chunk):
    struct.pack_into("<I", chunk, 16, len(chunk))
    for length in HEADER.size - 8, len(chunk) - 8:
        struct.pack_into("<Q", chunk, length, xxhash.xxh3_64_intdigest(bytes(chunk[:length])))
    return chunk


def hide_calls(file):
    data = bytearray(file.read_bytes())
    for offset, size, _ in list(chunks_of(data)):
        chunk = data[offset:offset + size]
        body = Cursor(chunk[HEADER.size:-8])
        while body:
            if chunk[HEADER.size + body.at] == CALLS:
                chunk[HEADER.size + body.at] = UNKNOWN_COLUMN
            body.uint(), body.uint(), body.take(body.uint())
        data[offset:offset + size] = seal(chunk)
    file.write_bytes(data)


def add_calls_to_last_chunk(file):
    data = bytearray(file.read_bytes())
    *_, (offset, _, _) = chunks_of(data)
    no_calls = bytes([CALLS, 4, 4, 0, 0, 0, 0])
    file.write_bytes(data[:offset] + seal(data[offset:-8] + no_calls + data[-8:]))


def test_samples_in_a_collectors_stream_have_no_stacks(tmp_path):
    trace = tmp_path / "trace"
    shutil.copytree(frozen("format")[0] / "sampled/trace/cedar.cpu", trace / "cedar")
    for file in files_of(trace):
        hide_calls(file)
    samples = events(trace, kind="sample")
    assert samples and not any("stack" in event for event in samples)
    assert report(trace)["functions"] == []
    corering("top", trace, "--once")


def test_a_collectors_stream_does_not_turn_into_a_samplers(session):
    session.start()
    script = Script(session).do("begin 1 solve")
    session.ctl("rotate")
    script.do("mark 1 midway")
    session.ctl("rotate")
    script.do("end 1 solve").finish()
    session.stop()
    before = events(session.trace, "--name", "*")
    assert [event["kind"] for event in before if event["name"] == "solve"] == ["begin", "end"]
    add_calls_to_last_chunk(files_of(session.trace)[1])
    assert events(session.trace, "--name", "*") == before
