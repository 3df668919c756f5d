"""A strict checker of the .sts, .log and .projrc files of Projections, version 11.0."""

import gzip
import re
from collections import defaultdict
from datetime import datetime

from readers.content import Content, Message, Sample, Span

LAYOUTS = {
    (1,): "mtype entry time event pe bytes send_time",
    (2,): "mtype entry time event source bytes recv_time",
    (3,): "mtype entry time event source bytes cpu_time",
    (4, 5): "mtype time event pe",
    (6, 7, 11, 12): "time",
    (8, 9): "time event pe",
    (13,): "id time event pe",
    (14, 15, 16, 17, 18, 19): "time pe",
    (20, 21): "mtype entry time event pe bytes send_time receivers",
    (26, 27, 30): "value time",
    (28,): "time length",
    (29,): "time end event length",
    (32,): "time user_time value pe stat",
    (98, 99, 100): "id time event pe nesting",
}
LAYOUT = {kind: names.split() for kinds, names in LAYOUTS.items() for kind in kinds}
QUOTED = r'"([^"]*)"'
ITEMS = {
    "CHARE": ("TOTAL_CHARES", rf"(\d+) {QUOTED} (-?\d+)"),
    "ENTRY": ("TOTAL_EPS", rf"CHARE (\d+) {QUOTED} (\d+) (-?\d+)"),
    "MESSAGE": ("TOTAL_MSGS", r"(\d+) (\d+)"),
    "EVENT": ("TOTAL_EVENTS", r"(\d+) +(\S.*)"),
    "STAT": ("TOTAL_STATS", r"(\d+) +(\S.*)"),
    "PAPI_EVENT": ("TOTAL_PAPI_EVENTS", r"(\d+) (\S+)"),
}
PAIRS = {3: 2, 9: 8, 15: 14, 17: 16, 19: 18}


def lines_of(path):
    zipped = path.with_name(path.name + ".gz")
    text = (gzip.decompress(zipped.read_bytes()) if zipped.exists() else path.read_bytes()).decode()
    assert text.endswith("\n"), f"{path.name} stops inside a line"
    assert not re.search(r"[\0-\x09\x0b-\x1f\x7f-\x9f]", text), f"control bytes in {path.name}"
    return text.split("\n")[:-1]


