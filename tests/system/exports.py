"""What the tests of `corering export` share."""

import os

from harness import corering, events, program
from readers.aftermath import Aftermath
from readers.content import Source
from readers.paraver import Paraver
from readers.pprof import read_pprof
from readers.projections import Projections
from readers.real import read_ctf, read_otf2
from readers.timeline import read_chrome, read_perfetto

READERS = {
    "perfetto": ("out.pftrace", read_perfetto),
    "chrome": ("out.json", read_chrome),
    "otf2": ("out-otf2", read_otf2),
    "ctf": ("out-ctf", read_ctf),
    "paraver": ("out.prv", Paraver),
    "projections": ("out.sts", Projections),
    "aftermath": ("out.ost", Aftermath),
    "vms": ("out.csv", lambda path: path.read_text()),
    "folded": ("out.folded", lambda path: path.read_text()),
    "pprof": ("out.pb.gz", read_pprof),
}
FORMATS = list(READERS)

HOSTILE_NAMES = [
    b'say "hi"', b"back\\slash\\", b"two\nlines\r\n", b"bell\a\x1b[2J\x7f", b"bad\xff\xc3(", b" ",
    "naïve 日本 🚀".encode(), b"=1+1", b"semi;colon 12", b"open(", b"a::b(c::d", b"VALUES",
    b"%s%n", b"#1", b"*/ };", b"x" * 1024,
]


def record(folder, scene, *arguments):
    """Traces export_sample.c."""
    trace = folder / "trace"
    corering("run", "-o", trace, "--", program("export_sample"), scene, *arguments)
    return trace


def record_hostile_names(folder):
    return record(folder, "names", *map(os.fsdecode, HOSTILE_NAMES))


def folded(trace, *options):
    lines = corering("export", trace, "--to", "folded", "-o", "-", *options).stdout.splitlines()
    return {tuple(stack.split(";")): int(ns)
            for stack, ns in (line.rsplit(" ", 1) for line in lines)}


def source_of(trace, *filters):
    return Source(events(trace, *filters))


def write(trace, form, folder, *options, **how):
    path = folder / READERS[form][0]
    corering("export", trace, "--to", form, "-o", path, *options, **how)
    return path


def export(trace, form, folder, *options, **how):
    """Exports, and reads the result strictly."""
    return READERS[form][1](write(trace, form, folder, *options, **how))


def content_of(trace, form, folder, *options, **how):
    found = export(trace, form, folder, *options, **how)
    return found.content() if hasattr(found, "content") else found
