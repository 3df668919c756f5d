"""Reads a sound trace as `corering print --all --format jsonl` does.

It is written from docs/format.md alone, to show that the page is complete. Change it only to
follow that page, never to follow the C source. It refuses damage, and ignores the page's limits.
"""

import heapq
import itertools
import math
import re
import struct
from collections import namedtuple
from dataclasses import dataclass, field

import xxhash
import zstandard

WORD = 2**64
HEADER = struct.Struct("<4sHHIIII11Q")
Header = namedtuple("Header", "magic version header_size features flags size count offset "
                    "key_offset sequence written segment time_0 first_tick last_tick start rate "
                    "checksum")
Field = namedtuple("Field", "letter name labels")
Kind = namedtuple("Kind", "name fields")
Measurement = namedtuple("Measurement", "round time uncertainty")
Line = namedtuple("Line", "stream who keys ending")  # The rank, job and worker go between these.
RUN, OFF, HELD, RELEASED = 1, 2, 8, 16
# The leading fields of the kinds that have a rule.
RULES = {"begin": "", "end": "", "state": "", "phase": "", "name_off": "", "gap": "uuuuuu",
         **dict.fromkeys(["track_run", "track_resume", "track_suspend", "track_finish",
                          "track_destroy", "pause", "thread_exit", "process_exit", "hold",
                          "release"], "u")}


def unzigzag(number):
    return (number >> 1) ^ -(number & 1)


def signed(word):
    return (word + WORD // 2) % WORD - WORD // 2


def text_of(data):
    return re.sub("[\udc80-\udcff]", "\ufffd", data.decode(errors="surrogateescape"))


def made_up_kind(name, **letters):
    return Kind(name, [Field(letter, key, {}) for key, letter in letters.items()])


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size:self.at]

    def uint(self):
        number = 0
        for shift in itertools.count(0, 7):
            byte, = self.take(1)
            number |= (byte & 0x7f) << shift
            if byte < 0x80:
                return number

    def int(self):
        return unzigzag(self.uint())

    def string(self):
        return self.take(self.data.index(0, self.at) + 1 - self.at)[:-1]

    def list(self, entry):
        return [entry() for _ in range(self.uint())]


class Chunk:
    def __init__(self, data, offset):
        self.header = header = Header(*HEADER.unpack_from(data, offset))
        whole = data[offset:offset + header.size]
        assert header[:4] == (b"\x89CRT", 1, HEADER.size, 0) and header.offset == offset
        assert header.checksum == xxhash.xxh3_64_intdigest(whole[:HEADER.size - 8])
        assert int.from_bytes(whole[-8:], "little") == xxhash.xxh3_64_intdigest(whole[:-8])
        self.columns, body = {}, Cursor(whole[HEADER.size:-8])
        while body:
            number, size, stored = body.uint(), body.uint(), body.take(body.uint())
            self.columns[number] = (stored if len(stored) == size else
                                    zstandard.decompress(stored, max_output_size=size))
        status = self.column(0)
        values = [status.int() for _ in range(16)]
        self.stranded, self.now_rate = values[7:9]
        self.measurements = Measurement(*values[10:13]), Measurement(*values[13:])

    def column(self, number):
        return Cursor(self.columns.get(number, b""))

    def indexes(self, first, choices):
        low, high = self.columns.get(first), self.columns.get(first + 1)
        if choices <= 256:
            return low if choices > 1 else bytes(self.header.count)
        if choices <= 4096:
            high = [half for byte in high for half in (byte & 15, byte >> 4)]
        return [byte | top << 8 for byte, top in zip(low, high)]

    def numbers(self, first):
        tails = self.column(first + 1)
        for head in self.columns.get(first, b""):
            size = 8 - (head ^ 0xff).bit_length()
            yield (head & 0x7f >> size) << 8 * size | int.from_bytes(tails.take(size), "little")

    def time_of_tick(self, ticks):
        return self.header.start + (ticks * self.header.rate >> 32)

    def time_of_word(self, word):
        since = signed(word - (self.header.first_tick * self.now_rate >> 32))
        return self.header.start + int(float(since) * float(self.header.rate) / self.now_rate)

    def events(self, kinds):
        """Each event's own time, thread, core, kind, name and values, in time order."""
        if not self.header.count:
            return
        column, layout, texts = self.column(5), self.column(6), self.column(7)
        shape_kinds = [kinds.get(number) for number in column.list(column.uint)]
        names = list(itertools.accumulate(column.int() for _ in shape_kinds))
        ticks, _, lanes = layout.uint(), layout.list(layout.uint), layout.list(layout.uint)
        places = [place for stretch in layout.list(
            lambda: layout.uint() * [(layout.uint(), layout.int())]) for place in stretch]
        differences = [self.numbers(14 + 2 * number) for number in range(16)]
        words, in_lanes = {}, []
        for place, shape in zip(places, self.indexes(10, len(names)), strict=True):
            kind = shape_kinds[shape]
            words[shape] = [(word + unzigzag(next(numbers))) % WORD for word, numbers in
                            zip(words.get(shape, [0] * len(kind.fields)), differences)]
            values = [text_of(texts.string()) if part.letter == "s" else word
                      for part, word in zip(kind.fields, words[shape])]
            in_lanes.append((*place, kind, names[shape], values))
        positions = [0, *itertools.accumulate(lanes)]
        for lane, step in zip(self.indexes(8, len(lanes)), self.numbers(12), strict=True):
            ticks += step
            yield self.time_of_tick(ticks), *in_lanes[positions[lane]]
            positions[lane] += 1


