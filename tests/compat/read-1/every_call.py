"""Uses all that the Python package first had, on the trace of tests/compat/format-1."""

import datetime
import inspect
import pickle
import sys
import warnings

import corering

with warnings.catch_warnings(record=True) as said:
    warnings.simplefilter("always")
    trace = pickle.loads(pickle.dumps(corering.open(path=sys.argv[1], salvage=False)))
    print("report", len(trace.report("--tree", rank=0, start="1ms")["spans"]))
assert [warning.category for warning in said] == [corering.LossWarning]
warnings.simplefilter("ignore", corering.LossWarning)
assert isinstance(trace, corering.Trace) and trace.path == sys.argv[1]

for table in (trace.spans(), trace.events(name="m*"), trace.intervals(), trace.messages(),
              trace.counters(name="[!b]*"), trace.samples(), trace.states(), trace.threads(),
              trace.streams()):
    assert isinstance(table, corering.Table)
    frame, rows = table.to_pandas(), list(table.rows(follow=False))
    assert list(frame) == table.columns and len(frame) == len(rows)
    assert sum(map(len, table.batches(follow=False))) == len(rows)
    assert frame["host"].dtype == "category" and "arrow" in repr(table.__arrow_c_stream__())
    print(table.name, len(rows))

for selection in (
        corering.Selection(start="50ms", end=300_000_000), dict(name=["m*", "t*"]),
        dict(last=datetime.timedelta(milliseconds=100)), dict(host="birch"), dict(job="last"),
        dict(start=datetime.datetime(2000, 1, 1)), dict(pid=range(1, 99999)), dict(rank=[0, 2, 3]),
        dict(thread="1-99999"), dict(phase="*"), dict(measured=True), dict(measured=1),
        dict(longer_than="1ms")):
    rows = list(trace.spans(columns=["self_ns", "name"], **selection).rows())
    print(*selection, len(rows), sum(row["self_ns"] for row in rows))

inspect.signature(trace.spans().to_dask).bind(window="10s")  # To call it needs Dask.

try:
    corering.open(__file__)
except corering.TraceError as error:
    print("no trace", isinstance(error, OSError), isinstance(error, corering.DamagedTraceError))
assert issubclass(corering.DamagedTraceError, corering.TraceError)

with corering.span(name="block"):
    corering.mark(name="mark")
    corering.counter(name="counter", value=corering.span("call")(abs)(-1))