class Projections:
    def __init__(self, sts):
        self.settings, self.items = {}, defaultdict(dict)
        self.read_summary(lines_of(sts))
        limits = dict(line.split() for line in lines_of(sts.with_suffix(".projrc")))
        assert set(limits) == {"RC_GLOBAL_START_TIME", "RC_GLOBAL_END_TIME"}
        self.end = int(limits["RC_GLOBAL_END_TIME"])
        self.logs = [self.read_log(pe, lines_of(sts.with_suffix(f".{pe}.log")))
                     for pe in range(int(self.settings["PROCESSORS"]))]

    def read_summary(self, lines):
        assert lines[-1] == "END", "no END"
        for line in lines[:-1]:
            keyword, _, rest = line.partition(" ")
            assert keyword, "an empty line"
            if keyword in ITEMS:
                self.read_item(keyword, rest)
                continue
            assert keyword not in self.settings, f"{keyword} is repeated"
            self.settings[keyword] = rest
            if keyword in ("MACHINE", "USERNAME", "HOSTNAME", "COMMANDLINE"):
                assert re.fullmatch(QUOTED, rest), f"badly quoted: {line}"
        assert self.settings["VERSION"] == "11.0"
        datetime.strptime(self.settings["TIMESTAMP"], "%Y-%m-%dT%H:%M:%SZ")
        for keyword, (total, _) in ITEMS.items():
            assert len(self.items[keyword]) == int(self.settings.get(total, 0)), f"wrong {total}"

    def read_item(self, keyword, rest):
        total, form = ITEMS[keyword]
        assert total in self.settings and "VERSION" in self.settings, f"{keyword} comes too early"
        found = re.fullmatch(form, rest)
        assert found, f"malformed: {keyword} {rest}"
        number, *details = found.groups()
        assert int(number) not in self.items[keyword], f"repeated: {keyword} {rest}"
        assert keyword in ("EVENT", "STAT") or int(number) < int(self.settings[total])
        if keyword == "ENTRY":
            assert int(details[1]) in self.items["CHARE"], f"no such chare: {rest}"
            assert "(" not in details[0] or ")" in details[0], f"open parenthesis: {rest}"
        self.items[keyword][int(number)] = details

    def chare_of(self, entry):
        return self.items["CHARE"][int(self.items["ENTRY"][entry][1])]

    def read_record(self, line):
        kind, *words = line.split(" ")
        kind = int(kind)
        assert kind in LAYOUT, f"unknown record: {line}"
        names = LAYOUT[kind]
        assert len(words) >= len(names), f"too few fields: {line}"
        record, rest = {"kind": kind}, words[len(names):]
        for name, word in zip(names, words):
            is_decimal = kind == 32 and name in ("user_time", "value")
            assert re.fullmatch(r"-?\d+(\.\d+)?" if is_decimal else r"-?\d+", word), line
            record[name] = float(word) if is_decimal else int(word)
            assert is_decimal or "time" in name or name == "end" or kind == 27 or \
                -2**31 <= record[name] < 2**31, f"more than 32 bits: {line}"
        for name, keyword in (("entry", "ENTRY"), ("id", "EVENT"), ("stat", "STAT")):
            assert name not in record or record[name] in self.items[keyword], f"undefined: {line}"
        if "length" in record:
            record["text"] = " ".join(rest)
            assert record["text"].isascii() and len(record["text"]) == record["length"], line
            return record
        record["rest"] = [int(word) for word in rest]
        wanted = len(self.items["PAPI_EVENT"]) if kind in (2, 3) else 0
        if kind == 2:
            dimensions = int(self.chare_of(record["entry"])[1])
            wanted += 1 + (4 if dimensions < 0 else dimensions)
        assert len(rest) == (record["receivers"] if kind == 21 else wanted), f"bad length: {line}"
        return record

    def read_log(self, pe, lines):
        assert lines[0] == f"PROJECTIONS-RECORD {len(lines) - 1}", "wrong record count"
        records = [self.read_record(line) for line in lines[1:]]
        assert [record["kind"] for record in records if record["kind"] in (6, 7)] == [6, 7]
        assert records[0]["kind"] == 6 and records[-1]["kind"] == 7, "no begin or no end"
        latest, opened, first_of_pair = 0, {}, None
        for record in records:
            kind = record["kind"]
            assert record.get("pe", pe) == pe, f"on another PE: {record}"
            if kind == 100 and not first_of_pair:
                first_of_pair = record
                continue
            if first_of_pair:
                assert dict(first_of_pair, time=record["time"]) == record, "a broken pair"
                record["begin"], first_of_pair = first_of_pair["time"], None
            assert latest <= record["time"] <= self.end, f"out of order: {record}"
            latest = record["time"]
            if kind in PAIRS.values():
                assert kind not in opened, f"nested: {record}"
                assert kind not in (2, 14) or not {2, 14} & set(opened), f"idle entry: {record}"
                opened[kind] = record
            elif kind in PAIRS:
                assert PAIRS[kind] in opened, f"an end without a begin: {record}"
                assert opened.pop(PAIRS[kind]).get("entry") == record.get("entry"), "another entry"
        self.unfinished = getattr(self, "unfinished", 0) + len(opened)
        return records

    def entry_name(self, entry):
        chare, method = self.chare_of(entry)[0], self.items["ENTRY"][entry][0]
        return method if chare == "program" else f"{chare}::{method}"

    def records(self, *kinds):
        return [record for log in self.logs for record in log if record["kind"] in kinds]

    def content(self):
        """In microseconds. A message is received when the entry that it causes begins."""
        assert not self.unfinished, "something never ends"
        content = Content()
        sent = {(record["pe"], record["event"]): record for record in self.records(1)}
        for pe, log in enumerate(self.logs):
            for record in log:
                kind, time = record["kind"], record["time"]
                name = self.items["EVENT"][record["id"]][0] if "id" in record else None
                if kind == 2:
                    content.begin(pe, self.entry_name(record["entry"]), time)
                    if record["event"] >= 0:
                        cause = sent[record["source"], record["event"]]
                        content.messages.append(Message(cause["time"], time, record["bytes"]))
                elif kind == 3:
                    content.end(pe, time)
                elif kind == 98:
                    content.begin((pe, record["nesting"]), name, time)
                elif kind == 99:
                    assert content.end((pe, record["nesting"]), time) == name
                elif "begin" in record:
                    content.spans.append(Span(name, record["begin"], time))
                elif kind == 13:
                    content.instant(name, time)
                elif kind == 27:
                    content.samples.append(Sample("memory_in_use", time, record["value"]))
                elif kind == 32:
                    name = self.items["STAT"][record["stat"]][0]
                    content.samples.append(Sample(name, time, record["value"]))
        return content.finish()