def chunks_in(folder):
    files = [file for file in folder.iterdir() if re.fullmatch(r"\d{8,}\.crt", file.name)]
    for file in sorted(files, key=lambda file: int(file.stem)):
        data, offset = file.read_bytes(), 0
        while offset < len(data):
            yield (chunk := Chunk(data, offset))
            offset += chunk.header.size


def read_kind(data):
    cursor = Cursor(data)
    kind = Kind(text_of(cursor.string()), [])
    while cursor:
        letter, name = cursor.take(1).decode(), text_of(cursor.string())
        if letter == "=":
            kind.fields[-1].labels.setdefault(cursor.int(), name)
        else:
            kind.fields.append(Field(letter, name, {}))
    return kind


def function_name(owners, stored, suffix, origin):
    def same(other):
        return other[0] == origin[0] or other[1] == origin[1] != 0

    stem, file = stored[:len(stored) - suffix], origin[2][:80]
    if stem in owners and same(owners[stem]):
        return stem
    numbered = (b"%s (%s #%d)" % (stem, file, number) for number in itertools.count(2))
    return next(name for name in itertools.chain([stored, b"%s (%s)" % (stem, file)], numbered)
                if same(owners.setdefault(name, origin)))


@dataclass(eq=False)
class Process:
    pid: int
    rank: int = -1
    job: int = 0
    namespace: int = 0
    command: bytes = b""
    first_thread: object = None


@dataclass(eq=False)
class Who:
    """What an identity of a thread stands for."""

    process: Process
    tid: int = 0
    worker: int = -1


@dataclass
class Frame:
    name: int = 0
    kind: Kind = None
    argument: int = 0
    flags: int = 0
    unrecorded: int = 0


@dataclass
class Thread:
    who: Who
    process_id: int
    stack: list = field(default_factory=list)
    bottom: Frame = field(default_factory=Frame)
    totals: list = field(default_factory=lambda: [0, 0, 0])
    state: int = 0
    exited: bool = False

    @property
    def top(self):
        return self.stack[-1] if self.stack else self.bottom

    @property
    def runs(self):
        return [depth for depth, frame in enumerate(self.stack) if frame.flags & RUN]

    @property
    def track(self):
        return next((frame.argument for frame in reversed(self.stack) if frame.flags & RUN), 0)


