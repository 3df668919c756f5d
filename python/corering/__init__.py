"""Reads the traces of corering as tables, for pandas, Polars, DuckDB, pyarrow and Dask.

    trace = corering.open("trace")
    trace.spans(name="MPI_*", start="10s", end="20s").to_pandas()

It also records a program's own events, with `span`, `mark` and `counter`.
"""

from .errors import DamagedTraceError, LossWarning, TraceError
from .recording import counter, mark, span
from .selection import Selection
from .table import Table
from .trace import Trace, open

__all__ = ["DamagedTraceError", "LossWarning", "Selection", "Table", "Trace", "TraceError",
           "counter", "mark", "open", "span"]
