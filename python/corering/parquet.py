"""What `corering export --to parquet` runs: TRACE FOLDER [NAME=VALUE...]"""

import sys
import warnings
from pathlib import Path

from .errors import LossWarning
from .table import Table
from .trace import TABLES, Trace

# cli/parquet.c knows these.
EXIT_FAILED, EXIT_DAMAGED, EXIT_NO_PYARROW = 3, 4, 5


def write(table: Table, path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    batches = pyarrow.RecordBatchReader.from_stream(table)
    with pyarrow.parquet.ParquetWriter(path, batches.schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def export(directory: str, folder: str, options: list[str]) -> int:
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", LossWarning)
        trace = Trace(directory, salvage=True)
        is_damaged = any(warning.category is LossWarning for warning in said)
        for name in TABLES:
            write(Table(trace, name, [] if name == "streams" else options),
                  Path(folder, f"{name}.parquet"))
    print(*dict.fromkeys(str(warning.message) for warning in said), sep="\n")
    return EXIT_DAMAGED if is_damaged else 0


def main() -> int:
    """Each line on standard output is for the user."""
    try:
        import pyarrow.parquet
        pyarrow.RecordBatchReader.from_stream
    except (ImportError, AttributeError):
        return EXIT_NO_PYARROW
    try:
        return export(sys.argv[1], sys.argv[2], sys.argv[3:])
    except (OSError, ValueError, MemoryError) as error:
        print(error)
        return EXIT_FAILED