class Stream:
    def __init__(self, chunks, owners):
        self.chunks, self.owners = chunks, owners
        self.host = text_of(chunks[0].column(1).string())
        self.offset = self.drift = self.pivot = self.now = 0
        self.names, self.kinds, self.processes, self.identities = {0: b""}, {}, {}, {}
        self.threads, self.phases, self.suspended, self.lines = {}, {}, {}, []
        self.is_sampler, self.leader = bool(chunks[0].column(50)), None
        self.key_sequence, self.texts, self.frames, self.calls = None, {}, {}, {}

    def aligned(self, time):
        return time + self.offset + int(self.drift * float(time - self.pivot))

    def align_to(self, reference):
        first, last = self.chunks[-1].measurements
        their_first, their_last = reference.chunks[-1].measurements
        d1, d2 = their_first.time - first.time, their_last.time - last.time
        if not first.round or first.round != their_first.round:
            self.offset = self.chunks[0].header.time_0 - reference.chunks[0].header.time_0
        elif (last.round == their_last.round and last.time > first.time
              and their_last.time > their_first.time):
            self.offset, self.pivot = (abs(both) // 2 * (-1 if both < 0 else 1)
                                       for both in (d1 + d2, first.time + last.time))
            length, noise = float(last.time - first.time), max(first.uncertainty, last.uncertainty)
            measured = (d2 - d1) / length
            limit = min(max(0.0004, abs(measured) - noise / length), 0.01)
            self.drift = max(-limit, min(measured, limit))
        else:
            self.offset = d1

    def find_leader(self, streams):
        at = streams.index(self)
        self.leader = next((other for other in reversed(streams[at:] + streams[:at])
                            if not other.is_sampler and other.host == self.host), None)

    def align_to_leader(self):
        shift = self.chunks[-1].header.time_0 - self.leader.chunks[-1].header.time_0
        self.drift = self.leader.drift
        self.offset, self.pivot = self.leader.offset + shift, self.leader.pivot - shift

    def define_calls(self, column):
        def ids():
            number = 0
            for _ in range(column.uint()):
                yield (number := number + column.int())

        if (sequence := column.uint()) != self.key_sequence:
            self.key_sequence, self.texts, self.frames, self.calls = sequence, {0: ""}, {}, {}
        for number in ids():
            self.texts[number] = text_of(column.string())
        for number in ids():
            sort, (function, path, file) = column.uint(), [self.texts[column.uint()] for _ in "fof"]
            path = self.owners.setdefault((function, path.rpartition("/")[2]), path)
            more = {"object": path, "file": file, "line": column.uint(), "inlined": sort == 1}
            self.frames[number] = {"function": function} | {
                key: value for key, value in more.items() if value}
        for number in ids():
            back, frame = column.uint(), self.frames[column.uint()]
            self.calls[number] = [frame, *(self.calls[number - back] if back else [])]

    def json_value(self, letter, word):
        if letter == "f":
            number, = struct.unpack("<d", word.to_bytes(8, "little"))
            return number if math.isfinite(number) else None
        if letter == "t":
            return self.aligned(self.chunk.time_of_word(word)) if word else None
        return signed(word) if letter == "i" else hex(word) if letter == "a" else word

    def write(self, who, track, kind, name=0, values=(), cpu=-1, mark=None):
        line = {"time_ns": self.now, "host": self.host, "pid": who.process.pid, "tid": who.tid,
                "cpu": cpu, "kind": kind.name, "name": text_of(self.names[name])}
        fields, exact, labels = {}, {}, {}
        for part, word in zip(kind.fields, values):
            fields[part.name] = value = self.json_value(part.letter, word)
            if part.letter in "iu" and abs(value) >= 2**53:
                exact[part.name] = str(value)
            if part.labels and signed(word) in part.labels:
                labels[part.name] = part.labels[signed(word)]

        def placed(found):
            own = {key: found.pop(key) for key in ("value", "text") if key in found}
            return own | ({"args": found} if found else {})

        exact = placed(exact) | ({"track": str(track)} if track >= 2**53 else {})
        line |= placed(fields)
        if labels:
            line["labels"] = labels
        if self.is_sampler and kind.name == "sample":
            line["stack"] = self.calls[line["args"].pop("stack")]
            line["name"] = line["stack"][0]["function"]
        ending = {key: value for key, value in [("track", track), (mark, bool(mark)),
                                                ("exact", exact)] if value}
        self.lines.append(Line(self, who, line, ending))

    def make_up(self, thread, *event, mark=None):
        self.write(thread.who, thread.track, *event, mark=mark)

    def stand_in(self, process_id):
        process = self.processes[process_id]
        return process.first_thread or Who(process)

    def cut(self, thread):
        frame = thread.top
        if frame.flags & RUN:
            self.make_up(thread, made_up_kind("track_suspend", track="u"), frame.name,
                         [frame.argument], mark="truncated")
        elif not frame.flags & RELEASED:
            self.make_up(thread, made_up_kind("end"), frame.name, mark="truncated")
        thread.stack.pop()

    def cut_to(self, thread, depth):
        while len(thread.stack) > depth:
            self.cut(thread)

    def empty(self, thread):
        self.cut_to(thread, 0)
        thread.bottom.unrecorded = 0

    def tidy(self, thread):
        while thread.top.flags & OFF:
            self.cut(thread)

    def end_held(self, thread):
        for frame in itertools.takewhile(lambda frame: frame.flags & HELD, reversed(thread.stack)):
            self.make_up(thread, made_up_kind("end"), frame.name)
            frame.flags ^= HELD | RELEASED

    def close(self, process_id, track):
        for frame in reversed(self.suspended.pop((process_id, track), [])):
            self.write(self.stand_in(process_id), track, made_up_kind("end"), frame.name,
                       mark="truncated")

    def each_thread(self):
        return [self.threads[number] for number in sorted(self.threads)]

    def close_everything(self):
        for thread in self.each_thread():
            self.empty(thread)
        for key in sorted(self.suspended):
            self.close(*key)

    def apply(self, thread, cpu, kind, name, values):
        def show():
            self.write(thread.who, thread.track, kind, name, values, cpu)

        letters = "".join(part.letter for part in kind.fields)
        rule = kind.name if letters.startswith(RULES.get(kind.name, "?")) else None
        first = values[0] if values and letters[0] != "s" else 0
        stack, key = thread.stack, (thread.process_id, first)
        match rule:
            case "begin":
                stack.append(Frame(name, kind, first))
                show()
            case "end" if thread.top.unrecorded:
                thread.top.unrecorded -= 1
            case "end":
                for depth in range(len(stack) - 1, max(thread.runs, default=-1), -1):
                    if stack[depth].name == name:
                        self.cut_to(thread, depth + 1)
                        if not stack.pop().flags & RELEASED:
                            show()
                        self.tidy(thread)
                        break
            case "track_run" | "track_resume":
                if first:
                    stack.append(Frame(name, kind, first, RUN))
                    show()
                    stack += self.suspended.pop(key, [])
                    self.tidy(thread)
            case "track_suspend" | "track_finish":
                self.leave(thread, key, rule == "track_finish", show)
            case "track_destroy":
                self.close(*key)
                show()
            case "state":
                if not (thread.top.flags & RELEASED and thread.state == name):
                    thread.state = name
                    show()
            case "phase":
                self.phases[thread.process_id] = name
                show()
            case "pause" if first == 2:
                self.close_everything()
                show()
            case "thread_exit":
                if not thread.exited:
                    if first:
                        self.end_held(thread)
                    self.empty(thread)
                    thread.state, thread.exited = 0, True
                    show()
            case "process_exit":
                for key in sorted(key for key in self.suspended if key[0] == first):
                    self.close(*key)
                self.phases.pop(first, None)
            case "name_off":
                for other in self.each_thread():
                    for frame in other.stack:
                        frame.flags |= OFF * (frame.name == name)
                    self.tidy(other)
            case "gap":
                self.gap(thread, *values[:6])
            case "hold":
                for frame in itertools.takewhile(
                        lambda frame: not frame.flags & RUN and frame.argument == first,
                        stack[:-3:-1]):
                    frame.flags |= HELD
            case "release":
                self.release(thread.process_id, first, name)
            case _:
                show()

    def leave(self, thread, key, finished, show):
        if finished:
            self.close(*key)
        depth = max((run for run in thread.runs if thread.stack[run].argument == key[1]),
                    default=None)
        if depth is None:
            return show()
        self.cut_to(thread, min((run for run in thread.runs if run > depth), default=math.inf))
        if finished or key in self.suspended:
            self.cut_to(thread, depth + 1)
        elif thread.stack[depth + 1:]:
            self.suspended[key] = thread.stack[depth + 1:]
        show()
        del thread.stack[depth:]
        self.tidy(thread)

    def gap(self, thread, dropped, waits, wait_ns, leaves, ends, begins):
        before = thread.totals
        thread.totals = list(map(max, before, (dropped, waits, wait_ns)))
        dropped, waits, wait_ns = (new - old for new, old in zip(thread.totals, before))
        if waits or wait_ns:
            self.make_up(thread, made_up_kind("wait", value="u", count="u"), 0, [wait_ns, waits])
        if dropped:
            self.make_up(thread, made_up_kind("dropped", value="u"), 0, [dropped])
        for depth in thread.runs[::-1][:leaves]:
            self.cut_to(thread, depth)
        for _ in range(ends):
            if thread.top.unrecorded:
                thread.top.unrecorded -= 1
            elif thread.stack and not thread.top.flags & RUN:
                self.cut(thread)
        self.tidy(thread)
        thread.top.unrecorded += begins

    def release(self, process_id, region, name):
        for thread in self.each_thread():
            top = thread.top
            if thread.process_id == process_id and top.flags & HELD and top.argument == region:
                self.end_held(thread)
                if top.name != name:
                    thread.state = name
                    self.make_up(thread, made_up_kind("state"), name)

    def define(self, column):
        while column:
            which, number = column.uint(), column.uint()
            if which == 0:
                column.uint()
                self.names[number] = column.string()
            elif which == 1:
                self.kinds[number] = read_kind(column.take(column.uint()))
            elif which == 2:
                identity, pid, _, rank = column.uint(), column.int(), column.int(), column.int()
                self.processes[number] = self.identities.setdefault(
                    identity, Process(pid, command=column.string()))
                self.processes[number].rank = rank
            else:
                self.define_thread(number, column.uint(), column.uint(), column.int(), column.int())
                column.string()

    def define_thread(self, number, identity, process_id, tid, worker):
        process = self.processes[process_id]
        who = self.identities.setdefault((id(process), identity), Who(process, tid))
        who.worker = worker
        process.first_thread = process.first_thread or who
        old = self.threads.get(number)
        if not old or old.who is not who or old.process_id != process_id:
            if old:
                self.empty(old)
            self.threads[number] = Thread(who, process_id)

    def define_all(self, chunk):
        self.define(chunk.column(2))
        origins, number = chunk.column(47), 0
        for key, column in ("job", chunk.column(48)), ("namespace", chunk.column(49)):
            while column:
                setattr(self.processes[column.uint()], key, column.uint())
        if chunk.column(50):
            self.define_calls(chunk.column(50))
        self.define(chunk.column(4))
        while origins:
            number += origins.int()
            suffix, new_object = divmod(origins.uint(), 2)
            if new_object:
                origin = origins.uint(), origins.uint(), origins.string()
            self.names[number] = function_name(self.owners, self.names[number], suffix, origin)

    def load(self, snapshot):
        def frame():
            name, _, kind, argument, flags, unrecorded = (snapshot.uint() for _ in range(6))
            return Frame(name, self.kinds[kind], argument, flags, unrecorded)

        while snapshot:
            which, number = snapshot.uint(), snapshot.uint()
            if which == 0:
                thread = self.threads[number]
                thread.exited, *thread.totals, thread.state, _, thread.bottom.unrecorded = (
                    snapshot.uint() for _ in range(7))
                thread.stack = snapshot.list(frame)
            elif which == 1:
                track = snapshot.uint()
                self.suspended[number, track] = snapshot.list(frame)
            else:
                self.phases[number], _ = snapshot.uint(), snapshot.uint()

    def restate_frames(self, who, track, frames):
        for frame in frames:
            if frame.flags & RUN:
                track, kind = frame.argument, made_up_kind("track_resume", track="u")
            else:
                kind = Kind("begin", [part for part in frame.kind.fields[:1]
                                      if part.letter not in "st"])
            if not frame.flags & RELEASED:
                self.write(who, track, kind, frame.name, [frame.argument], mark="clipped")

    def restate_pauses(self, column):
        pauses = set()
        while column:
            pauses.add((column.uint(), column.uint()))
        for number, thread in sorted(self.threads.items()):
            for pause in [(3, number), (2, number), (1, thread.process_id), (0, number)]:
                if pause in pauses and not thread.exited:
                    pauses.remove(pause)
                    self.write(thread.who, 0, made_up_kind("pause", reach="u"), 0, [pause[0]],
                               mark="clipped")

    def restate(self):
        for number, name in sorted(self.phases.items()):
            if name:
                self.write(self.stand_in(number), 0, made_up_kind("phase"), name, mark="clipped")
        for number, track in sorted(self.suspended):
            self.restate_frames(self.stand_in(number), track, self.suspended[number, track])
        for thread in self.each_thread():
            if thread.state:
                self.write(thread.who, 0, made_up_kind("state"), thread.state, mark="clipped")
            self.restate_frames(thread.who, 0, thread.stack)

    def read(self):
        for before, chunk in zip([None, *self.chunks], self.chunks):
            self.chunk, header = chunk, chunk.header
            assert not before or header.sequence == before.header.sequence + 1
            if before and header.segment != before.header.segment:
                self.close_everything()
                self.threads, self.phases = {}, {}
            self.define_all(chunk)
            if not before:
                self.load(chunk.column(3))
                self.move_to(header.start)
                self.restate_pauses(chunk.column(55))
                self.restate()
            for time, thread, *event in chunk.events(self.kinds):
                self.move_to(time)
                self.apply(self.threads[thread], *event)
            self.move_to(chunk.time_of_tick(header.last_tick - header.first_tick))
            yield from self.lines
            self.lines = []
        for thread in self.each_thread() if self.is_sampler else []:
            if thread.who.tid and not thread.exited:
                self.make_up(thread, made_up_kind("pause", reach="u"), 0, [0], mark="truncated")
        if chunk.stranded:
            self.make_up(self.threads[0], made_up_kind("dropped", value="u"), 0, [chunk.stranded])
        self.close_everything()
        yield from self.lines

    def move_to(self, time):
        self.now = max(self.now, self.aligned(time))


