"""Reads the traces of corering as tables, for pandas, Polars, DuckDB, pyarrow and Dask.

    trace = corering.open("trace")
    trace.spans(name="MPI_*", start="10s", end="20s").to_pandas()
"""

from .errors import DamagedTraceError, LossWarning, TraceError
from .selection import Selection
from .table import Table
from .trace import Trace, open

__all__ = ["DamagedTraceError", "LossWarning", "Selection", "Table", "Trace", "TraceError", "open"]
