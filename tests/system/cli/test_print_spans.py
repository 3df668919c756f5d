"""`corering print --spans`."""

import csv
import io
import json
import shutil

import pytest

from exports import record, record_hostile_names
from harness import corering, events
from tables import STORED, bag, damage, spans_of_events


def test_one_row_for_each_span_in_every_format():
    expected = spans_of_events(STORED)
    found = events(STORED, "--spans")
    assert bag([dict(row, args=json.dumps(row["args"])) for row in found if row["kind"] == "span"],
               *expected[0]) == bag(expected)
    table = list(csv.DictReader(io.StringIO(
        corering("print", STORED, "--spans", "--format", "csv").stdout)))
    assert [(int(row["self_ns"]), json.loads(row["args"])) for row in table] == [
        (row["self_ns"], row["args"]) for row in found]
    text = corering("print", STORED, "--spans")
    assert text.stdout.count("\n") == 1 + len(found) and "232 events were dropped" in text.stderr


@pytest.mark.parametrize("count", [1, 5, 1000])
def test_the_longest_come_first(count):
    spans = sorted(events(STORED, "--spans"), key=lambda row: -row["duration_ns"])
    assert events(STORED, "--top", count) == spans[:count]
    assert events(STORED, "--top", count, "--name", "main", "--longer-than",
                  f"{spans[4]['duration_ns']}ns") == [
        row for row in spans[:4] if row["name"] == "main"][:count]


def test_names_stay_text(tmp_path):
    trace = record_hostile_names(tmp_path)
    assert "\x1b" not in corering("print", trace, "--spans").stdout
    assert "\n'=1+1," in corering("print", trace, "--spans", "--format", "csv").stdout
    assert 'say "hi"' in [row["name"] for row in events(trace, "--spans")]


def test_damage_is_named_and_the_rest_is_printed(tmp_path):
    trace = shutil.copytree(STORED, tmp_path / "trace")
    file = damage(trace)
    result = corering("print", trace, "--spans", status=1)
    assert str(file) in result.stderr and "birch" in result.stdout


def test_a_name_that_looks_like_a_glob_matches_itself(tmp_path):
    trace = record(tmp_path, "names", "cells[3]")
    assert {row["name"] for row in events(trace, "--name", "cells[3]")} == {"cells[3]"}
    assert {row["name"] for row in events(trace, "--spans", "--name", "cells[3]")} == {"cells[3]"}


def test_the_json_of_info_holds_no_control_for_a_terminal(tmp_path):
    printed = corering("info", record(tmp_path, "names", "\x9b2J"), "--json").stdout
    assert "\x9b" not in printed and "\\u009B2J" in printed
