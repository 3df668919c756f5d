/* The public reader's tables as Parquet files. It has no callbacks: cli/parquet.c has it written.
 */
#include "export/exporter.h"

const struct exporter parquet_exporter = {
    .name = "parquet",
    .purpose = "tables for pandas, Polars and DuckDB; needs pyarrow (a folder)",
    .layout = OUTPUT_FOLDER,
    .main_file = "",
};
