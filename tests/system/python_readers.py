"""The tables in pyarrow, Polars, DuckDB, Dask and Parquet. Run by .ci/python.step."""

import os
import shutil
import signal
import subprocess
import sys

import distributed
import duckdb
import polars
import pyarrow
import pyarrow.parquet
import pytest

from exports import record, record_hostile_names
from harness import CORERING, TIMEOUT, corering, run, wait_until
from scripting import Script
from stored_samples import SAMPLED
from tables import PACKAGES, STORED, bag, damage, frame_bag, package

pytestmark = pytest.mark.filterwarnings("ignore::corering.LossWarning")
TABLES = package.trace.TABLES
WITH_PYARROW = dict(os.environ, CORERING_PYTHON=sys.executable)


@pytest.fixture(scope="module")
def flood(tmp_path_factory):
    return record(tmp_path_factory.mktemp("flood"), "flood", 5_000_000)


@pytest.fixture
def unanswered(session):
    script = Script()
    script.ranks(2)[0].send("data", 1, 10, 5)
    script.play(session)
    return session.trace


def test_an_export_tells_of_sends_without_a_row(unanswered, tmp_path):
    said = corering("export", unanswered, "--to", "parquet", "-o", tmp_path / "out",
                    env=WITH_PYARROW).stderr
    assert "1 send has no receive" in said


@pytest.mark.parametrize("trace", [STORED, SAMPLED, None], ids=["stored", "sampled", "names"])
def test_every_library_gets_the_same_rows(trace, tmp_path):
    opened = package.open(trace or record_hostile_names(tmp_path))
    corering("export", opened.path, "--to", "parquet", "-o", tmp_path / "out", env=WITH_PYARROW)
    for name in TABLES:
        table = getattr(opened, name)()
        if name == "events" and trace == STORED:  # Python would take long over so many rows.
            assert pyarrow.table(table).to_pandas()["name"].tolist() == \
                table.to_pandas()["name"].tolist()
            continue
        expected = bag(table.rows())
        arrow = pyarrow.table(table)
        arrow.validate(full=True)
        assert pyarrow.types.is_dictionary(arrow.schema.field("host").type)
        for found in (arrow.to_pylist(), polars.DataFrame(table).to_dicts(),
                      table.to_pandas().to_dict("records"),
                      [dict(zip(table.columns, row))
                       for row in duckdb.from_arrow(table).fetchall()],
                      pyarrow.parquet.read_table(tmp_path / f"out/{name}.parquet").to_pylist()):
            assert bag(found) == expected, name


def test_duckdb_finds_a_table_by_its_variable():
    spans = package.open(STORED).spans()
    sums = spans.to_pandas().groupby("rank")["duration_ns"].sum().to_dict()
    found = duckdb.sql("select rank, sum(duration_ns) from spans group by 1").fetchall()
    assert dict(found) == sums
    intervals = package.open(STORED).intervals(name="kernel")  # noqa: F841
    assert duckdb.sql("select args ->> 'grid' from intervals").fetchall() == [("64",)]


def test_a_table_streams_in_bounded_memory(flood):
    script = """import corering, pyarrow, re, sys
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = peak()
batches = pyarrow.RecordBatchReader.from_stream(corering.open(sys.argv[1]).events())
print(sum(batch.nbytes for batch in batches), peak() - before)"""
    size, growth = map(int, run(sys.executable, "-c", script, flood,
                                env=dict(os.environ, PYTHONPATH=PACKAGES)).stdout.split())
    assert size > 250e6 and growth < size / 4


def test_damage_reaches_every_library(tmp_path):
    trace = shutil.copytree(STORED, tmp_path / "trace")
    file = damage(trace)
    spans = package.open(trace).spans()
    for read in (pyarrow.table, polars.DataFrame, lambda table: duckdb.from_arrow(table).fetchall(),
                 lambda table: table.to_dask().compute(scheduler="sync")):
        with pytest.raises(Exception, match=str(file)):
            read(spans)
    said = corering("export", trace, "--to", "parquet", "-o", tmp_path / "out", "--ranks", 3,
                    env=WITH_PYARROW, status=1).stderr
    assert str(file) in said and "232 events were dropped" in said
    assert bag(pyarrow.parquet.read_table(tmp_path / "out/spans.parquet").to_pylist()) == bag(
        package.open(STORED).spans(rank=3).rows())


def test_an_interrupted_export_leaves_nothing(flood, tmp_path):
    export = subprocess.Popen([CORERING, "export", flood, "--to", "parquet",
                               "-o", tmp_path / "out"], env=WITH_PYARROW)
    wait_until(lambda: list(tmp_path.glob(".*/out/spans.parquet")), "the first file")
    export.terminate()
    assert export.wait(TIMEOUT) == -signal.SIGTERM and not list(tmp_path.iterdir())


def test_dask_on_a_cluster(monkeypatch, flood, unanswered):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGES))
    trace = package.open(STORED)
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1",
                                  dashboard_address=None) as cluster, distributed.Client(cluster):
        assert trace.spans().to_dask("100ms").npartitions == 2 * 5
        for table in (trace.spans(), trace.spans(start="50ms", end="300ms", host="ash"),
                      trace.messages(), trace.states(), trace.intervals(), trace.threads(),
                      package.open(SAMPLED).samples(name="spin")):
            assert frame_bag(table.to_dask("70ms").compute()) == frame_bag(table.to_pandas()), table
        with pytest.warns(package.LossWarning, match="no receive"):
            package.open(unanswered).messages().to_dask().compute()
        events = package.open(flood).events(columns=["kind", "time_ns"])
        frame = events.to_dask()
        assert frame.npartitions > 1
        assert frame.groupby("kind", observed=True)["time_ns"].sum().compute().to_dict() == \
            events.to_pandas().groupby("kind", observed=True)["time_ns"].sum().to_dict()