@dataclass(eq=False)
class Joined:
    """A process or a thread. `had` and `alive` are by whether the stream is a sampler's."""

    had: dict = field(default_factory=dict)
    alive: dict = field(default_factory=lambda: {False: set(), True: set()})
    sampled_in: Process = None
    has_state: bool = False
    is_paused: bool = False
    is_clean: bool = True
    has_ended: bool = False

    @property
    def known(self):
        return self.had.get(False) or self.had[True]

    def is_late_exec(self, newcomer):
        if isinstance(newcomer, Who):
            return self.sampled_in is not newcomer.process
        return not self.has_state and self.had[True].command[:15] != self.known.command[:15]

    def is_same(self, newcomer, is_sampler):
        if not is_sampler:
            return self.alive[True] and False not in self.had
        return self.alive[True] or self.alive[False] and (
            True not in self.had or self.is_late_exec(newcomer))


class Join:
    def __init__(self):
        self.latest, self.parts = {}, {}

    def meet(self, part, key, is_sampler):
        if part not in self.parts:
            if key not in self.latest or not self.latest[key].is_same(part, is_sampler):
                self.latest[key] = Joined()
            self.parts[part] = self.latest[key]
            self.parts[part].had[is_sampler] = part
        return self.parts[part]

    def take(self, line):
        """Returns the line as it is shown, or None."""
        stream, who, keys, ending = line
        process = who.process
        if who.tid:
            side, is_new = stream.is_sampler, who not in self.parts
            whole = self.meet(process, (stream.leader or stream, process.namespace, process.pid),
                              side)
            thread = self.meet(who, (whole, who.tid), side)
            if is_new:
                thread.sampled_in = process if side else thread.sampled_in
                thread.alive[side].add(thread)
                whole.alive[side].add(thread)
            if not (self.take_sampled if side else self.take_collected)(whole, thread, keys):
                return None
            who, process = thread.known, whole.known
        known = [("rank", process.rank >= 0, process.rank),
                 ("job", process.job, f"{process.job:08x}"),
                 ("worker", who.worker >= 0, who.worker)]
        return keys | {key: value for key, present, value in known if present} | ending

    @staticmethod
    def die(process, thread, side):
        for joined in process, thread:
            joined.alive[side].discard(thread)

    def take_collected(self, process, thread, keys):
        if keys["kind"] != "thread_exit":
            return True
        self.die(process, thread, False)
        if thread.is_paused:
            self.die(process, thread, True)
        thread.is_clean = bool(keys["args"]["clean"])
        thread.has_ended = not (thread.alive[True] and (thread.has_state or not thread.is_clean))
        return thread.has_ended

    def take_sampled(self, process, thread, keys):
        kind = keys["kind"]
        if kind == "thread_exit":
            self.die(process, thread, True)
        if thread.has_ended:
            return False
        thread.is_paused = kind in ("thread_exit", "pause")
        if thread.is_paused:
            thread.has_state = False
            thread.has_ended = not thread.alive[False] and (kind != "pause" or False in thread.had)
            keys["kind"], keys["args"] = "thread_exit", {"clean": int(thread.is_clean)}
            if thread.has_ended:
                self.die(process, thread, True)
            else:
                keys["kind"] = "cpu_state"
                del keys["args"]
        elif kind == "state":
            keys["kind"], thread.has_state = "cpu_state", bool(keys["name"])
            process.has_state |= thread.has_state
        return kind != "resume"


def decode(trace):
    def stream_order(folder):
        return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", folder.name)]

    folders = sorted((folder for folder in trace.iterdir() if folder.is_dir()
                      and folder.name[0] != "." and folder.name != "lost+found"), key=stream_order)
    owners = {}
    streams = [Stream(chunks, owners) for folder in [*folders, trace]
               if (chunks := list(chunks_in(folder)))]
    for stream in streams:
        if stream.is_sampler:
            stream.find_leader(streams)
    reference = min((stream for stream in streams if stream.chunks[-1].measurements[0].round),
                    key=lambda stream: stream.chunks[-1].measurements[0].uncertainty,
                    default=next(stream for stream in streams if not stream.leader))
    for stream in streams:
        stream.align_to(reference)
    heads = {}
    for stream in sorted(streams, key=lambda stream: stream.chunks[-1].measurements[0].uncertainty):
        first_round = stream.chunks[-1].measurements[0].round
        if first_round not in (0, reference.chunks[-1].measurements[0].round) and \
                (head := heads.setdefault(first_round, stream)) is not stream:
            stream.align_to(head)
            stream.offset += head.offset
    for stream in streams:
        if stream.leader:
            stream.align_to_leader()
    earliest = min(stream.aligned(0) for stream in streams)
    for stream in streams:
        stream.offset -= earliest
    merged = heapq.merge(*(stream.read() for stream in streams),
                         key=lambda line: line.keys["time_ns"])
    return list(filter(None, map(Join().take, merged)))
